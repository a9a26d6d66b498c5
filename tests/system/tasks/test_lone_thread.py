"""A measurement of one thread without its offspring takes a shortcut, and must still see an end or a setuid exec."""

import subprocess

import pytest
from harness import USER, as_user, wait_until
from test_stat import setuid_copy

# The measured thread prints its id, and does as the next line says. The other one outlives it.
TARGET = """
import ctypes, os, sys, threading, time
def obey():
    print(threading.get_native_id(), flush=True)
    if program := input():
        os.execv(program, [program, "wait", "0"])
    ctypes.CDLL(None).pthread_exit(None)
jobs = [obey, lambda: time.sleep(60)]
first = jobs.pop(sys.argv[1] != "first")
threading.Thread(target=jobs[0]).start()
first()
"""


@pytest.mark.parametrize("thread, action", [("first", "exit"), ("second", "exit"), ("first", "exec"), ("second", "exec")])
def test_what_befalls_the_thread_is_seen(daemon, programs, scratch, thread, action):
    def read():
        return client.call("ReadMeasurement", id=number, window=True)

    def descriptors():
        return sum(usage["descriptors"] for usage in daemon.call("Status")["usage"] if usage["uid"] == USER)

    program = setuid_copy(programs / "workload", scratch) if action == "exec" else ""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = ["/usr/bin/python3", "-I", "-c", TARGET, thread]
    with subprocess.Popen(command, cwd="/", **pipes, **as_user(USER)) as target, daemon.connect(USER) as client:
        try:
            tid = int(target.stdout.readline())
            assert (tid == target.pid) == (thread == "first")
            unused = descriptors()
            number = client.call("Measure", pids=[target.pid], threads=[tid], inherit=False, events=["task-clock"])["id"]
            before = read()
            assert not before["ended"] and before["reading"]["events"]["task-clock"]["state"] == "counted"

            print(program, file=target.stdin, flush=True)
            if action == "exec":
                assert target.stdout.readline() == "ready\n"
                assert read()["reading"]["events"]["task-clock"]["cause"] == "privileged_exec"
            else:
                wait_until(lambda: read()["ended"], "the thread to end")
            client.call("CloseMeasurement", id=number)
            wait_until(lambda: descriptors() == unused, "the refund")
        finally:
            target.kill()
