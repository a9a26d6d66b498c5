"""What a measurement of tasks can lose is counted or marked, and what loses nothing is not marked."""

import contextlib
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest
from harness import TIMEOUT, USER, wait_until
from test_stat import FULL, GETPPID, attached, go_on, rows, running, setuid_copy

HIDDEN = "the kernel stopped counting when a setuid"


@pytest.fixture
def workload(programs):
    return programs / "workload"


@pytest.fixture
def setuid(workload, scratch):
    return setuid_copy(workload, scratch)


def measure_brood(daemon, workload, *steps, attaching=contextlib.nullcontext):
    """The true count, whether threads were born as the attach began, and the readings by thread of the windows during
    and after the brood's work."""
    command = [workload, *steps, "wait", 0, "release", 20, "wait", 0]
    with running(command) as target, daemon.connect() as client:

        # A listing can skip threads while others end.
        def count_threads():
            return int(Path(f"/proc/{target.pid}/status").read_text().partition("Threads:")[2].split()[0])

        def window():
            return client.call("ReadMeasurement", id=opened["id"], window=True, by="thread", raw=True)["reading"]

        with attaching():
            before = count_threads()
            opened = client.call("Measure", events=[GETPPID], pids=[target.pid])
        go_on(target)
        truth = int(target.stdout.readline())
        assert target.stdout.readline() == "ready\n"
        # A thread is joined before it has quite ended.
        wait_until(lambda: count_threads() == 1, "the threads to end")
        return truth, opened["threads"] > before, window(), {**window(), "pid": target.pid}


def test_threads_born_during_the_attach_are_counted_exactly(daemon, workload):
    period_us, wanted = 1000, 3 if FULL else 1
    for _ in range(40):
        truth, grew, during, _ = measure_brood(daemon, workload, "brood", 100, "breed", period_us)
        event, tids = during["events"][GETPPID], [int(part.rpartition("-")[2]) for part in during["parts"]]
        counted = event["state"] == "counted"
        assert event["value"] == truth if counted else event["value"] <= truth
        assert tids == sorted(tids)
        wanted -= counted and grew
        if not wanted:
            return
        # The attach needs a pause between two births, whose length depends on the machine's load.
        period_us = period_us * 3 if not counted else period_us if grew else period_us // 2
    pytest.fail("no attach amid births was exact")


# Beside a thread that never sleeps, an attach is sure of itself only if no thread is born in a whole pass. That takes a
# breeder which gets no CPU, so it is rare, and the tests try again.
ELUSIVE = ["brood", 200, "busy", 1, "breed", 2000]
TRIES = 5


def check_hole_of_the_missed(truth, during, after):
    event = during["events"][GETPPID]
    assert (event["state"], event["cause"]) == ("partial", "threads_missed") and event["value"] <= truth
    assert set(event["parts"]["state"]) == {"counted"} and sum(event["parts"]["value"]) == event["value"]
    # Threads are taken by rising id. Where the ids have wrapped around, the one that lives on may be among the missed.
    has_main_thread = any(part.endswith(f"-{after['pid']}") for part in after["parts"])
    assert after["events"][GETPPID]["state"] == ("counted" if has_main_thread else "not_counted")


def test_threads_that_may_be_missed_are_a_hole_in_the_total_while_they_run(daemon, workload):
    for _ in range(TRIES):
        truth, _, during, after = measure_brood(daemon, workload, *ELUSIVE)
        if during["events"][GETPPID]["state"] != "counted":
            break
        assert during["events"][GETPPID]["value"] == truth
    check_hole_of_the_missed(truth, during, after)


def test_an_attach_that_cannot_keep_up_ends_in_time_with_a_hole(daemon, workload):
    opener, over = daemon.call("Status")["opener_pid"], threading.Event()
    # Listing the tracepoints is one long request, which the daemon would give up on.
    daemon.call("Explain", events=GETPPID)

    def slow_the_opener():
        while not over.wait(0.0005):
            os.kill(opener, signal.SIGSTOP)
            over.wait(0.1)
            os.kill(opener, signal.SIGCONT)

    @contextlib.contextmanager
    def slowly():
        brake, begun = threading.Thread(target=slow_the_opener), time.monotonic()
        brake.start()
        try:
            yield
        finally:
            over.set()
            brake.join()
        assert time.monotonic() - begun < 10, "the client would have given up"

    truth, _, during, after = measure_brood(daemon, workload, "brood", 2000, "breed", 10_000, attaching=slowly)
    check_hole_of_the_missed(truth, during, after)


def test_strict_fails_for_threads_that_may_be_missed(daemon, workload):
    for _ in range(TRIES):
        with running([workload, *ELUSIVE, "wait", 0, "release", 20], USER) as target:
            with attached(daemon, "--strict", "-e", "cs", "-p", target.pid, uid=USER) as stat:
                go_on(target)
                status, text = stat.wait(TIMEOUT), stat.stderr.read()
        if status != 0:
            break
    assert status == 125 and "kept starting threads" in text


