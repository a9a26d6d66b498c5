"""Measures each row of the table in README.md, and prints it in Markdown. Contenders take turns within a row."""

import argparse
import contextlib
import gzip
import os
import platform
import re
import select
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

import contenders
from archive import output
from archived import archive, archive_tenfold
from bpf_listing import bpf_listing
from by_cgroup import many_cgroups, switches, unfilled_megabytes
from contenders import PCP_METRICS, PROGRAMS, SIX_ATTRS, SIX_BESIDE_DEFAULTS, SIX_EVENTS
from harness import BUILD, USER, Connection, Daemon, encode, wait_until
from probe_hits import probe_hits
from library import regions
from recording import record, recorders
from reporting import report, report_tenfold
from rows import Row, Samples, at_least, at_most, duration, interleave, latencies, launches, p99, proc_sum, processes, spread

READ = encode("Read", sets=["six"], by="cpu")[:-1].decode()
SCRAPE = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"


def readings(daemon: Daemon) -> int:
    return daemon.call("Status")["sets"]["six"]["readings"]


def fresh(rounds: int) -> Iterator[Row]:
    with (
        contenders.perfcount(SIX_BESIDE_DEFAULTS) as daemon,
        contenders.floor(SIX_ATTRS) as floor_server,
        contenders.pcp() as pmcd,
        contenders.node_exporter() as exporter,
    ):
        ours, floor, pcp, node = interleave(
            rounds,
            lambda: latencies("reader", "varlink", daemon.socket, READ, 1, 80, 0),
            lambda: latencies("reader", "floor", floor_server.address, "?", 1, 80, 0),
            lambda: latencies("pcp_reader", pmcd.address, 80, *PCP_METRICS),
            lambda: latencies("reader", "http", exporter.address, SCRAPE, 1, 80, 0),
        )
        assert readings(daemon) >= len(ours), "the readings were not fresh"
    yield Row(
        "One fresh per-CPU reading of six events",
        spread(ours),
        f"floor {spread(floor)}; PCP {spread(pcp)}; node_exporter {spread(node)}",
        [
            at_most(median(ours) / median(floor), 1.2, "×", "the floor"),
            at_least(median(pcp) / median(ours), 2, "faster than PCP"),
        ],
    )


def crowd(rounds: int) -> Iterator[Row]:
    def turn(connections: int) -> list[tuple[int, int]]:
        before = readings(daemon)
        replies = len(latencies("reader", "varlink", daemon.socket, READ, connections, 250, 0, uid=USER))
        return [(4 * replies, readings(daemon) - before)]

    with contenders.perfcount(SIX_BESIDE_DEFAULTS) as daemon, contenders.node_exporter() as exporter:
        many, one, node = interleave(
            rounds // 4,
            lambda: turn(32),
            lambda: turn(1),
            lambda: [4 * len(latencies("reader", "http", exporter.address, SCRAPE, 32, 250, 0))],
        )
    rate = median(rate for rate, _ in many)
    reads = median(reads for _, reads in many) / median(reads for _, reads in one)
    yield Row(
        "32 connections of an ordinary user, without pause",
        f"{rate:,.0f} replies a second",
        f"node_exporter {median(node):,.0f}",
        [at_least(rate / median(node), 50, "its rate"), at_most(reads, 1, "×", "one client's counter reads")],
    )


