"""Restarts through a descriptor store, and cgroup sets on the real kernel."""

import os
import random
import signal
import socket
import struct
import time
from pathlib import Path

import pytest
from harness import USER, wait_until
from jobs import GETPPID, call_getppid

CONFIG = f"""
[Daemon]
DefaultSets=no
[Set calls]
Events={GETPPID}
Filter=comm == "workload"
Events=cs
Access=everyone
Interval=20ms
PublicInterval=0
"""
# Offsets in version 1 of the kept state. They are written out here so that a change of format cannot go unnoticed.
VERSION_AT, RECOVERIES_AT, FIRST_SLOT_AT, SLOT_HEAD = 8, 124, 1160, 48
SO_PEEK_OFF = 42


def kept_memory(manager):
    (fd,) = (fd for name, fd in manager.store.items() if name.startswith("scope-"))
    with socket.socket(fileno=os.dup(fd)) as holder:
        holder.setsockopt(socket.SOL_SOCKET, SO_PEEK_OFF, 0)
        _, control, _, _ = holder.recvmsg(1, socket.CMSG_LEN(4), socket.MSG_PEEK)
    return open(struct.unpack("i", control[0][2])[0], "r+b", buffering=0)


@pytest.mark.threaded
def test_totals_and_history_go_on_over_restarts_and_kills_at_any_moment(manage, programs, cgroups):
    # In a cgroup too, where no other test's workload can add to the count.
    manager = manage(CONFIG.replace('Filter=comm == "workload"', f"CGroups={cgroups.name}"))
    first = manager.read("calls")
    chance = random.Random(5)
    for cycle in range(12):
        call_getppid(programs, 1000, cgroups)
        manager.stop(signal.SIGKILL if cycle % 2 else signal.SIGTERM)
        call_getppid(programs, 500, cgroups)
        manager.start()
        if cycle % 3 == 0:
            time.sleep(chance.uniform(0.02, 0.2))
            manager.restart(signal.SIGKILL)
        reading = manager.read("calls", USER, last_ms=3600000)
        assert (reading["epoch"], reading["events"][GETPPID]["state"]) == (first["epoch"], "counted")
        assert reading["events"][GETPPID]["value"] == reading["events"][GETPPID]["delta"] == 1500 * (cycle + 1)
    assert len(manager.store) == 3


def test_no_stored_counter_outlives_its_set(manage):
    manager = manage(CONFIG + "[Set other]\nEvents=cs\n[Set third]\nEvents=cs\n")
    epoch = manager.read("calls")["epoch"]
    manager.config.write_text(CONFIG + "[Set other]\nEvents=cs\n")
    manager.call("Reload")
    wait_until(lambda: len(manager.store) == 4, "the reload to free the store")

    manager.config.write_text(CONFIG + "Events=faults\n")
    manager.restart(signal.SIGTERM)
    assert manager.read("calls")["epoch"] != epoch and "what it counts has changed" in manager.log()
    wait_until(lambda: len(manager.store) == 2, "the restart to free the store")


@pytest.mark.parametrize(
    ("offset", "told"),
    [(VERSION_AT, "another version"), (RECOVERIES_AT, "died twice"), (FIRST_SLOT_AT + SLOT_HEAD, "damaged")],
)
def test_state_that_cannot_be_used_begins_a_new_epoch_and_says_so(manage, offset, told):
    manager = manage(CONFIG)
    epoch = manager.read("calls")["epoch"]
    manager.stop(signal.SIGKILL)
    with kept_memory(manager) as memory:
        slot_size = (memory.seek(0, os.SEEK_END) - FIRST_SLOT_AT) // 2
        for place in (offset, offset + slot_size) if offset > FIRST_SLOT_AT else (offset,):
            os.pwrite(memory.fileno(), struct.pack("I", 2), place)
    manager.start()

    reading = manager.read("calls")
    assert reading["epoch"] != epoch and reading["events"]["cs"]["state"] == "counted"
    assert told in manager.log() and "new epoch" in manager.log()
    wait_until(lambda: len(manager.store) == 2, "the old state to go")


def test_a_restart_lets_no_public_reading_through_early(manage):
    manager = manage(CONFIG.replace("PublicInterval=0", "PublicInterval=2s"))
    before = manager.read("calls", USER)
    manager.restart(signal.SIGKILL)
    assert manager.read("calls", USER)["time_ns"] - before["time_ns"] >= 1_995_000_000


def test_the_manager_hears_of_readiness_and_of_life_only_while_the_opener_runs(manage):
    manager = manage(CONFIG, WATCHDOG_USEC="40000")
    opener_pid = manager.call("Status")["opener_pid"]

    def pings():
        manager.catch_up()
        return manager.heard.count({"WATCHDOG": "1"})

    wait_until(lambda: pings() > 2, "the watchdog")
    assert {"READY": "1"} in manager.heard and {"STATUS": "Serving 1 sets: calls"} in manager.heard
    os.kill(opener_pid, signal.SIGSTOP)
    try:
        wait_until(lambda: "stopped" in Path(f"/proc/{opener_pid}/status").read_text(), "the stop")
        manager.call("Status")
        before = pings()
        time.sleep(0.2)
        assert pings() == before
    finally:
        os.kill(opener_pid, signal.SIGCONT)
    wait_until(lambda: pings() > before, "the watchdog again")


@pytest.mark.threaded
def test_a_cgroup_set_follows_jobs_as_they_come_and_go(manage, programs, cgroups):
    config = f"[Daemon]\nDefaultSets=no\nMaxEndedCGroups=1\n[Set jobs]\nEvents={GETPPID}\nCGroups={cgroups.name}/**\nInterval=1h"
    manager = manage(config)
    odd = 'b "\\x2d\udcff\x1b'

    def totals():
        reading = manager.read("jobs", by="cgroup")
        names = [name.partition("/")[2] + "!" * (name in reading["ended"]) for name in reading["parts"]]
        return dict(zip(names, reading["events"][GETPPID]["parts"]["value"]), all=reading["events"][GETPPID]["value"])

    def run_job(name, count):
        live = manager.call("Status")["sets"]["jobs"]["cgroups"]
        (cgroups / name).mkdir()
        wait_until(lambda: manager.call("Status")["sets"]["jobs"]["cgroups"] == live + 1, f"{name!r} to be found")
        call_getppid(programs, count, cgroups / name)

    def end_job(name):
        live = manager.call("Status")["sets"]["jobs"]["cgroups"]
        (cgroups / name).rmdir()
        wait_until(lambda: manager.call("Status")["sets"]["jobs"]["cgroups"] == live - 1, f"{name!r} to end")

    run_job("a", 100)
    run_job("a/inner", 20)
    run_job(odd, 3)
    end_job(odd)
    assert totals() == {"a": 120, "a/inner": 20, 'b "\\x2d\\xff\x1b!': 3, "all": 123}

    run_job(odd, 4000)
    end_job(odd)
    end_job("a/inner")
    manager.restart(signal.SIGKILL)
    assert totals() == {"a": 120, "a/inner!": 20, "all": 4123}
