#!/usr/bin/python3
"""Counts a region of code with nothing but the daemon's socket. perfcount-protocol(7) describes the calls."""

import json
import mmap
import os
import socket
import sys
import threading
from typing import Any

PAGES = 1000


def call(daemon: socket.socket, method: str, **parameters: object) -> Any:
    daemon.sendall(json.dumps({"method": f"io.perfcount.{method}", "parameters": parameters}).encode() + b"\0")
    text = b""
    while not text.endswith(b"\0"):
        if not (more := daemon.recv(4096)):
            raise ConnectionError("the daemon closed the connection")
        text += more
    reply = json.loads(text[:-1])
    if "error" in reply:
        sys.exit(f"region.py: {reply['parameters']['message']}")
    return reply["parameters"]


def count(daemon: socket.socket) -> None:
    memory = mmap.mmap(-1, PAGES * mmap.PAGESIZE)
    this_thread = {"threads": [threading.get_native_id()], "inherit": False}
    number = call(daemon, "Measure", events=["page-faults,instructions"], **this_thread)["id"]

    # With window, a reading covers the time since the one before.
    call(daemon, "ReadMeasurement", id=number, window=True)
    for page in range(PAGES):
        memory[page * mmap.PAGESIZE] = 1
    reading = call(daemon, "ReadMeasurement", id=number, window=True)["reading"]

    for name, event in reading["events"].items():
        if event["value"] is None:
            print(f"{PAGES} pages: {name} is {event['state']}: {event['reason']}")
        else:
            print(f"{PAGES} pages: {name} {event['value']} ({event['state']})")


if __name__ == "__main__":
    path = os.environ.get("PERFCOUNT_SOCKET") or "/run/perfcount/io.perfcount"
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(path)
            count(connection)
    except OSError as error:
        sys.exit(f"region.py: {path}: {error}")
