"""Every command of perfcount but stat, against the real daemon."""

import csv
import json
import subprocess

import pytest
from harness import USER, need, wait_until
from test_stat import go_on, running

CONFIG = """
[Set quick]
Events={cpu-clock,page-faults},context-switches:u
Access=everyone
Interval=100ms

[Set secret]
Events=cs
"""


@pytest.fixture
def daemon(start):
    return start(CONFIG)


def test_get_gives_an_ordinary_user_a_true_total(daemon):
    def faults():
        return int(daemon.client("get", "system", "faults", "--max-age", "0", uid=USER).stdout)

    before = faults()
    subprocess.run([daemon.programs / "workload", "pages", "5000"], check=True)
    assert before + 5000 <= faults() <= daemon.read("system")["events"]["page-faults"]["value"]


def test_get_gives_rates_and_metrics(daemon):
    wait_until(lambda: len(daemon.call("History", set="quick")["time_ns"]) > 5, "some history")
    cpus = len(daemon.read("quick", by="cpu")["parts"])

    def get(*arguments):
        return float(daemon.client("get", "quick", *arguments, uid=USER).stdout)

    assert get("cpu-clock", "--rate") == pytest.approx(1e9 * cpus, rel=0.2)
    (metric,) = daemon.read("quick", last_ms=1000)["metrics"]
    with running([daemon.programs / "workload", "spin", 700, "wait", 0, "spin", 60000]) as busy:
        go_on(busy)
        wait_until(lambda: 0.5 < get(metric, "--last", "500ms") <= 1.05 * cpus, "a busy CPU to show")


@pytest.mark.parametrize(
    "line, status, words",
    [
        ("get quick cs:u", 5, "not supported"),
        ("get secret cs", 4, "secret"),
        ("read secret", 4, "secret"),
        ("read sytem", 1, "system"),
        ("get system page-fauts", 1, "page-faults"),
        ("explain cs,cylces", 1, "^"),
        ("reload", 4, "root"),
        ("lease true", 125, "trusted"),
    ],
)
def test_failures_of_an_ordinary_user(daemon, line, status, words):
    done = daemon.client(*line.split(), uid=USER, status=status)
    assert done.stdout == "" and words in done.stderr


def test_snapshot_holds_the_sets_that_the_caller_may_read(daemon):
    def names(uid):
        (line,) = daemon.client("snapshot", uid=uid).stdout.splitlines()
        return set(json.loads(line)["sets"])

    assert {"system", "quick"} <= names(USER) and "secret" in names(0) - names(USER)


def test_read_splits_by_cpu_in_a_table_and_in_csv(daemon):
    cpus = daemon.read("system", by="cpu")["parts"]
    lines = daemon.client("read", "system", "--by", "cpu", "-e", "cs", uid=USER).stdout.splitlines()
    assert lines[1].split() == ["CPU", "context-switches"] and [line.split()[0] for line in lines[2:]] == cpus
    rows = list(csv.DictReader(daemon.client(*"read system --by cpu -e cs --csv --raw".split()).stdout.splitlines()))
    assert [row["part"] for row in rows] == cpus and all(row["raw"] == row["value"] != "" for row in rows)


def test_a_metric_that_is_named_gets_a_window_or_a_reason(daemon):
    def read(*arguments):
        return daemon.client("read", "quick", *arguments)

    rows = list(csv.DictReader(read("--csv", "-e", "faults,cpus_utilized").stdout.splitlines()))
    assert [row["name"] for row in rows] == ["page-faults", "cpus_utilized"] and float(rows[1]["value"]) > 0
    assert "perfcount_metric_value{" in read("--prometheus", "-e", "cpus_utilized").stdout
    assert "window_ns" not in read("--json", "-e", "faults").stdout
    for option in ("-e", "--sort"):
        assert "perfcount watch --by cpu" in read("--by", "cpu", option, "cpus_utilized").stderr
        assert read("--by", "cpu", option, "faults").stderr == ""


