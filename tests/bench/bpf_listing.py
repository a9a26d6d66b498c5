"""The row for `perfcount bpf`: listing 1,000 programs, and what other clients feel of it."""

import subprocess
from collections.abc import Iterator
from statistics import median

import contenders
from harness import BUILD, encode
from loaded_bpf import WITH_CAPABILITY, hold
from rows import Row, at_most, duration, latencies, launches, p99, spread

# A reading needs only the loop. An explanation opens its event, so it waits its turn at the opener.
OTHERS = {"a reading": encode("Read", sets=["system"], max_age_ms=0), "an open": encode("Explain", events="cs")}


def bpf_listing(rounds: int) -> Iterator[Row]:
    def others() -> dict[str, list[float]]:
        return {
            name: latencies("reader", "varlink", daemon.socket, request[:-1].decode(), 1, 25 * rounds, 500)
            for name, request in OTHERS.items()
        }

    with contenders.perfcount(WITH_CAPABILITY) as daemon, hold(BUILD / "tests/system/programs/bpf_programs", 1000):
        assert len(daemon.call("Bpf")["programs"]) > 1000
        ours = launches(daemon.client_command("bpf"), rounds)
        theirs = launches(["bpftool", "prog"], rounds)
        quiet = others()
        again_and_again = ["varlink", daemon.socket, encode("Bpf")[:-1].decode(), 1, 3_600_000, 0]
        with contenders.background([contenders.PROGRAMS / "reader", *again_and_again], stdout=subprocess.DEVNULL):
            busy = others()

    felt = "; ".join(f"{name} {spread(busy[name])}, alone {spread(quiet[name])}" for name in OTHERS)
    yield Row(
        "`perfcount bpf` with 1,000 programs, each with BTF of its own",
        f"{duration(median(ours))}; beside listings without pause, {felt}",
        f"`bpftool prog` {duration(median(theirs))}",
        [
            at_most(median(ours) / 1000, 50, " ms"),
            at_most(max(map(p99, busy.values())) / 1000, 5, " ms", "p99 for others"),
        ],
    )