def get(rounds: int) -> Iterator[Row]:
    with contenders.perfcount(SIX_BESIDE_DEFAULTS) as daemon, contenders.pcp() as pmcd:
        pminfo = [contenders.peer_files() / "usr/bin/pminfo", "-h", pmcd.address, "-f", PCP_METRICS[1]]
        asker = [PROGRAMS / "least_client", daemon.socket, encode("Read", sets=["six"], events=["page-faults"])[:-1].decode()]
        commands = (daemon.client_command("get", "six", "page-faults"), [PROGRAMS / "empty"], asker, pminfo)
        ours, empty, least, pcp = interleave(rounds // 2, *(lambda c=command: launches(c, 20) for command in commands))
    yield Row(
        "`perfcount get`",
        spread(ours),
        f"empty C program {spread(empty)}; least client {spread(least)}; pminfo {spread(pcp)}",
        [
            at_most(median(ours) / median(empty), 1.3, "×", "the empty program"),
            at_least(median(pcp) / median(ours), 5, "faster than pminfo"),
        ],
    )


def stat(rounds: int) -> Iterator[Row]:
    with contenders.perfcount() as daemon:
        commands = (daemon.client_command("stat", "--", "true"), ["perf", "stat", "--", "true"])
        ours, perf = interleave(rounds // 4, *(lambda c=command: launches(c, 20, "--warmup=1") for command in commands))
        ours_idle, perf_idle = interleave(
            rounds // 8, *(lambda c=command: launches(c, 1, "--prepare=sleep 2") for command in commands)
        )
    yield Row(
        "`perfcount stat -- true`, back to back",
        spread(ours),
        f"perf {spread(perf)}",
        [at_least(median(perf) / median(ours), 4, "faster")],
    )
    yield Row("The same after 2 s idle", duration(median(ours_idle)), f"perf {duration(median(perf_idle))}", [])


def resting(rounds: int) -> Iterator[Row]:
    def megabytes(field: str) -> list[float]:
        return [proc_sum(pids, "smaps_rollup", rf"^{field}:\s+(\d+)") * 1024 / 1e6 for pids in everyone]

    def sleeps() -> list[int]:
        return [proc_sum(pids, "task/*/status", r"^voluntary_ctxt_switches:\s+(\d+)") for pids in everyone]

    seconds = rounds // 2
    with (
        contenders.cgroups(50),
        contenders.perfcount() as daemon,
        contenders.pcp() as pmcd,
        contenders.node_exporter() as exporter,
    ):
        everyone = (processes(daemon), pmcd.pids, exporter.pids)
        daemon.call("Read")
        latencies("reader", "http", exporter.address, SCRAPE, 1, 1, 0)
        time.sleep(1)
        before = sleeps()
        time.sleep(seconds)
        wakes = [(now - then) / seconds for now, then in zip(sleeps(), before)]
        pss, anonymous = megabytes("Pss"), megabytes("Pss_Anon")[0]
        history = unfilled_megabytes(daemon.pid)
    yield Row(
        "Memory of both processes, default sets, 50 cgroups",
        f"{pss[0]:.1f} MB PSS; the history adds {history:.1f} MB as it fills",
        f"PCP {pss[1]:.1f} MB; node_exporter {pss[2]:.1f} MB",
        [at_most(pss[0] / pss[1], 0.5, "×", "PCP's"), at_most(anonymous, 1, " MB", "anonymous")],
    )
    yield Row(
        "Idle wake-ups a second",
        f"{wakes[0]:.2f}",
        f"PCP {wakes[1]:.1f}; node_exporter {wakes[2]:.1f}",
        [at_most(wakes[0], 0.3, "")],
    )


def tables(rounds: int) -> Iterator[Row]:
    def explain(client: Connection, name: str) -> float:
        request = encode("Explain", events=name)
        start = time.perf_counter()
        client.send(request)
        client.result()
        return (time.perf_counter() - start) * 1e6

    data = Path(os.environ.get("PERFCOUNT_TEST_DATA", "")) / "vendors"
    if not data.is_dir():
        yield Row("Sapphire Rapids' event tables", "not measured: needs `vendors/` in `$PERFCOUNT_TEST_DATA`", "", [])
        return
    lines = (data / "encodings-sapphirerapids.tsv").read_text().splitlines()[1:]
    names = [line.split()[0] for line in lines if "refuses" not in line]
    with contenders.scratch() as folder:
        for packed in ("pmu-events", "vendor-machines"):
            output("tar", "-C", folder, "-xf", data / f"{packed}.tar.gz")
        (folder / "list.json").write_bytes(gzip.decompress((data / "perf-list-sapphirerapids.json.gz").read_bytes()))

        for source, label in (("pmu-events", "a pmu-events folder"), ("list.json", "`perf list`")):
            first, later, generic, growth = [], [], [], []
            config = f"[Daemon]\nDefaultSets=no\nEventTables={folder / source}\n"
            for turn in range(rounds // 4):
                with contenders.perfcount(config, "--root", folder / "sapphirerapids") as daemon, daemon.connect(USER) as client:
                    explain(client, "cs")
                    before = proc_sum([daemon.pid], "smaps_rollup", r"^Rss:\s+(\d+)")
                    first.append(explain(client, names[turn]))
                    for name in names[turn::10]:
                        later.append(explain(client, name))
                        generic.append(explain(client, "cycles"))
                    explain(client, "TopdownL3")
                    growth.append((proc_sum([daemon.pid], "smaps_rollup", r"^Rss:\s+(\d+)") - before) * 1024 / 1e6)
            yield Row(
                f"Sapphire Rapids' event tables, from {label}",
                f"first name {duration(median(first))}; later ones {spread(later)}",
                f"the same call for `cycles` {spread(generic)}",
                [
                    at_most(median(first) / 1000, 150, " ms"),
                    at_most((median(later) - median(generic)) / 1000, 0.2, " ms", "more than `cycles`"),
                    at_most(median(growth), 3, " MB", "more, with metrics"),
                ],
            )


def watchers(rounds: int) -> Iterator[Row]:
    def listen(seconds: float) -> dict[int, list[bytes]]:
        heard: dict[int, list[bytes]] = {fd: [] for fd in fds}
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(0.02)
            for fd, _ in poller.poll(0, len(fds)):
                heard[fd].append(os.read(fd, 1 << 16))
        return heard

    def cost() -> tuple[int, int, int]:
        return proc_sum(pids, "task/*/schedstat", r"^(\d+)"), time.monotonic_ns(), readings(daemon)

    with contenders.perfcount(SIX_EVENTS) as daemon, contextlib.ExitStack() as stack, select.epoll() as poller:
        pids, fds = processes(daemon), []
        for index in range(1000):
            connection = stack.enter_context(daemon.connect(USER + index // 20))
            connection.send(encode("Watch", more=True, sets=["six"], interval_ms=100))
            fds.append(connection.socket.fileno())
            poller.register(fds[-1], select.EPOLLIN)
        listen(0.5)
        before = cost()
        heard = listen(rounds / 8)
        cpu_ns, wall_ns, taken = (now - then for now, then in zip(cost(), before))
    times = [[int(ns) for ns in re.findall(rb'"time_ns":(\d+)', b"".join(chunks))] for chunks in heard.values()]
    ticks = max(map(len, times))
    assert min(map(len, times)) > 0, "a watcher was not served"
    missed = sum(
        round((later - earlier) / 1e8) - 1
        for series in times
        for earlier, later in pairwise(series)
        if later - earlier > 1.5e8
    )
    yield Row(
        "1,000 watchers of 50 users at 100 ms",
        f"{taken} readings in {ticks} ticks",
        "",
        # The count of readings is taken a moment before and after the ticks are heard.
        [
            (f"{taken / ticks:.2f} readings a tick", "1", taken <= ticks + 1),
            (f"{missed} ticks missed", "none", not missed),
            at_most(100 * cpu_ns / wall_ns, 10, "%", "of a CPU"),
        ],
    )


def disturbed(rounds: int) -> Iterator[Row]:
    def repeat(*arguments: object) -> None:
        while not done.is_set():
            finished.append(daemon.client("stat", *arguments, status=None))

    def read() -> Samples:
        return latencies("reader", "varlink", daemon.socket, READ, 1, 100 * rounds, 500)

    done = threading.Event()
    finished: list[subprocess.CompletedProcess[str]] = []
    workload = [BUILD / "tests/system/programs/workload", "threads", 500, "wait", 0]
    with contenders.perfcount(SIX_EVENTS) as daemon, contenders.background(
        workload, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as target:
        assert target.stdout
        target.stdout.readline()
        alone = read()
        jobs = (("-e", "syscalls:sys_enter_getppid", "--", "true"), ("-p", target.pid, "--timeout", 10))
        others = [threading.Thread(target=repeat, args=job) for job in jobs]
        for thread in others:
            thread.start()
        try:
            ours = read()
        finally:
            done.set()
            for thread in others:
                thread.join()
    for measurement in finished:
        assert measurement.returncode == 0, measurement.stderr
    yield Row(
        f"A reader during {len(finished)} tracepoint measurements and 500-thread attaches",
        f"{spread(ours)}, worst {duration(max(ours))}",
        f"undisturbed {spread(alone)}",
        [at_most(p99(ours) / 1000, 2, " ms", "p99")],
    )


def simulated(_rounds: int) -> Iterator[Row]:
    us = {name: float(value) for name, value in map(str.split, output(PROGRAMS / "simulated").splitlines())}
    yield Row(
        "*Simulated:* reading and encoding 256 CPUs × 16 events",
        f"{duration(us['encode_256_us'])}; 2,560 CPUs {duration(us['encode_2560_us'])}",
        f"json-c tree {duration(us['json_c_256_us'])}",
        [
            at_least(us["json_c_256_us"] / us["encode_256_us"], 3, "faster"),
            at_most(us["encode_2560_us"] / us["encode_256_us"], 15, "×", "the time for 10× the CPUs"),
        ],
    )
    yield Row(
        f"*Simulated:* a cached set's reader, while readings at 25 µs a CPU take {duration(us['slow_reading_us'])}",
        f"p99 {duration(us['cached_p99_us'])}",
        f"undisturbed p99 {duration(us['cached_alone_p99_us'])}",
        [at_most(us["cached_p99_us"] / us["slow_reading_us"], 0.1, "×", "a slow reading")],
    )


def overhead(rounds: int) -> Iterator[Row]:
    def turn(holder: Callable[[], contextlib.AbstractContextManager[object]]) -> list[list[float]]:
        with holder():
            return [list(map(float, output(PROGRAMS / "loops", *(g / "cgroup.procs" for g in groups[:2])).split()))]

    with contenders.cgroups(2) as groups:
        holders = (
            contextlib.nullcontext,
            lambda: contenders.perfcount("[Set jobs]\nEnabled=no"),
            lambda: contenders.floor(*contenders.DEFAULT_ATTRS),
            contenders.perfcount,
        )
        off, *held = interleave(rounds, *(lambda h=holder: turn(h) for holder in holders))
    for index, name in enumerate(("switches between two services", "page faults")):
        ours, bare, with_jobs = (median(100 * (a[index] / b[index] - 1) for a, b in zip(on, off)) for on in held)
        yield Row(
            f"A loop of {name}, {duration(median(pair[index] for pair in off) / 1000)} each with no counters",
            f"{with_jobs:+.1f}% with the default sets; {ours:+.1f}% without `jobs`",
            f"a bare holder of the counters of `system` and `cpu` {bare:+.1f}%",
            [at_most(ours - bare, 2, " points", "more, without `jobs`")],
        )


def cpu_cost(daemon: Daemon, work: Callable[[], object]) -> list[int]:
    pids = processes(daemon)
    before = proc_sum(pids, "task/*/schedstat", r"^(\d+)")
    work()
    wait_until(lambda: (status := daemon.call("Status"))["clients"] + status["measurements"] == 1, "the work to end")
    return [proc_sum(pids, "task/*/schedstat", r"^(\d+)") - before]


def scaling(rounds: int) -> Iterator[Row]:
    def reading(config: str) -> list[int]:
        with contenders.perfcount(f"[Daemon]\nDefaultSets=no\n{config}") as daemon, daemon.connect() as connection:
            return cpu_cost(daemon, lambda: [*(connection.call("Read") for _ in range(50)), connection.close()])

    def sets(factor: int) -> list[int]:
        return reading("".join(f"[Set s{index}]\nEvents={{cs,faults}}\n" for index in range(10 * factor)))

    def events(factor: int) -> list[int]:
        return reading("[Set s]\n" + "Events={cs,faults}\n" * 10 * factor)

    def threads(factor: int) -> list[int]:
        workload = [BUILD / "tests/system/programs/workload", "threads", 100 * factor, "wait", 0]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with contenders.perfcount() as daemon, contenders.background(workload, **pipes) as target:
            assert target.stdout
            target.stdout.readline()
            return cpu_cost(daemon, lambda: daemon.call("Measure", pids=[target.pid], events=["cs,faults"]))

    def clients(factor: int) -> list[int]:
        def connect_and_read() -> None:
            with contextlib.ExitStack() as stack:
                for _ in range(100 * factor):
                    stack.enter_context(daemon.connect(USER)).call("Read")

        with contenders.perfcount() as daemon:
            return cpu_cost(daemon, connect_and_read)

    ratios = {}
    for cost in (sets, events, threads, clients):
        usual, tenfold = interleave(rounds // 8, partial(cost, 1), partial(cost, 10))
        ratios[cost.__name__] = median(tenfold) / median(usual)
    yield Row(
        "The daemon's CPU time for ten times the sets, events, threads and clients",
        "; ".join(f"{name} {ratio:.1f}×" for name, ratio in ratios.items()),
        "",
        [at_most(max(ratios.values()), 15, "×", "at worst")],
    )


ROWS = {
    row.__name__: row
    for row in (fresh, crowd, get, stat, regions, resting, tables, watchers, disturbed, simulated, overhead, switches, many_cgroups, scaling, archive, record, recorders, report, report_tenfold, bpf_listing, probe_hits)
}
# It takes ten minutes to generate.
BY_NAME_ONLY = {"archive_tenfold": archive_tenfold}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="8 rounds in place of 40")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}, which are the default; or {', '.join(BY_NAME_ONLY)}")
    arguments = parser.parse_args()
    known = ROWS | BY_NAME_ONLY
    if unknown := set(arguments.rows) - set(known):
        parser.error(f"there is no row {unknown.pop()}; choose from {', '.join(known)}")

    with contenders.perfcount() as daemon:
        host = daemon.call("Host")
    pmu = "a" if host["features"]["hardware_pmu"] else "no"
    virtual = ", virtual" if host["features"]["virtualized"] else ""
    kernel = platform.release().split("-")[0]
    print(f"{host['cpu_model']}, {os.cpu_count()} CPUs{virtual}, {pmu} hardware PMU, Linux {kernel}.\n")
    print("| Work | perfcount | Others | Reached (target) |\n|---|---|---|---|")
    for name in arguments.rows or ROWS:
        for row in known[name](8 if arguments.quick else 40):
            print(row, flush=True)


if __name__ == "__main__":
    main()
