"""The row for libperfcount."""

from collections.abc import Iterator
from statistics import median

import contenders
from contenders import EVENTS, SIX_EVENTS
from harness import USER, encode
from rows import Row, at_most, duration, interleave, latencies, spread


def regions(rounds: int) -> Iterator[Row]:
    read = encode("Read", sets=["six"], by="cpu")[:-1].decode()
    # The first is a clock.
    events = "{" + ",".join(EVENTS) + "}"
    with contenders.perfcount(SIX_EVENTS) as daemon:
        pairs, counted, fresh = interleave(
            rounds,
            lambda: latencies("regions", daemon.socket, events, 80, "took", uid=USER),
            lambda: latencies("regions", daemon.socket, events, 80, "counted", uid=USER),
            lambda: latencies("reader", "varlink", daemon.socket, read, 1, 80, 0),
        )
    yield Row(
        "A region's begin and end together, with six events, for an ordinary user",
        f"{spread(pairs)}, of which the region counts {duration(median(counted))} as CPU time",
        f"one fresh reading {spread(fresh)}",
        [at_most(median(pairs) / median(fresh), 2.5, "×", "a fresh reading")],
    )
