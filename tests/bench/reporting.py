"""The rows for perfcount report, beside perf report on the same recording of a real interpreter."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import contenders
from archive import output
from harness import BUILD
from rows import Row, at_least, at_most, duration, interleave

SAMPLES, FREQUENCY = 100_000, 20_000
WORK = """
import ast, json, sys, time
source = open(ast.__file__).read()
while time.process_time() < float(sys.argv[1]):
    json.loads(json.dumps(ast.dump(ast.parse(source)).split()))
"""
REPORT = (BUILD / "client/perfcount", "report")


def record(path: Path, samples: int, *options: str) -> int:
    """Returns how many samples it really has."""
    settings = ("--quiet", "--no-buildid-cache", "-e", "cpu-clock", "-F", str(FREQUENCY), "-m", "4096", *options)
    output("perf", "record", *settings, "-o", path, sys.executable, "-c", WORK, str(samples / FREQUENCY))
    return int(re.findall(r"([\d,]+) samples", output(*REPORT, "--limit", "1", path))[0].replace(",", ""))


def cost(command: Sequence[object], path: Path) -> list[tuple[float, float]]:
    """Microseconds, and the peak of resident megabytes. time(1) has that of the program alone, without ours."""
    environment = {name: value for name, value in os.environ.items() if name != "DEBUGINFOD_URLS"}
    timed = ["time", "-f", "%M", *map(str, command), "-i", str(path)]
    start = time.perf_counter()
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment, check=True)
    return [((time.perf_counter() - start) * 1e6, int(done.stderr.split()[-1]) * 1024 / 1e6)]


def medians(rounds: int, *runs: tuple[Sequence[object], Path]) -> list[tuple[float, float]]:
    costs = interleave(max(rounds // 8, 1), *(partial(cost, *run) for run in runs))
    return [(median(us for us, _ in each), median(size for _, size in each)) for each in costs]


def describe(figures: tuple[float, float]) -> str:
    return f"{duration(figures[0]) if figures[0] < 999_500 else f'{figures[0] / 1e6:.3g} s'}, {figures[1]:.0f} MB"


def report(rounds: int) -> Iterator[Row]:
    kinds = {"alone": (), "with frame pointers": ("-g",), "with DWARF": ("--call-graph", "dwarf,4096")}
    for kind, options in kinds.items():
        with contenders.scratch() as folder:
            count = record(path := folder / "perf.data", SAMPLES, *options)
            # perf is spared its graphs and its look-up of inlined functions, which we do not print.
            perf = ("perf", "report", "--stdio", "--no-inline", "--call-graph", "none")
            ours, theirs = medians(rounds, ((*REPORT, "--total"), path), (perf, path))
        yield Row(
            f"`report` of {count:,} samples {kind}",
            describe(ours),
            f"`perf report --stdio` {describe(theirs)}",
            [at_least(theirs[0] / ours[0], 1, "as fast")],
        )


def report_tenfold(rounds: int) -> Iterator[Row]:
    with contenders.scratch() as folder:
        small, large = folder / "small", folder / "large"
        few, many = record(small, SAMPLES, "-g"), record(large, 10 * SAMPLES, "-g")
        usual, tenfold = medians(rounds, ((*REPORT, "--svg"), small), ((*REPORT, "--svg"), large))
    growth = [after / before / (many / few) for before, after in zip(usual, tenfold)]
    yield Row(
        f"`report --svg` of {many:,} samples, against {few:,}",
        f"{describe(tenfold)}, against {describe(usual)}",
        "",
        [at_most(growth[0], 1, "×", "the time a sample"), at_most(growth[1], 1, "×", "the memory a sample")],
    )
