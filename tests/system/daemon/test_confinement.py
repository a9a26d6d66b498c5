"""The daemon where the system refuses it something: it serves what it can, or ends and says why."""

import os

import pytest
from harness import SOURCE, capture, need_root, wait_until

REFUSE = SOURCE / "tests/system/refuse.py"


@pytest.mark.parametrize("error", ["EPERM", "ENOSYS"])
def test_under_a_profile_that_blocks_counting_every_value_is_absent_and_blames_seccomp(start, error):
    daemon = start(prefix=[REFUSE, "perf_event_open", error])
    features = daemon.call("Host")["features"]
    assert not features["cpu_wide"] and features["probe_event"] is None
    for event in daemon.read("system")["events"].values():
        assert event["value"] is None and "seccomp" in event["reason"]


@pytest.mark.parametrize(
    ("call", "told"),
    [
        ("capset", "cannot drop the opener's capabilities"),
        ("setresuid", "cannot change to uid"),
        ("socketpair", "cannot start the opener"),
        ("clone", "cannot start the opener"),
    ],
)
def test_it_never_serves_without_its_privileges_split_and_dropped(programs, scratch, call, told):
    need_root()
    command = [REFUSE, call, "EPERM", programs / "perfcountd", "--config", os.devnull, "--socket", scratch / "socket"]
    # LeakSanitizer itself needs clone.
    env = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    done = capture(command, env=env)
    assert done.returncode == 1 and told in done.stderr and "serving" not in done.stderr


def test_without_memfds_it_counts_and_says_why_it_has_no_tracepoints(start):
    daemon = start(prefix=[REFUSE, "memfd_create", "EMFILE"])
    assert daemon.read("system", last_ms=1)["events"]["cpu-clock"]["state"] == "counted"
    assert "Too many open files" in daemon.refusal("Explain", events="sched:sched_switch").message


def test_where_tracefs_is_not_mounted_the_opener_mounts_one_that_nobody_else_sees(start):
    hide = 'mount -t tmpfs none /sys/kernel/tracing; mount -t tmpfs none /sys/kernel/debug; exec "$@"'
    daemon = start("[Set s]\nEvents=sched:sched_switch", prefix=["unshare", "--mount", "sh", "-c", hide, "sh"])
    wait_until(lambda: daemon.read("s")["events"]["sched:sched_switch"]["value"], "a context switch")
    assert os.listdir(f"/proc/{daemon.pid}/root/sys/kernel/tracing") == []


def test_with_its_standard_streams_closed_no_socket_takes_their_place(start):
    daemon = start(prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"], arguments=["-v"])
    assert daemon.read("system")["events"]["cpu-clock"]["state"] == "counted"
    assert [os.readlink(f"/proc/{daemon.pid}/fd/{fd}") for fd in range(3)] == ["/"] * 3
