#!/usr/bin/python3
"""Fails if an include points up the layers, or if files include each other in a cycle.

A .c file and the header of its name are one file here.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]

DAEMON = "bpf host runtime opener plan events metrics policy totals store archive meter engine varlink api server"
# Each folder may include its own headers, and those of the folders before it.
STACKS = [
    ["common", *(f"daemon/{name}" for name in DAEMON.split()), "daemon"],
    ["common", "client/lib", "client/ui", "client/cli", "client/top"],
    ["common", "client/lib", "client/ui", "client/cli", "client/exporter"],
    ["common", "client/lib", "client/ui", "client/cli", "client/report"],
]


def folder_of(path: Path) -> str | None:
    """The most specific layer that holds PATH."""
    holders = [folder for stack in STACKS for folder in stack if path.is_relative_to(folder)]
    return max(holders, key=len) if holders else None


def may_include(source: Path, header: Path) -> bool:
    ours, theirs = folder_of(source), folder_of(header)
    return any(ours in stack and theirs in stack[: stack.index(ours) + 1] for stack in STACKS if ours)


def includes(source: Path) -> Iterator[Path]:
    """Those that are in the tree. They are written from its top, or from daemon/."""
    for name in re.findall(r'^\s*#\s*include\s*["<](.+)[">]', (TOP / source).read_text(), re.MULTILINE):
        places = ((TOP / base / name).resolve() for base in (source.parent, Path("daemon"), Path()))
        if header := next((place for place in places if place.exists()), None):
            yield header.relative_to(TOP)


def find_faults() -> Iterator[str]:
    uses: dict[Path, set[Path]] = {}
    sources = (path.relative_to(TOP) for top in ("common", "daemon", "client") for path in (TOP / top).rglob("*.[ch]"))
    for source in sorted(sources):
        for header in includes(source):
            if not may_include(source, header):
                yield f"{source} may not include {header}"
            elif header.with_suffix("") != source.with_suffix(""):
                uses.setdefault(source.with_suffix(""), set()).add(header.with_suffix(""))

    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            yield "these include each other: " + " -> ".join(map(str, cycle))
            uses[cycle[0]].remove(cycle[1])


if __name__ == "__main__":
    sys.exit("\n".join(find_faults()) or None)
