"""Makes recordings whose every sample is known, and the binaries that they refer to."""

import re
import struct
import subprocess
from dataclasses import dataclass

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES, REGS, STACK = (1 << n for n in range(14))
IDENTIFIER = 1 << 16
USUAL = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN
IN_KERNEL, IN_USER = 1, 2
KERNEL_CONTEXT, USER_CONTEXT = 2**64 - 128, 2**64 - 512
KERNEL_PID = 2**32 - 1
BASE = 0x5500_0000_0000
ROUND = struct.pack("<IHH", 68, 0, 8)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    data = text if isinstance(text, bytes) else str(text).encode()
    return data + bytes(8 - len(data) % 8)


def string(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body, misc=IN_USER):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


@dataclass
class Binary:
    path: object
    build_id: bytes
    # Of each symbol. An address is also the offset in the file.
    addresses: dict

    def __getitem__(self, name):
        """An address inside the function, where Recording.map() puts it by default."""
        return BASE + self.addresses[name] + 4


def assemble(path, source, *options, compiler="cc"):
    command = [compiler, "-shared", "-nostdlib", "-Wl,--build-id", *options, "-x", "assembler", "-", "-o", path]
    subprocess.run(command, input=source.encode(errors="surrogateescape"), check=True)
    listed = subprocess.run(["readelf", "-Wsn", path], capture_output=True, check=True).stdout.decode(errors="replace")
    symbols = re.findall(r"^ *\d+: (\w+) +\d+ FUNC .* \d+ (.*)$", listed, re.M)
    build_id = re.search(r"Build ID: (\w+)", listed)
    return Binary(path, bytes.fromhex(build_id[1] if build_id else ""), {name: int(at, 16) for at, name in symbols})


def library(path, names, *options):
    """Each function is 16 bytes long, and 16 that are in no function follow it."""
    parts = (f'.type "{name}", %function\n"{name}": .skip 16\n.size "{name}", 16\n.skip 16\n' for name in names)
    return assemble(path, ".text\n" + "".join(parts), *options)


class Recording:
    """Events are numbered from 0, and each has the id of its number plus 1. Time passes with each record."""

    def __init__(self, events=("cpu-clock",), fields=USUAL, registers=0, read_format=0, architecture="x86_64"):
        self.events, self.fields, self.architecture = events, fields, architecture
        sample_id_all = 1 << 18
        self.attr = struct.pack("<IIQQQQQ32xQ40x", 1, 128, 0, 1, fields, read_format, sample_id_all, registers)
        self.records, self.build_ids, self.now = [], {}, 0

    def tick(self, time=None):
        self.now += 10
        return self.now if time is None else time

    def pack(self, order, values):
        return b"".join(values.get(field, words(0)) for field in order if self.fields & field)

    def add(self, kind, body, misc=IN_USER, time=None):
        values = {TIME: words(self.tick(time)), ID: words(1), IDENTIFIER: words(1)}
        self.records.append(record(kind, body + self.pack((TID, TIME, ID, STREAM_ID, CPU, IDENTIFIER), values), misc))

    def map(self, path, start=BASE, length=1 << 20, offset=0, pid=1, build_id=None, inode=0, generation=0, time=None):
        if isinstance(path, Binary):
            path, build_id = path.path, path.build_id if build_id is None else build_id
        identity = struct.pack("<B3x20s", len(build_id), build_id) if build_id else words(0, inode, generation)
        body = struct.pack("<II", pid, pid) + words(start, length, offset) + identity + words(5) + padded(path)
        self.add(10, body, IN_USER | bool(build_id) << 14, time)

    def name(self, name, pid=1, tid=None, is_exec=False):
        self.add(3, struct.pack("<II", pid, tid or pid) + padded(name), is_exec << 13)

    def fork(self, pid, tid, parent=1):
        self.add(7, struct.pack("<IIIIQ", pid, parent, tid, parent, 0))

    def sample(self, *chain, count=1, pid=1, tid=None, period=1, event=0, misc=IN_USER, time=None, raw=None):
        """CHAIN starts with the sample's address. RAW has the bytes of other fields."""
        context = KERNEL_CONTEXT if misc == IN_KERNEL else USER_CONTEXT
        order = (IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD, READ, CALLCHAIN, RAW, BRANCHES, REGS, STACK)
        for _ in range(count):
            values = {
                **dict.fromkeys((IDENTIFIER, ID), words(event + 1)),
                IP: words(chain[0]),
                TID: struct.pack("<II", pid, tid or pid),
                TIME: words(self.tick(time)),
                PERIOD: words(period),
                CALLCHAIN: words(len(chain) + 1, context, *chain),
            }
            self.records.append(record(9, self.pack(order, {**values, **(raw or {})}), misc))

    def features(self):
        ids = (record(0, struct.pack("<i24s", -1, id) + padded(path)) for path, id in self.build_ids.items())
        names = (self.attr + struct.pack("<I", 1) + string(name) + words(n + 1) for n, name in enumerate(self.events))
        described = struct.pack("<II", len(self.events), len(self.attr)) + b"".join(names)
        return {2: b"".join(ids), 4: string("0.1"), 6: string(self.architecture), 12: described}

    def as_pipe(self):
        attrs = [record(64, self.attr + words(n + 1)) for n in range(len(self.events))]
        features = [record(80, words(number) + body) for number, body in self.features().items()]
        return b"PERFILE2" + words(16) + b"".join(attrs + features + self.records)

    def as_file(self, finished=True, claimed_size=None):
        count, data, features = len(self.events), b"".join(self.records), self.features() if finished else {}
        attrs = b"".join(self.attr + words(104 + 8 * n, 8) for n in range(count))
        start = 104 + 8 * count + len(attrs)
        place, table = start + len(data) + 16 * len(features), b""
        for body in features.values():
            table += words(place, len(body))
            place += len(body)
        sections = words(104 + 8 * count, len(attrs), start, len(data) if claimed_size is None else claimed_size, 0, 0)
        bits = words(sum(1 << number for number in features), 0, 0, 0)
        header = b"PERFILE2" + words(104, len(self.attr) + 16) + sections + bits
        return header + words(*range(1, count + 1)) + attrs + data + table + b"".join(features.values())
