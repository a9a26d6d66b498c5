"""The rows for `perfcount record`, beside perf run as root."""

import contextlib
import subprocess
from collections.abc import Iterator, Sequence
from statistics import median

import contenders
from harness import BUILD, USER, as_user, encode, wait_until
from rows import Row, at_least, at_most, duration, interleave, latencies, launches, p99, spread

OPEN = "[Daemon]\nSample=everyone\n"
PROGRAMS = BUILD / "tests/system/programs"
RECORDERS = 20


def timed(prefix: Sequence[object]) -> list[float]:
    """The microseconds that a fixed piece of work takes, by its own clock, so without the recorder's start and end."""
    script = f"start=$EPOCHREALTIME; {PROGRAMS}/workload loop 1500000000; echo $start $EPOCHREALTIME"
    done = subprocess.run([*map(str, prefix), "bash", "-c", script], check=True, capture_output=True, text=True, env={"LC_ALL": "C", "PATH": "/usr/bin"})
    start, end = map(float, done.stdout.split())
    return [(end - start) * 1e6]


def record(rounds: int) -> Iterator[Row]:
    with contenders.perfcount(OPEN) as daemon, contenders.scratch() as folder:
        ours = daemon.client_command("record", "-o", folder / "ours")
        # Without --no-bpf-event, perf 6.1 waits a second for a thread at its end.
        perf = ["perf", "record", "--no-buildid-cache", "--no-bpf-event", "-o", folder / "perf"]
        quick, slow = interleave(rounds // 8, *(lambda c=command: launches([*c, "--", "true"], 10, "--warmup=1") for command in (ours, perf)))
        yield Row(
            "`perfcount record -- true`", spread(quick), f"perf {spread(slow)}", [at_least(median(slow) / median(quick), 3, "faster")]
        )

        prefixes = ([], *([*command, "-F", 999, "-g", "--"] for command in (ours, perf)))
        alone, *recorded = interleave(rounds, *(lambda p=prefix: timed(p) for prefix in prefixes))
    by_us, by_perf = (median(100 * (a / b - 1) for a, b in zip(times, alone)) for times in recorded)
    yield Row(
        f"A loop of {duration(median(alone))}, sampled at 999 Hz with `-g`",
        f"{by_us:+.1f}%",
        f"perf {by_perf:+.1f}%",
        [at_most(by_us - by_perf, 2, " points", "more")],
    )


def recorders(rounds: int) -> Iterator[Row]:
    """Each user's program is always ready to run. They have idle priority, or the row would time the scheduler's queue."""
    request = encode("Read", sets=["six"], by="cpu")[:-1].decode()
    with contenders.perfcount(contenders.SIX_EVENTS + OPEN) as daemon, (BUILD / "client/perfcount").open("rb") as client, (PROGRAMS / "split").open("rb") as split:
        def read_beside(prefix: Sequence[object]) -> list[float]:
            with contextlib.ExitStack() as stack:
                for uid in range(USER, USER + RECORDERS):
                    command = [*prefix, "chrt", "--idle", 0, f"/proc/self/fd/{split.fileno()}", 600]
                    options = {"pass_fds": [client.fileno(), split.fileno()], "cwd": "/", **as_user(uid)}
                    stack.enter_context(contenders.background(command, **options))
                wait_until(lambda: daemon.call("Status")["measurements"] == (RECORDERS if prefix else 0), "the recordings")
                times = latencies("reader", "varlink", daemon.socket, request, 1, 100 * rounds, 500)
            return times

        unrecorded = read_beside([])
        ours = read_beside([f"/proc/self/fd/{client.fileno()}", "--socket", daemon.socket, "record", "-qg", "-o", "/dev/null"])
    yield Row(
        f"A reader while {RECORDERS} users record busy programs",
        f"{spread(ours)}, worst {duration(max(ours))}",
        f"with the programs unrecorded {spread(unrecorded)}",
        [at_most(p99(ours) / 1000, 2, " ms", "p99")],
    )
