"""List, Explain, and events beyond the generic ones, on the real kernel."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from harness import USER, need, need_tool, wait_until

TRACEFS = "/sys/kernel/tracing"
MOUNT = f"mountpoint -q {TRACEFS} || mount -t tracefs none {TRACEFS}"
MSR = Path("/sys/bus/event_source/devices/msr")
needs_msr = pytest.mark.skipif(not (MSR / "events/tsc").exists(), reason="needs the msr PMU")


@pytest.fixture
def traced(start):
    """A daemon that can see tracefs, mounted in a namespace of its own."""
    need_tool("unshare")
    need(subprocess.run(["unshare", "-m", "sh", "-c", MOUNT], check=False).returncode == 0, "needs to mount tracefs")
    return start(prefix=["unshare", "-m", "sh", "-c", f'{MOUNT}; exec "$@"', "sh"])


def tracepoint_id(name):
    path = shlex.quote(f"{TRACEFS}/events/{name.replace(':', '/')}/id")
    return int(subprocess.check_output(["unshare", "-m", "sh", "-c", f"{MOUNT}; cat {path}"]))


def listed(daemon, caller=0, **parameters):
    return {event["name"]: event for event in daemon.call("List", caller, **parameters)["events"]}


def explained(daemon, text, caller=0):
    return daemon.call("Explain", caller, events=text)["events"]


def test_the_list_shows_what_opens_and_all_adds_reasons(daemon):
    shown, everything = listed(daemon), listed(daemon, all=True)
    assert shown["context-switches"]["aliases"] == ["cs"]
    assert set(shown) == {name for name, event in everything.items() if event["available"]}
    assert all(event["reason"] for event in everything.values() if not event["available"])
    assert {"cycles", "LLC-load-misses", "rNNN"} <= set(everything)
    assert ("cycles" in shown) == explained(daemon, "cycles")[0]["counts"]


def test_every_listed_name_explains_as_counting(daemon):
    names = [
        name
        for name, event in listed(daemon).items()
        if event["kind"] in ("hardware", "software", "cache", "pmu") and "?" not in event["encoding"]
    ]
    assert len(names) >= 10
    for name in names:
        assert explained(daemon, name)[0]["counts"], name


@needs_msr
def test_the_kernels_aliases_are_listed_with_their_encodings(daemon):
    folder = MSR / "events"
    events = listed(daemon, pattern="msr/*", all=True)
    aliases = [path for path in folder.iterdir() if not path.suffix]
    assert {name: event["encoding"] for name, event in events.items()} == {
        f"msr/{path.name}/": path.read_text().strip() for path in aliases
    }
    assert explained(daemon, "msr/tsc/")[0]["attr"]["type"] == int((MSR / "type").read_text())


def test_tracepoints_resolve_to_the_kernels_ids(traced):
    number = tracepoint_id("sched:sched_switch")
    assert int(explained(traced, "sched:sched_switch")[0]["attr"]["config"], 16) == number
    assert explained(traced, f"2:{number}")[0]["known_as"] == "sched:sched_switch"
    matches = {event["name"] for event in explained(traced, "sched:sched_wak*")}
    assert "sched:sched_wakeup" in matches and matches == set(listed(traced, pattern="sched:sched_wak*"))
    done = traced.client("explain", "sched:sched_swich", status=None)
    assert "did you mean 'sched:sched_switch'?" in done.stdout + done.stderr


def test_listing_tracepoints_opens_none(traced):
    need_tool("strace")
    opener = traced.call("Status")["opener_pid"]
    log = traced.folder / "trace"
    command = ["strace", "-f", "-e", "trace=perf_event_open", "-o", log, "-p", str(opener)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
        try:
            need("attached" in tracer.stderr.readline(), "needs to trace a process")
            events = listed(traced)
        finally:
            tracer.terminate()
    assert sum(event["kind"] == "tracepoint" for event in events.values()) > 100
    assert "ftrace:function" not in events
    assert "PERF_TYPE_SOFTWARE" in log.read_text() and "PERF_TYPE_TRACEPOINT" not in log.read_text()


def test_an_ordinary_user_learns_nothing_of_tracepoints(traced):
    assert not [event for event in listed(traced, USER, all=True).values() if event["kind"] == "tracepoint"]
    texts = ["sched:sched_switch", "sched:absent", "sched:*", f"2:{tracepoint_id('sched:sched_switch')}", "2:99999"]
    refusals = [traced.refusal("Explain", USER, events=text) for text in texts]
    assert len({(refusal.error, refusal.message.splitlines()[0]) for refusal in refusals}) == 1


def test_an_explanation_says_what_this_caller_may_use(daemon):
    texts = "faults,software/config=10/,faults:D,rfffe,mem:0x1000/8:w"
    events = explained(daemon, texts, USER)
    allowed = {event["name"]: event["allowed"] for event in events}
    assert [name for name in allowed if allowed[name]] == ["faults"]
    assert all(event["rule"] for event in events if not event["allowed"])
    assert all(event["allowed"] for event in explained(daemon, "faults,rfffe,mem:0x1000/8:w"))


def test_an_event_that_cannot_count_says_why(daemon):
    silent, absent, fine = explained(daemon, "cs:u,software/r1a/,cs")
    assert not silent["counts"] and "only read 0" in silent["reason"]
    assert not absent["counts"] and absent["reason"]
    assert fine["counts"] and fine["cpus"] == Path("/sys/devices/system/cpu/online").read_text().strip()


@pytest.mark.parametrize("text", ["ftrace:function", "2:1", "mem:0xffffffff81000000/8:w"])
def test_some_events_are_refused_even_to_root(daemon, text):
    assert "refused to all" in daemon.refusal("Explain", events=text).message


def test_the_client_shows_a_mistake_with_its_caret(daemon):
    lines = daemon.client("explain", "cs,page-fautls", status=None).stderr.splitlines()
    assert "did you mean 'page-faults'?" in lines[0]
    assert lines[2].index("^") == lines[1].index("page-fautls")


def test_a_filtered_tracepoint_counts_only_what_passes(traced):
    closes = "import ctypes; [ctypes.CDLL(None).close(fd) for fd in [7001] * 123 + [7002] * 45]"
    first, second = "syscalls:sys_enter_close/name=first/", "syscalls:sys_enter_clos?/name=both/"
    events = ["-e", first, "--filter", "fd == 7001", "-e", second, "--filter", "fd > 7000"]
    lines = traced.client("stat", "-j", *events, "--", sys.executable, "-c", closes).stderr.splitlines()
    counts = {row["event"]: float(row["counter-value"]) for row in map(json.loads, lines)}
    assert counts == {"first": 123, "both": 168}


@needs_msr
def test_the_time_stamp_counter_runs_at_the_kernels_rate(start):
    daemon = start("[Set clock]\nEvents={msr/tsc/,cpu-clock}\nCPUs=all\n")
    # On x86 the kernel derives BogoMIPS from the TSC, as twice its megahertz.
    ticks_a_ns = float(re.search(r"bogomips\s*: (\S+)", Path("/proc/cpuinfo").read_text())[1]) / 2000

    def long_enough():
        events = daemon.read("clock")["events"]
        return events["cpu-clock"]["value"] > 1e9 and events

    events = wait_until(long_enough, "a second of counting")
    assert events["msr/tsc/"]["state"] == "counted"
    assert events["msr/tsc/"]["value"] == pytest.approx(events["cpu-clock"]["value"] * ticks_a_ns, rel=0.1)


def test_everyday_use_leaves_the_vendor_library_unloaded(daemon):
    daemon.client("snapshot")
    daemon.client("stat", "-ddd", "--", "true", uid=USER)
    maps = Path(f"/proc/{daemon.pid}/maps").read_text()
    assert "libc" in maps and "libpfm" not in maps
