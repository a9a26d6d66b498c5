"""Reads the records that `record` writes, from perf_event_open(2)'s description of them and with none of our code."""

import struct
from dataclasses import dataclass

LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, LOST_SAMPLES = 2, 3, 4, 7, 9, 10, 13
USER_MODE = 2
CONTEXT_USER = 2**64 - 512
CALLCHAIN, REGS_USER = 1 << 5, 1 << 12


@dataclass
class Sample:
    mode: int
    address: int
    pid: int
    tid: int
    chain: tuple[int, ...] = ()
    registers: tuple[int, ...] = ()
    stack: bytes = b""


def split_records(data: bytes) -> list[tuple[int, int, bytes]]:
    """The type, flags and content of each."""
    records, at = [], 0
    while at < len(data):
        kind, misc, size = struct.unpack_from("IHH", data, at)
        assert 8 <= size <= len(data) - at
        records.append((kind, misc, data[at + 8 : at + size]))
        at += size
    return records


class PerfData:
    def __init__(self, data: bytes) -> None:
        magic, _, _, attrs, _, start, size = struct.unpack_from("8s6Q", data)
        assert magic == b"PERFILE2" and start + size <= len(data)
        self.sample_type, self.register_mask = (struct.unpack_from("Q", data, attrs + at)[0] for at in (24, 80))
        self.records = split_records(data[start : start + size])
        self.samples = [self._sample(misc, body) for kind, misc, body in self.records if kind == SAMPLE]

    def bodies(self, wanted: int) -> list[bytes]:
        return [body for kind, _, body in self.records if kind == wanted]

    def _sample(self, misc: int, body: bytes) -> Sample:
        _, address, pid, tid = struct.unpack_from("QQII", body)
        sample = Sample(misc & 7, address, pid, tid)
        words = struct.unpack_from(f"{len(body) // 8 - 5}Q", body, 40)
        if self.sample_type & CALLCHAIN:
            sample.chain, words = words[1 : 1 + words[0]], words[1 + words[0] :]
        if self.sample_type & REGS_USER:
            count = self.register_mask.bit_count() if words[0] else 0
            sample.registers, words = words[1 : 1 + count], words[1 + count :]
            assert len(words) == (words[0] // 8 + 2 if words[0] else 1)
            sample.stack = struct.pack(f"{words[0] // 8}Q", *words[1:-1])
        else:
            assert not words
        return sample
