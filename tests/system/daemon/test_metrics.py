"""Metrics and metric files, through the real daemon."""

import json
import shutil
import subprocess

import pytest
from harness import capture, outside_data

MINE = {
    "MetricName": "touched",
    "MetricExpr": "page\\-faults",
    "ScaleUnit": "4KiB",
    "MetricGroup": "Paging",
    "MetricThreshold": "touched > 1000",
}
BROKEN = {"MetricName": "broken", "MetricExpr": "cs / (faults"}


def check(programs, folder):
    (folder / "perfcountd.conf").write_text("")
    done = capture([programs / "perfcountd", "--check", "--config", folder / "perfcountd.conf"])
    return done.returncode, done.stdout + done.stderr


def test_a_metric_from_a_file_is_counted_listed_and_shown_by_stat(start, programs):
    daemon = start("[Set s]\nMetrics=paging broken\n", files={"metrics.d/mine.json": json.dumps([MINE, BROKEN])})
    daemon.read("s")
    subprocess.run([programs / "workload", "pages", "5000"], check=True)
    reading = daemon.read("s", last_ms=3_600_000)

    faults = reading["events"]["page-faults"]["delta"]
    touched = reading["metrics"]["touched"]
    assert faults >= 5000
    assert (touched["value"], touched["unit"], touched["over_threshold"]) == (4 * faults, "KiB", True)
    assert reading["metrics"]["broken"]["value"] is None and "position 13" in reading["metrics"]["broken"]["reason"]
    assert [metric["name"] for metric in daemon.call("List", pattern="Paging")["metrics"]] == ["touched"]

    row = json.loads(daemon.client("stat", "-j", "-M", "touched", "--", programs / "workload", "pages", "100").stderr)
    assert float(row["metric-value"]) == 4 * float(row["counter-value"]) >= 400


def test_stat_shows_built_ins_unasked(daemon, programs):
    command = ["stat", "-j", "-e", "task-clock", "--", programs / "workload", "spin", "20", "sleep", "200"]
    row = json.loads(daemon.client(*command).stderr)
    assert row["metric-unit"] == "CPUs utilized" and 0 < float(row["metric-value"]) < 0.9


@pytest.mark.parametrize(
    "content, message",
    [
        (json.dumps([BROKEN]).encode(), "mine.json: metric 'broken': MetricExpr, position 13"),
        (json.dumps([MINE]).encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_check_names_what_is_wrong(programs, scratch, content, message):
    (scratch / "metrics.d").mkdir()
    (scratch / "metrics.d/mine.json").write_bytes(content)
    assert message in check(programs, scratch)[1]


def test_vendors_files_pass_the_check(programs, scratch):
    shutil.copytree(outside_data("metrics"), scratch / "metrics.d")
    status, text = check(programs, scratch)
    assert status == 0 and ".json" not in text
