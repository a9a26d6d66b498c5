"""Starts and stops what is measured: perfcount, the floor and the peers, on private sockets and loopback."""

import contextlib
import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from archive import Archive, host_arch, host_suite, output
from harness import BUILD, Daemon, wait_until

PROGRAMS = BUILD / "tests/bench"
# With the number that each has as a software event. node_exporter has all but cpu-clock.
EVENTS = {
    "cpu-clock": 0,
    "page-faults": 2,
    "context-switches": 3,
    "cpu-migrations": 4,
    "minor-faults": 5,
    "major-faults": 6,
}
SIX_BESIDE_DEFAULTS = "[Set six]\nAccess=everyone\nEvents={" + ",".join(EVENTS) + "}\n"
SIX_EVENTS = "[Daemon]\nDefaultSets=no\n" + SIX_BESIDE_DEFAULTS
SIX_ATTRS = ",".join(f"1:{config}" for config in EVENTS.values())
# The built-in sets system and cpu.
DEFAULT_ATTRS = ("1:0,1:3,1:4,1:2,1:6", "0:0,0:1")
PCP_METRICS = [f"perfevent.hwcounters.perf__{name.replace('-', '_')}.value" for name in EVENTS]


@dataclass
class Server:
    address: str
    pids: list[int]


def peer_files() -> Path:
    """Unpacked and not installed, since both packages would start servers."""
    return Archive(host_suite(), host_arch()).tree("pcp", "prometheus-node-exporter", dependencies=False)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(address: str) -> bool:
    local = address.startswith("/")
    with socket.socket(socket.AF_UNIX if local else socket.AF_INET) as probe:
        return probe.connect_ex(address if local else ("127.0.0.1", int(address))) == 0


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="perfcount-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@contextlib.contextmanager
def background(command: Sequence[object], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def serving(command: Sequence[object], address: str, **options: object) -> Iterator[Server]:
    with background(command, **options) as process:
        wait_until(lambda: listens(address), command[0])
        yield Server(address, [process.pid])


@contextlib.contextmanager
def perfcount(config: str = "", *arguments: object) -> Iterator[Daemon]:
    with scratch() as folder:
        (folder / "perfcountd").symlink_to(BUILD / "daemon/perfcountd")
        (folder / "perfcount").symlink_to(BUILD / "client/perfcount")
        daemon = Daemon(folder, folder / "run", config, arguments=arguments)
        try:
            yield daemon
        finally:
            daemon.stop()


@contextlib.contextmanager
def floor(*groups: str) -> Iterator[Server]:
    with scratch() as folder, serving([PROGRAMS / "floor", folder / "s", *groups], str(folder / "s")) as server:
        yield server


def node_exporter() -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    command = [peer_files() / "usr/bin/prometheus-node-exporter", f"--web.listen-address=127.0.0.1:{port}"]
    command += ["--collector.disable-defaults", "--collector.perf", "--web.disable-exporter-metrics"]
    return serving(command, str(port), stderr=subprocess.DEVNULL)


@contextlib.contextmanager
def pcp() -> Iterator[Server]:
    """pmcd with the one agent perfevent."""
    files = peer_files() / "usr/lib/pcp"
    with scratch() as folder:
        moved = r"(?m)^(PCP_(?:VAR|PMDAS|RUN|LOG|TMP|SYSCONF)_DIR)=.*"
        (folder / "pcp.conf").write_text(re.sub(moved, rf"\1={folder}", Path("/etc/pcp.conf").read_text()))
        (folder / "perfevent").mkdir()
        (folder / "pmcd").mkdir()
        (folder / "perfevent/perfevent.conf").write_text("[perf]\n" + "".join(f"perf::{name}\n" for name in EVENTS))
        (folder / "names").write_text("root {\nperfevent\n}\nperfevent {\nhwcounters 127:*:*\n}\n")
        agent = files / "pmdas/perfevent/pmdaperfevent"
        (folder / "pmcd.conf").write_text(f"perfevent 127 pipe binary {agent} -d 127 -U root\n")
        command = [files / "bin/pmcd", "-f", "-A", "-U", "root", "-i", "127.0.0.1", "-p", free_port()]
        command += ["-s", folder / "s", "-c", folder / "pmcd.conf", "-n", folder / "names", "-l", folder / "log"]
        environment = {"PCP_CONF": folder / "pcp.conf", "PCP_BINADM_DIR": files / "bin"}
        with serving(command, str(folder / "s"), cwd=folder, env=environment) as server:
            server.address = f"unix:{server.address}"
            output(PROGRAMS / "pcp_reader", server.address, 1, *PCP_METRICS)
            server.pids += map(int, output("ps", "-o", "pid=", "--ppid", server.pids[0]).split())
            yield server


@contextlib.contextmanager
def cgroups(count: int) -> Iterator[list[Path]]:
    """New, empty cgroups with one parent."""
    root = output("findmnt", "--noheadings", "--first-only", "--output", "TARGET", "--types", "cgroup2").strip()
    parent = Path(root) / f"perfcount-bench-{os.getpid()}"
    with contextlib.ExitStack() as stack:
        folders = [parent, *(parent / f"{index}.service" for index in range(count))]
        for folder in folders:
            folder.mkdir()
            stack.callback(folder.rmdir)
        yield folders[1:]