def test_read_selects_cgroups(start):
    daemon = start("[Set groups]\nEvents=faults\nCGroups=/\nAccess=everyone\n")
    need(daemon.call("Host")["features"]["cgroup_events"], "needs cgroup events")

    def parts(glob):
        text = daemon.client("read", "groups", "--by", "cgroup", "--cgroup", glob, "--csv", uid=USER).stdout
        return [row["part"] for row in csv.DictReader(text.splitlines())]

    assert parts("/") == ["/"]
    assert "no cgroup that is counted" in daemon.client("read", "--cgroup", "no-such*", status=1).stderr


def test_watch_prints_one_line_an_interval(daemon):
    heading, *lines = daemon.client("watch", "system", "-I", "100ms", "-n", "3", uid=USER).stdout.splitlines()
    assert "page-faults/s" in heading and [len(line.split()) for line in lines] == [len(heading.split())] * 3


def test_watch_rides_out_a_restart(daemon, start):
    command = daemon.client_command("watch", "system", "-I", "100", "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        try:
            epochs = (json.loads(line)["sets"]["system"]["epoch"] for line in watch.stdout)
            first = next(epochs)
            daemon.stop()
            daemon.socket.unlink(missing_ok=True)
            daemon.socket.symlink_to(start().socket)
            assert any(epoch != first for epoch in epochs)
        finally:
            watch.kill()


def test_history_has_a_row_for_each_kept_window(daemon):
    wait_until(lambda: len(daemon.call("History", set="quick")["time_ns"]) > 2, "some history")
    rows = list(csv.DictReader(daemon.client("history", "quick", "-e", "cpu-clock", "--csv").stdout.splitlines()))
    assert len(rows) > 2 and all(float(row["per_second"]) > 0 for row in rows)
    assert "cpu-clock(ns/s)" in daemon.client("history", "quick", uid=USER).stdout


def test_check_alerts_on_a_real_number(daemon):
    assert daemon.client("check", "system", "cpu-clock", "-w", "0:").stdout.startswith("PERFCOUNT OK")
    assert daemon.client("check", "system", "cpu-clock", "-c", "0", status=2).stdout.startswith("PERFCOUNT CRITICAL")


def test_list_explain_info_and_status_describe_this_machine(daemon):
    assert "context-switches, cs" in daemon.client("list", "software", uid=USER).stdout
    assert "--all" in daemon.client("list", "nothing-like-this").stderr
    assert "only to trusted callers" in daemon.client("list", "--all", "sched:*", uid=USER).stderr
    assert "type=1 config=0x3" in daemon.client("explain", "cs", "faults:u", uid=USER).stdout
    host = daemon.call("Host")
    assert host["kernel"] in daemon.client("info", uid=USER).stdout
    assert len(daemon.client("info", "--cpus").stdout.splitlines()) == 2 + len(host["cpus"])
    status = daemon.client("status", uid=USER).stdout
    assert "closed to you" in status and "context-switches:u: not supported" in status
    assert len(daemon.client("status", "--limits").stdout.splitlines()) == len(daemon.call("Status")["limits"])


def test_reload_says_what_changed_or_what_was_wrong(daemon):
    daemon.config.write_text(CONFIG + "[Set added]\nEvents=cs\n")
    assert ["opened", "added"] in [line.split() for line in daemon.client("reload").stdout.splitlines()]
    daemon.config.write_text("[Set added]\nEvnets=cs\n")
    assert f"{daemon.config}:2" in daemon.client("reload", status=1).stderr


def test_a_lease_lasts_as_long_as_its_command(daemon):
    assert "held by perfcount" in daemon.client("lease", "--", *daemon.client_command("status")).stdout
    wait_until(lambda: not daemon.call("Status")["leases"], "the end of the lease")
    daemon.client("lease", "sh", "-c", "kill -TERM $$", status=143)
    daemon.client("lease", "no-such-command", status=127)
