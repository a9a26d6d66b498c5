"""What stat says when it cannot give what was asked for."""

import json
import os

import pytest
from harness import USER, need
from test_stat import rows


@pytest.fixture
def sysfs(scratch):
    """sysfs({path: text}) makes a root for the daemon, with this machine's CPUs and no PMU."""

    def make(files):
        cpus = {f"devices/system/cpu/{name}": f"0-{os.cpu_count() - 1}" for name in ("online", "present", "possible")}
        for name, text in {**cpus, **files}.items():
            (scratch / "root/sys" / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / "root/sys" / name).write_text(text + "\n")
        return ["--root", scratch / "root"]

    return make


def test_a_user_is_told_of_isolated_cpus_that_are_left_out(start, sysfs):
    need(os.cpu_count() > 1, "needs two CPUs")
    daemon = start(arguments=sysfs({"devices/system/cpu/isolated": "1"}))
    text = daemon.client("stat", "-x,", "-e", "cs", "-a", "true", uid=USER).stderr
    assert "# isolated CPUs are left out: 1" in text and rows(text)[0][0].isdigit()
    daemon.client("stat", "--strict", "-e", "cs", "-a", "true", uid=USER, status=125)
    assert "#" not in daemon.client("stat", "--strict", "-x,", "-e", "cs", "-C", 0, "true", uid=USER).stderr
    assert "#" not in daemon.client("stat", "--strict", "-x,", "-e", "cs", "-a", "true").stderr


def test_a_user_is_told_that_intervals_are_longer_than_asked(daemon):
    def report(interval, uid):
        return daemon.client("stat", "-x,", "-e", "cs", "-a", "-I", interval, "--interval-count", 2, uid=uid).stderr

    assert "# the intervals are 100 ms" in report(10, USER) and "PublicInterval=" in report(99, USER)
    assert "#" not in report(100, USER) + report(10, 0)


def test_a_default_event_that_no_readable_set_has_is_not_allowed(start):
    daemon = start("[Set system]\nEnabled=no\n[Set few]\nEvents=cs\nCGroups=/\nAccess=everyone")
    need(daemon.call("Host")["features"]["cgroup_events"], "needs cgroup events")
    text = daemon.client("stat", "-x,", "-G", "/", "true", uid=USER).stderr
    values = {row[2]: row[0] for row in rows(text)}
    assert values["context-switches"].isdigit() and values["page-faults"] == "<not counted>"
    assert "# page-faults: failed: not allowed" in text
    assert "not allowed" in daemon.client("stat", "-e", "faults", "-G", "/", "true", uid=USER, status=125).stderr
    if not daemon.call("Host")["features"]["hardware_pmu"]:
        assert values["cycles"] == "<not supported>" and "cycles" not in text.partition("#")[2]


def test_a_unit_on_cgroup_v1_has_no_perf_cgroup(start, sysfs):
    files = {"fs/cgroup/perf_event/tasks": "", "fs/cgroup/systemd/system.slice/web.service/tasks": "1"}
    daemon = start(arguments=sysfs(files))
    assert "has no perf cgroup" in daemon.client("stat", "--unit", "web", "true", status=125).stderr
    assert "is not running" in daemon.client("stat", "--unit", "other", "true", status=125).stderr


@pytest.mark.parametrize("options", ["", "-x,", "-j", "-x, -I 10", "-x, -a", "-x, -D 5", "-x, -r 2"])
@pytest.mark.parametrize("uid", [0, USER])
def test_metrics_without_events_fail_with_their_reason(start, sysfs, options, uid):
    daemon = start(arguments=sysfs({}))
    done = daemon.client("stat", *options.split(), "-M", "TopdownL1", "echo", "ran", uid=uid, status=125)
    assert done.stdout == "" and "top-down" in done.stderr, done.stderr


def test_a_report_without_events_still_has_a_line(start):
    daemon = start(files={"metrics.d/own.json": json.dumps([{"MetricName": "seven", "MetricExpr": "3 + 4"}])})
    assert rows(daemon.client("stat", "-x,", "-M", "seven", "true").stderr)[0][5:] == ["7.000", "seven"]
    assert rows(daemon.client("stat", "-x,", "-n", "true").stderr)[0][2] == "duration_time"
    assert json.loads(daemon.client("stat", "-j", "-n", "true").stderr)["event"] == "duration_time"
