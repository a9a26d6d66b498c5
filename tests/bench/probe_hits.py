"""The rows for a probe's hit, beside perf stat as root."""

import contextlib
import os
import subprocess
from collections.abc import Iterator, Sequence
from statistics import median

import contenders
from archive import output
from harness import BUILD
from rows import Row, at_most, duration, interleave

PROGRAM = BUILD / "tests/system/programs/probed-static"
HITS = 200_000


@contextlib.contextmanager
def perfs_probe() -> Iterator[str]:
    """perf counts only a probe that tracefs has."""
    event = f"perfcount_bench_{os.getpid()}:calls"
    output("perf", "probe", "--quiet", "--exec", PROGRAM, "--add", f"{event}=keep")
    try:
        yield event
    finally:
        output("perf", "probe", "--quiet", "--del", event)


def microseconds_a_round(tool: Sequence[object], event: str, verb: str) -> list[float]:
    command = [*tool, "stat", "-x,", "-e", f"task-clock,{event}", "--", PROGRAM, verb, HITS]
    report = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stderr
    clock_ms, count = (line.split(",")[0] for line in report.splitlines()[:2])
    assert event == "cs" or int(count) == HITS, report
    return [float(clock_ms) * 1000 / HITS]


def probe_hits(rounds: int) -> Iterator[Row]:
    with contenders.perfcount("[Daemon]\nDefaultSets=no\nProbe=trusted\n") as daemon:

        def under_perf(verb: str) -> list[float]:
            with perfs_probe() as event:
                return microseconds_a_round(["perf"], event, verb)

        def under_ours(event: str, verb: str) -> list[float]:
            return microseconds_a_round(daemon.client_command(), event, verb)

        def row(where: str, verb: str) -> Row:
            turns = (lambda: under_ours("cs", verb), lambda: under_ours(f"uprobe:{PROGRAM}:keep", verb), lambda: under_perf(verb))
            bare, ours, perfs = (float(median(samples)) for samples in interleave(rounds, *turns))
            return Row(
                f"A hit of a uprobe, in {where}",
                f"{duration(ours - bare)} of CPU time",
                f"`perf stat` as root {duration(perfs - bare)}",
                [at_most((ours - bare) / (perfs - bare), 1.1, "×", "perf's")],
            )

        yield row("the main thread", "rounds")
        yield row("four other threads", "threads")
