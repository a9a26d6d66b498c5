"""EventTables=: whose files are trusted, what a reload takes, and perf's own tables where they are at hand."""

import csv
import gzip
import json
import os
import tarfile
from collections import defaultdict
from pathlib import Path

import pytest
from harness import USER, capture, need_root, outside_data, wait_until


def listed(**encodings):
    return [{"EventName": name, "EventType": "Kernel PMU event", "Encoding": code} for name, code in encodings.items()]


# The software PMU is on every machine. 2 is page-faults, and 3 context-switches.
TABLE = [
    *listed(my_faults="software/config=2/", my_switches="software/config=3/", my_probe="breakpoint/config1=4096/"),
    {"MetricName": "faults_twice", "MetricGroup": "Mine", "MetricExpr": "2 * my_faults", "BriefDescription": "Twice"},
    {"MetricName": "probed", "MetricGroup": "Mine", "MetricExpr": "my_probe"},
]
SET = "[Set mine]\nMetrics=faults_twice\nEvents=my_switches\n"


@pytest.fixture
def table(scratch):
    path = scratch / "table.json"
    path.write_text(json.dumps(TABLE))
    return path


def config(table, more=""):
    return f"[Daemon]\nEventTables={table}\n{more}"


def test_a_user_counts_the_tables_events_and_metrics_but_gains_no_right(start, table, programs):
    daemon = start(config(table))
    done = daemon.client("stat", "-j", "-e", "faults", "-M", "Mine", programs / "workload", "pages", 3000, uid=USER)
    (row,) = (json.loads(line) for line in done.stderr.splitlines() if '"counter-value"' in line)
    assert 3000 <= float(row["counter-value"]) == row["metric-value"] / 2
    assert "needs my_probe: only trusted callers may set breakpoints" in daemon.client("stat", "-M", "Mine", "true", uid=USER).stderr
    assert "only trusted callers" in daemon.client("stat", "-e", "my_probe", "true", uid=USER, status=125).stderr

    text = daemon.client("explain", "faults_twice", uid=USER).stdout
    assert all(part in " ".join(text.split()) for part in ("metric from tables", "Twice", "name from tables"))
    assert "did you mean 'faults_twice'" in daemon.client("explain", "Mine", "faults_twize", status=1).stderr
    assert "2 * my_faults" in daemon.client("list", "Mine", uid=USER).stdout


@pytest.mark.parametrize("spoil", [lambda path: os.chown(path, USER, 0), lambda path: path.chmod(0o646)])
def test_only_roots_table_is_trusted(start, table, programs, spoil):
    spoil(table)
    daemon = start(config(table))
    assert f"{table}: is not trusted" in daemon.client("stat", "-e", "my_faults", "true", status=125).stderr
    checked = capture([programs / "perfcountd", "--check", "--config", daemon.config])
    assert checked.returncode == 1 and f"{table}: is not trusted" in checked.stderr


def test_a_table_that_is_cut_short_changes_nothing(start, table):
    daemon = start(config(table, SET))
    epoch = daemon.read("mine")["epoch"]
    table.write_text(json.dumps(TABLE)[:150])
    daemon.config.write_text(config(table, SET + "[Set more]\nEvents=cs\n"))
    assert f"{table}:1:151: not valid JSON" in daemon.client("reload", status=1).stderr
    wait_until(lambda: "the event tables stay as they were" in daemon.log.read_text(), "the daemon to look")
    assert "more" not in daemon.call("Status")["sets"] and daemon.read("mine")["epoch"] == epoch
    assert daemon.call("Explain", events="my_faults")["events"][0]["attr"]["config"] == "0x2"

    table.write_text("[]")
    assert "running sets would lose their event tables" in daemon.client("reload", status=1).stderr

    table.write_text(json.dumps(listed(my_faults="software/config=5/") + TABLE[1:]))
    assert daemon.call("Reload")["opened"] == ["mine", "more"]
    assert daemon.call("Explain", events="my_faults")["events"][0]["attr"]["config"] == "0x5"


def test_a_table_that_comes_late_is_picked_up(start, scratch):
    table = scratch / "late.json"
    daemon = start(config(table, SET))
    assert f"{table}: cannot be read" in daemon.read("mine")["events"]["my_switches"]["reason"]
    table.write_text(json.dumps(TABLE))
    daemon.client("stat", "-e", "my_faults", "true")
    wait_until(lambda: daemon.read("mine")["events"]["my_switches"]["state"] == "counted", "the set to change")


def test_sets_that_need_no_table_do_not_read_it(start, table):
    os.utime(table, (0, 0))
    daemon = start(config(table))
    daemon.client("read")
    daemon.client("stat", "true")
    assert table.stat().st_atime == 0
    daemon.client("explain", "my_faults")
    assert table.stat().st_atime > 0 or os.statvfs(table).f_flag & os.ST_NOATIME


def test_without_tables_a_name_says_how_to_get_them(start):
    if Path("/var/cache/perfcount/perf-list.json").exists():
        pytest.skip("this machine has tables")
    daemon = start()
    for arguments in (["-e", "some_vendor.event"], ["-M", "tma_fetch_latency"]):
        assert "install perf 6.2 or later" in daemon.client("stat", *arguments, "true", status=125).stderr


@pytest.fixture(scope="module")
def vendors(tmp_path_factory):
    need_root()
    data, folder = outside_data("vendors"), tmp_path_factory.mktemp("vendors")
    for name in ("pmu-events", "vendor-machines"):
        with tarfile.open(data / f"{name}.tar.gz") as archive:
            archive.extractall(folder)
    for packed in data.glob("perf-list-*.json.gz"):
        (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return data, folder


@pytest.mark.parametrize("source", ["pmu-events", "perf-list-{}.json"])
@pytest.mark.parametrize("machine", ["sapphirerapids", "amdzen4"])
def test_perfs_own_tables_give_perfs_codes(programs, vendors, machine, source):
    data, folder = vendors
    (folder / "conf").write_text(config(folder / source.format(machine)))

    def explain(names):
        command = [programs / "perfcountd", "--root", folder / machine, "--config", folder / "conf", "--explain"]
        return capture([*command, ",".join(names)])

    with (data / f"encodings-{machine}.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    words = ("config", "config1", "config2")
    expected = {row["name"]: {(pmu, *map(row.get, words)) for pmu in row["pmu"].split(",")} for row in rows if not row["note"]}
    found = defaultdict(set)
    for event in json.loads(explain(expected).stdout)["events"]:
        found[event["name"]].add((event["pmu"], *map(event["attr"].get, words)))
    assert found == expected
    for row in [row for row in rows if "too big" in row["note"]][::30]:
        assert "is too large for umask" in explain([row["name"]]).stderr

    entries = json.loads((folder / f"perf-list-{machine}.json").read_text())
    names = {"tables:" + entry["MetricName"] for entry in entries if "MetricName" in entry}
    metrics = json.loads(explain(names).stdout)["metrics"]
    assert len(metrics) == len(names) and all(metric["available"] or metric["reason"] for metric in metrics)
    assert sum(metric["available"] for metric in metrics) >= 0.98 * len(names)
