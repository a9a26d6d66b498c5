"""What the tests of probes share: `probed`'s events, commands that await their probes, and ELF files to damage."""

import contextlib
import ctypes
import json
import os
import re
import struct
import subprocess
from pathlib import Path

from harness import TIMEOUT, USER, as_user, capture, need, wait_until

OPEN = "[Daemon]\nDefaultSets=no\nProbe=everyone\n"
PR_SET_DUMPABLE, PR_SET_NAME, PR_SET_NO_NEW_PRIVS = 4, 15, 38
MANY_PLACES = 16


def probed_in(programs):
    need((programs / "probed").exists(), "needs <sys/sdt.h> at the build")
    return programs / "probed"


def library_of(program, name):
    return Path(re.search(rf"{re.escape(name)}\S* => (\S+)", capture(["ldd", program]).stdout)[1])


def counts_in(report):
    """Each event's count in the output of stat -j, or None."""
    rows = [json.loads(line) for line in report.splitlines() if line.startswith("{")]
    values = {row["event"]: row["counter-value"] for row in rows if "event" in row}
    return {event: None if value.startswith("<") else float(value) for event, value in values.items()}


def stat(daemon, events, *command, options=("--strict",), uid=USER, **more):
    return daemon.client("stat", "-j", *options, "-e", ",".join(events), "--", *command, uid=uid, **more)


@contextlib.contextmanager
def running(command, uid=USER):
    """COMMAND, with pipes. It ends with its input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), text=True, cwd="/", **pipes, **as_user(uid)) as process:
        yield process


def running_stat(daemon, events, *command, options=(), uid=USER):
    return running(daemon.client_command("stat", "-j", *options, "-e", ",".join(events), "--", *command), uid)


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()


def finish(process):
    return process.communicate(timeout=TIMEOUT)


@contextlib.contextmanager
def held_command(*command, uid=USER, no_new_privs=True, name=b"perfcount-probe"):
    """A process as a client holds it before its exec. Yields its pidfd, a function that releases it, and its output."""
    gate, gate_end = os.pipe()
    output, output_end = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            prctl = ctypes.CDLL(None).prctl
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)
            prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
            prctl(PR_SET_NAME, name, 0, 0, 0)
            if no_new_privs:
                prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            os.dup2(gate, 0)
            os.dup2(output_end, 1)
            os.closerange(3, 4096)
            os.write(1, b"held\n")
            if os.read(0, 1):
                os.execv(command[0], list(map(str, command)))
        finally:
            os._exit(0)
    pidfd = os.pidfd_open(pid)
    os.close(output_end)
    try:
        with open(output) as lines:
            assert lines.readline() == "held\n"
            yield pidfd, lambda: os.write(gate_end, b"\n"), lines
    finally:
        os.kill(pid, 9)
        os.waitpid(pid, 0)
        for fd in (gate, gate_end, pidfd):
            os.close(fd)


def probe_request(pidfd, file_fd, *events):
    """Arguments of Measure, for events whose PATH is `file`."""
    return {"fds": [pidfd, file_fd], "pidfds": 1, "on_exec": True, "probe_files": ["file"], "events": list(events)}


def probes_held(daemon, uid=USER):
    return sum(user["probes"] for user in daemon.call("Status")["usage"] if user["uid"] == uid)


def children_of_opener(daemon):
    opener = daemon.call("Status")["opener_pid"]
    return [int(pid) for pid in capture(["ps", "-o", "pid=", "--ppid", str(opener)]).stdout.split()]


def prober_of(daemon):
    (pid,) = children_of_opener(daemon)
    wait_until(lambda: "Seccomp:\t2" in Path(f"/proc/{pid}/status").read_text(), "the prober")
    return pid


def section_of(image, name):
    """Where the section's header lies, and its contents, and their size."""
    table, count, names = struct.unpack_from("<Q12xHH", image, 40)
    (names_at,) = struct.unpack_from("<Q", image, table + 64 * names + 24)
    for header in range(table, table + 64 * count, 64):
        name_at, offset, size = struct.unpack_from("<I20xQQ", image, header)
        if image.startswith(name.encode() + b"\0", names_at + name_at):
            return header, offset, size
    raise KeyError(name)


def note_addresses(image):
    """Where each SDT note has its three addresses."""
    _, at, size = section_of(image, ".note.stapsdt")
    end = at + size
    while at < end:
        yield at + 20
        at += 20 + (struct.unpack_from("<I", image, at + 4)[0] + 3) // 4 * 4


def write_program(path, image, mode=0o755):
    path.write_bytes(image)
    path.chmod(mode)
    return path
