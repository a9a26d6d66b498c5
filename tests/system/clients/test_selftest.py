"""perfcount selftest: on this kernel, on this kernel made to miscount, and on what a scripted daemon says of hardware."""

import json
import os
import platform
import re
import subprocess
import threading
import time

import pytest
from harness import USER, capture, need, need_root, need_tool
from scripted import HANG_UP, SECOND, event, reading

MOUNT = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing"
FOR_ANYONE = ["page-faults", "task-clock", "context-switches", "software-group", "system-set"]
FOR_ROOT = ["tracepoint", "breakpoint"]
ON_ANY_KERNEL = FOR_ANYONE + FOR_ROOT
known_work = pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"), reason="needs x86-64 or arm64")


@pytest.fixture
def miscounting(start, programs):
    """miscounting(leaders=200, ...) runs the daemon, with tracefs, over programs/miscount.c."""
    need_tool("unshare")
    need(subprocess.run(["unshare", "-m", "sh", "-c", MOUNT], check=False).returncode == 0, "needs to mount tracefs")

    def start_daemon(**percents):
        settings = [f"MISCOUNT_{name.upper()}={percent}" for name, percent in percents.items()]
        settings += [f"LD_PRELOAD={programs}/miscount.so"]
        settings += [f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"]
        return start(prefix=["unshare", "-m", "sh", "-c", f'{MOUNT}; exec "$@"', "sh", "env", *settings])

    return start_daemon


def selftest(daemon, *names, **options):
    return json.loads(daemon.client("selftest", "--json", *names, **options).stdout)


def results(report, names=None):
    return {name: report["checks"][name]["result"] for name in names or report["checks"]}


def test_an_undistorted_kernel_is_ok_and_the_report_names_the_machine(miscounting):
    daemon = miscounting(leaders=100, siblings=100)
    began = time.monotonic()
    report = selftest(daemon)
    assert report["elapsed_ms"] / 1000 <= time.monotonic() - began < 10
    assert results(report, ON_ANY_KERNEL) == dict.fromkeys(ON_ANY_KERNEL, "ok")
    for check in report["checks"].values():
        assert check["reason"] if check["result"] == "absent" else check["comparisons"]

    host = daemon.call("Host")
    assert report["kernel"] == platform.release()
    assert (report["cpu_model"], report["cpuid"]) == (host["cpu_model"], host["cpuid"])
    assert daemon.client("--version").stdout.split()[1] == report["version"] == report["daemon_version"]


def test_an_ordinary_user_is_told_what_only_others_may_count(miscounting):
    report = selftest(miscounting(), uid=USER)
    assert not report["trusted"]
    assert results(report, FOR_ANYONE) == dict.fromkeys(FOR_ANYONE, "ok")
    for name in FOR_ROOT:
        assert report["checks"][name]["result"] == "absent" and "trusted" in report["checks"][name]["reason"]


@pytest.mark.parametrize("percent, names", [(0, ["page-faults"]), (50, ON_ANY_KERNEL), (200, ON_ANY_KERNEL)])
def test_a_kernel_that_miscounts_is_wrong(miscounting, percent, names):
    report = selftest(miscounting(leaders=percent, siblings=percent), *names, status=1)
    assert results(report) == dict.fromkeys(names, "wrong")
    assert min(check["attempts"] for check in report["checks"].values()) > 1


def test_a_miscount_within_groups_condemns_only_groups_and_shows_both_numbers(miscounting):
    text = miscounting(siblings=50).client("selftest", "page-faults", "software-group", status=1).stdout
    assert re.search(r"^page-faults +ok +1,0\d\d faults, expected 1,000 ", text, re.M), text
    assert re.search(r"^software-group +wrong +5\d\d faults, expected 1,000 ", text, re.M), text
    assert text.endswith("\n1 ok, 1 wrong, 0 absent\n")


def test_sets_that_cannot_be_judged_are_absent(start):
    daemon = start("[Set system]\nPublicInterval=1m\n[Set cpu]\nEnabled=no\n[Daemon]\nMeasure=trusted\n")
    checks = selftest(daemon, "system-set", "cpu-set", "page-faults", uid=USER)["checks"]
    assert "PublicInterval=" in checks["system-set"]["reason"]
    assert "not open" in checks["cpu-set"]["reason"]
    assert "Measure=" in checks["page-faults"]["reason"]


def test_an_unknown_check_is_a_mistake(daemon):
    assert "page-faults" in daemon.client("selftest", "faults", status=2).stderr


def pretend(scripted, readings, status=None):
    """A physical machine with a PMU, whose measurements give READINGS in turn, round and round."""

    def next_reading(_):
        return {"reading": readings[(len(server.asked("ReadMeasurement")) - 1) % len(readings)]}

    server = scripted(
        Host={"features": {"hardware_pmu": True, "virtualized": False}},
        Status={"caller": {"trusted": True}, **(status or {})},
        Measure={"id": 1, "events": ["e"]},
        ReadMeasurement=next_reading,
        CloseMeasurement={},
    )
    return server


def counts(*values, **more):
    return [reading({"e": event(value, **more)}) for value in values]


def rate(metric, value, window_ns=SECOND):
    return reading({"e": event(1)}, window_ns=window_ns, metrics={metric: {"value": value}})


def test_one_bad_attempt_does_not_condemn(scripted):
    check = selftest(pretend(scripted, counts(2000, 1000)), "tracepoint")["checks"]["tracepoint"]
    assert (check["result"], check["attempts"]) == ("ok", 2)


def test_a_count_with_a_hole_is_not_judged(scripted):
    server = pretend(scripted, counts(500, state="partial", reason="lent out"))
    check = selftest(server, "tracepoint")["checks"]["tracepoint"]
    assert (check["result"], check["reason"]) == ("absent", "lent out")


def test_an_estimate_from_a_sliver_of_the_time_does_not_condemn(scripted):
    server = pretend(scripted, counts(5000, state="scaled", running_ns=SECOND // 100))
    check = selftest(server, "tracepoint")["checks"]["tracepoint"]
    assert check["result"] == "absent" and "others hold the PMU" in check["reason"]


@pytest.mark.skipif(not os.environ.get("PERFCOUNT_SOAK_SECONDS"), reason="takes 9 s; set PERFCOUNT_SOAK_SECONDS")
def test_a_slow_daemon_leaves_checks_absent_and_the_run_under_ten_seconds(scripted):
    server = pretend(scripted, counts(0, state="not_counted", reason="no turn"))
    server.answers["Measure"] = lambda _: time.sleep(0.7) or {"id": 1, "events": ["e"]}
    report = selftest(server)
    assert report["elapsed_ms"] < 10_000 and "time ran out" in report["checks"]["cpu-set"]["reason"]


def test_a_daemon_that_goes_away_is_a_failure_and_no_verdict(scripted):
    done = scripted(Host={}, Status={}, Measure=HANG_UP).client("selftest", status=3)
    assert not done.stdout and "closed the connection" in done.stderr


@known_work
@pytest.mark.parametrize("name, misses", [("branch-misses", 500_000), ("cache-misses", 50_000)])
@pytest.mark.parametrize("factor, result", [(1, "ok"), (0.5, "wrong"), (0, "wrong")])
def test_misses_are_judged_by_what_the_unpredictable_work_adds(scripted, name, misses, factor, result):
    values = [value for effort in (1, 2, 3) for value in (70_000, 70_000 + int(misses * effort * factor))]
    assert results(selftest(pretend(scripted, counts(*values)), name, status=int(result == "wrong"))) == {name: result}


def test_memory_counters_stay_closed_where_their_set_is(scripted):
    server = pretend(scripted, [], {"inactive_sets": {"memory": "a hazard on this kernel"}})
    assert "a hazard on this kernel" in selftest(server, "memory")["checks"]["memory"]["reason"]
    assert server.asked("Measure") == []


@known_work
@pytest.mark.parametrize(
    "others, ours, result", [(1, 64, "ok"), (1, 32, "wrong"), (1, 128, "wrong"), (5000, 3000, "ok"), (0, 0, "wrong")]
)
def test_memory_traffic_is_judged_as_far_as_others_allow(scripted, others, ours, result):
    readings = [rate("memory_read_bandwidth", value) for value in (others, others + ours, others)]
    server = pretend(scripted, readings, {"sets": {"memory": {"allowed": True}}})
    assert results(selftest(server, "memory", status=int(result == "wrong"))) == {"memory": result}


@pytest.mark.parametrize("watts, result", [(100, "ok"), (200, "wrong")])
def test_energy_is_held_against_powercap(scripted, scratch, watts, result):
    need_root()
    need_tool("unshare")
    zone = scratch / "class/powercap/intel-rapl:0"
    zone.mkdir(parents=True)
    (zone / "name").write_text("package-0\n")
    finished, opened_ns = threading.Event(), []

    def draw_100_watts():
        while not finished.wait(0.001):
            (zone / "next").write_text(f"{time.monotonic_ns() // 10}\n")
            (zone / "next").rename(zone / "energy_uj")

    server = pretend(scripted, [])
    server.answers["Measure"] = lambda _: opened_ns.append(time.monotonic_ns()) or {"id": 1, "events": ["e"]}
    server.answers["ReadMeasurement"] = lambda _: {
        "reading": rate("package_watts", watts, time.monotonic_ns() - opened_ns[-1])
    }
    meter = threading.Thread(target=draw_100_watts)
    meter.start()
    try:
        while not (zone / "energy_uj").exists():
            time.sleep(0.001)
        prefix = ["unshare", "-m", "sh", "-c", f'mount --bind {scratch}/class /sys/class && exec "$@"', "sh"]
        done = capture([*prefix, *server.client_command("selftest", "--json", "energy")])
    finally:
        finished.set()
        meter.join()
    check = json.loads(done.stdout)["checks"]["energy"]
    assert (check["result"], check["comparisons"][0]["source"]) == (result, "powercap")