@pytest.mark.threaded
def test_a_group_counts_on_a_process_that_churns_threads(daemon, workload):
    with running([workload, "churn", 600_000], USER, ready=False) as target:
        wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) > 1, "threads")
        for _ in range(15 if FULL else 5):
            done = daemon.client("stat", "-x,", "-e", "{task-clock,faults,cs}", "-p", target.pid, "--timeout", 100)
            assert not [row for row in rows(done.stderr) if row[0].startswith("<")], done.stderr


SCRIPTS = [
    "{setuid} syscalls {long}; true",
    "{workload} spin {long} spin {long}; {setuid} spin 300; true",
    "{workload} syscalls {long}; {setuid} syscalls 300; true",
    "for i in $(seq 100); do /bin/true; done; {setuid} spin 300; true",
    "{setuid} spin 80; true",
    "{setuid} pages 100000; true",
    "for i in 1 2 3 4 5 6 7 8 9 10; do {setuid} spin 15; done",
    "{workload} spin 100; exec {setuid} spin 1",
    "{unreadable} spin 100; true",
    "{workload} spin 100; exec {unreadable} spin 100",
]


@pytest.fixture
def script(request, workload, setuid, scratch):
    unreadable = shutil.copy(workload, scratch / "unreadable")
    unreadable.chmod(0o711)
    long = 1000 if FULL else 400
    # An exec is told by its page faults, and this static program has barely enough. These bring it up to a dynamic one's.
    faults = "pages 40"
    return request.param.format(workload=workload, setuid=f"{setuid} {faults}", unreadable=f"{unreadable} {faults}", scratch=scratch, long=long)


@pytest.mark.parametrize("script", SCRIPTS, indirect=True)
def test_a_privileged_program_in_a_command_is_marked(daemon, script):
    text = daemon.client("stat", "--strict", "-x,", "-e", "task-clock", "sh", "-c", script, uid=USER, status=125).stderr
    assert HIDDEN in text and float(rows(text)[0][4]) < 100


def attach_to_script(daemon, script, elder="echo ready"):
    """The status and report of a strict stat on a shell, which is reaped as soon as it ends. ELDER says when to attach."""
    with running(["sh", "-c", f"{elder} & read x; wait; {script}"], USER) as target:
        with attached(daemon, "--strict", "-e", "task-clock", "-p", target.pid, uid=USER) as stat:
            go_on(target)
            target.wait(TIMEOUT)
            return stat.wait(TIMEOUT), stat.stderr.read()


@pytest.mark.parametrize("script", [*SCRIPTS[:3], "{unreadable} spin 100; sleep 0.5"], indirect=True)
def test_a_privileged_child_of_a_running_process_is_marked(daemon, workload, script):
    status, text = attach_to_script(daemon, script, elder=f"{workload} wait 0 sleep 300")
    assert status == 125 and HIDDEN in text


def test_a_child_from_before_the_attach_is_not_missed(daemon, workload, setuid):
    for program in (workload, setuid):
        status, text = attach_to_script(daemon, "sleep 0.3", elder=f"{program} wait 0 spin 400 pages 1000")
        assert status == 0, text


ORDINARY = [
    "for i in $(seq 600); do /bin/true; done",
    "for i in $(seq 3); do {workload} pingpong 5000; done",
    "for i in $(seq 3); do dd if=/dev/zero of=/dev/null bs=300M count=1 status=none; done",
    "for i in $(seq 4); do {workload} spread 80 churn 100; done",
    "for i in $(seq 10); do {workload} spin 50 & done; wait",
    "exec 3> {scratch}/big; rm {scratch}/big; for i in $(seq 20); do head -c 15M /dev/zero >&3; done",
    "{workload} dumpable 0 spin 200; exec {workload} dumpable 0 spin 200",
]


@pytest.mark.parametrize("script", ORDINARY, indirect=True)
def test_ordinary_work_is_not_marked(daemon, script):
    daemon.client("stat", "--strict", "-e", "task-clock", "sh", "-c", script, uid=USER)
    status, text = attach_to_script(daemon, script.partition("; exec")[0])
    assert status == 0, text


def test_only_the_intervals_of_a_privileged_program_are_marked(daemon, workload, setuid):
    script = f"{workload} spin 300; {setuid} spin 300; {workload} spin 400"
    lines = rows(daemon.client("stat", "-x,", "-I", 100, "-e", "task-clock", "sh", "-c", script, uid=USER).stderr)
    marked = [line[1] == "<not counted>" or float(line[5]) < 100 for line in lines]
    assert sum(marked) >= 3 and not any(marked[:2] + marked[-2:]), lines


def test_a_privileged_child_that_is_not_to_be_counted_is_no_loss(daemon, setuid):
    command = ["sh", "-c", f"{setuid} spin 200; true"]
    daemon.client("stat", "--strict", "--no-inherit", "-e", "task-clock", *command, uid=USER)
