"""perfcount list with perf's options and arguments, and the names that newer perfs and libpfm4 have."""

import ctypes
import json
import os
import re
from pathlib import Path

import pytest
from harness import BUILD, USER, capture, need, need_tool

CLOCKS = {"duration_time", "user_time", "system_time"}
VENDOR = {"Unit": "software", "EventType": "Kernel PMU event"}
TABLE = [
    {**VENDOR, "Topic": "virtual memory", "EventName": "my.faults", "ScaleUnit": "4KiB", "Encoding": "software/config=0x2/"}
    | {"BriefDescription": 'Short, "quoted"', "PublicDescription": "At greater length"},
    {**VENDOR, "Topic": "pipeline", "EventName": "my.old", "Deprecated": "1", "Encoding": "software/config=0x3/"},
    {"MetricGroup": "Mine", "MetricName": "my_share", "MetricExpr": "my.faults / 2", "MetricThreshold": "my_share > 1"}
    | {"ScaleUnit": "100%", "BriefDescription": "Half", "PublicDescription": "Half, at length"},
]
# As perf 7 words its clock.
CLOCK = r"(software@cpu\-clock\,name\=cpu\-clock@ if #target_cpu else software@task\-clock\,name\=task\-clock@)"


def with_table(start, scratch, entries, more=""):
    (scratch / "table.json").write_text(json.dumps(entries))
    return start(f"[Daemon]\nDefaultSets=no\nEventTables={scratch}/table.json\n{more}")


@pytest.fixture
def daemon(start, scratch):
    return with_table(start, scratch, TABLE)


def names(daemon, *arguments, **options):
    text = daemon.client("list", "--raw-dump", *arguments, **options).stdout
    assert "\n" not in text
    return set(text.split())


def test_the_installed_perf_agrees_on_names_and_layout(daemon):
    need_tool("perf")
    theirs = capture(["perf", "list", "--raw-dump", "sw"]).stdout.split()
    assert "task-clock" in theirs and {name for name in theirs if "-" in name} | CLOCKS <= names(daemon, "sw", uid=USER)
    lines = [line for line in capture(["perf", "list", "--no-desc", "sw"]).stdout.splitlines() if "[Software event]" in line]
    assert set(lines) <= set(daemon.client("list", "--no-desc", "sw").stdout.splitlines())
    in_sysfs = {name for name in capture(["perf", "list", "--raw-dump", "pmu"]).stdout.split() if name.startswith("msr/")}
    assert in_sysfs == names(daemon, "--all", "--unit", "msr")


def test_several_arguments_list_each_thing_once(daemon):
    reply = json.loads(daemon.client("list", "--all", "--json", "sw", "hw", "*-faults").stdout)
    listed = [event["name"] for event in reply["events"]]
    assert {event["kind"] for event in reply["events"]} <= {"hardware", "software", "tracepoint"}
    assert {"cycles", "page-faults"} <= set(listed) and len(listed) == len(set(listed))
    assert re.findall(r"^\w.*", daemon.client("list", "--all", "sw", "hw").stdout, re.M) == ["Hardware events:", "Software events:"]
    assert "at most 64 patterns" in daemon.client("list", *range(65), status=2).stderr
    assert "2048 bytes in all" in daemon.client("list", *["*" * 250] * 9, status=2).stderr


def test_each_argument_selects_as_in_perf(daemon):
    assert names(daemon, "--all", "hw") >= {"cpu-cycles", "cycles", "branch-instructions", "instructions"}
    assert names(daemon, "--all", "hwcache") == names(daemon, "--all", "cache") and "llc_miss_rate" not in names(daemon, "--all", "cache")
    assert "my.faults" in names(daemon, "--all", "pmu") and names(daemon, "tool") >= CLOCKS
    assert names(daemon, "--all", "virtual mem") == {"my.faults"} and names(daemon, "user_t*") == {"user_time"}
    metrics, groups = names(daemon, "metrics"), names(daemon, "metricgroups")
    assert metrics >= {"cpus_utilized", "my_share"} and groups >= {"Summary", "Mine"} and not metrics & groups
    assert names(daemon, "metric", "metricgroup") == metrics | groups <= names(daemon)
    assert names(daemon, "my_sh") == {"my_share"} and names(daemon, "Min?") == {"Mine", "my_share"}
    assert daemon.client("list", "-d", "metricgroup").stdout.split()[:3] == ["Metric", "Groups:", sorted(groups)[0]]


def test_every_name_that_is_dumped_can_be_counted(daemon):
    daemon.client("stat", "-e", ",".join(names(daemon, "sw", "pmu")), "true")
    daemon.client("stat", "-M", ",".join(names(daemon, "metrics", "metricgroups")), "true")


def test_deprecated_events_are_hidden_unless_asked_for(daemon):
    assert names(daemon, "--all", "my.*") == {"my.faults", "my.old"}
    assert names(daemon, "--all", "--no-deprecated", "my.*") == {"my.faults"}
    assert "--deprecated lists them" in daemon.client("list", "--all", "--no-deprecated", "my.old").stderr


def test_a_deprecated_event_that_counts(scripted):
    server = scripted(List={"events": [{"name": "old", "kind": "vendor", "deprecated": True, "available": True}]})
    shown = {option: "old" in server.client("list", option, "o").stdout for option in ("-d", "--raw-dump", "--deprecated", "--json", "-j")}
    assert shown == {"-d": False, "--raw-dump": False, "--deprecated": True, "--json": True, "-j": True}
    assert "old" not in server.client("list").stdout


def test_a_unit_keeps_what_counts_on_that_pmu(daemon):
    software = names(daemon, "--all", "--unit", "software")
    assert software >= {"page-faults", "my.faults", "cpus_utilized"} and not software & {"cycles", "ipc", "rNNN", *CLOCKS}
    assert names(daemon, "--unit", "tool") == CLOCKS
    assert "on the PMU cpu_lowpower" in daemon.client("list", "--cputype", "lowpower", "sw").stderr


@pytest.mark.parametrize(
    "options, shown",
    [
        (["--no-desc"], []),
        (["--no-desc", "-d"], ['[Short, "quoted"]', "[Half]"]),
        (["-v"], ["[At greater length]", "[Half, at length]"]),
        (["--detail", "--no-desc"], ["software/config=0x2/", "[my.faults / 2]", "[my_share > 1]"]),
        (["-v", "--details", "--no-long-desc", "--no-details", "--no-desc"], []),
    ],
)
def test_the_amount_of_detail(scripted, options, shown):
    event = {"name": "my.faults", "kind": "vendor", "pmu": "software", "topic": "memory", "encoding": "config=0x2"}
    event |= {"description": 'Short, "quoted"', "long_description": "At greater length"}
    metric = {"name": "my_share", "groups": ["Mine"], "expression": "my.faults / 2", "threshold": "my_share > 1"}
    metric |= {"description": "Half", "long_description": "Half, at length"}
    lines = scripted(List={"events": [event], "metrics": [metric]}).client("list", *options, "my").stdout.splitlines()
    assert [line.strip() for line in lines if line.startswith("   ")] == shown
    assert [line for line in lines if line and not line.startswith("   ")] == ["memory:", "  my.faults", "Metrics:", "  my_share"]


def test_perfs_json_gives_back_the_entries_that_perf_wrote(daemon, scratch):
    assert daemon.client("list", "--all", "-j", "-o", scratch / "out", "my.*", "my_*").stdout == ""
    written = json.loads((scratch / "out").read_text())
    assert sorted(map(sorted, map(dict.items, written))) == sorted(map(sorted, map(dict.items, TABLE)))

    entries = json.loads(daemon.client("list", "-j", "--all", "sw", "hw").stdout)
    kinds = {entry["EventName"]: (entry.get("EventAlias"), entry["EventType"]) for entry in entries}
    assert kinds["context-switches"] == ("cs", "Software event") and kinds["cpu-cycles"] == ("cycles", "Hardware event")
    assert kinds["duration_time"] == (None, "Tool event") and json.loads(daemon.client("list", "-j", "no such").stdout) == []
    assert "events" in json.loads(daemon.client("list", "--json", "sw").stdout)


def test_hostile_text_stays_text_and_a_parameter_is_in_the_name(scripted):
    events = [{"name": 'a"\x1b\n', "kind": "vendor", "topic": "\x1b", "description": "\\\x9b\n"}]
    events += [{"name": "box/e/", "kind": "pmu", "pmu": "box", "encoding": "event=1,chip=?"}, {"kind": "pmu"}, {"name": "x"}]
    server = scripted(List={"events": events, "metrics": [{"groups": ["\x1b"]}]})
    for option in ("-j", "--raw-dump", "-d"):
        text = server.client("list", option).stdout
        assert "box/e,chip=?/" in text and not {"\x1b", "\x9b"} & set(text)
    assert events[0]["name"] in [entry.get("EventName") for entry in json.loads(server.client("list", "-j").stdout)]


def test_under_the_name_perf_the_forms_are_perfs(daemon, programs):
    def perf(*arguments):
        return capture(["perf", "list", *arguments], executable=programs / "perfcount", env={"PERFCOUNT_SOCKET": daemon.socket}).stdout

    assert re.search(r"^  page-faults OR faults +\[Software event\]$", perf("sw"), re.M)
    assert json.loads(perf("--json", "task-clock"))[0]["EventName"] == "task-clock"


def test_the_tables_are_never_taken_from_a_link_to_perfcount(programs, scratch):
    for folder in ("link", "real"):
        (scratch / folder).mkdir()
    (scratch / "link/perf").symlink_to(programs / "perfcount")
    (scratch / "real/perf").write_text("""#!/bin/sh\nprintf '[\\n{"EventName": "real"}]\\n'\n""")
    (scratch / "real/perf").chmod(0o755)
    path = f"{scratch}/link:{scratch}/real:{os.environ['PATH']}"
    assert '"real"' in capture(["sh", BUILD / "systemd/perfcount-tables", "list"], env={"PATH": path}).stdout


def test_refusals_name_the_thing_and_lose_nothing(daemon, programs, scratch):
    assert "--debug is not supported" in daemon.client("list", "--debug", status=2).stderr
    assert "list sdt PATH" in daemon.client("list", "sw", "sdt", status=2).stderr
    assert f"cannot write to {scratch}/no/file" in daemon.client("list", "-o", scratch / "no/file", "sw", status=1).stderr
    (scratch / "old").write_text("kept")
    assert capture([programs / "perfcount", "--socket", scratch / "none", "list", "-o", scratch / "old"]).returncode == 3
    assert (scratch / "old").read_text() == "kept"


def stat_rows(daemon, programs, *arguments):
    done = daemon.client("stat", "-j", *arguments, programs / "workload", "pages", 3000, uid=USER)
    return {row["event"]: row for row in map(json.loads, re.findall(r'^\{.*"event".*', done.stderr, re.M))}


@pytest.mark.parametrize("table", [[], [{"MetricName": "page_faults_per_second", "MetricExpr": rf"page\-faults * 1e9 / {CLOCK}"}]])
def test_perf_7s_metrics_work_without_its_tables_and_from_them(start, scratch, programs, table):
    daemon = with_table(start, scratch, TABLE + table)
    rows = stat_rows(daemon, programs, "-M", "page_faults_per_second,insn_per_cycle")
    faults, seconds = float(rows["page-faults"]["counter-value"]), float(rows["cpu-clock"]["counter-value"]) / 1000
    assert faults >= 3000 and rows["page-faults"]["metric-value"] == pytest.approx(faults / seconds, rel=0.01)
    assert daemon.call("Explain", events="page_faults_per_second")["metrics"][0]["source"] == ("tables" if table else "built-in")


def test_explain_takes_metrics_and_events_together(daemon):
    text = daemon.client("explain", "ipc", "cs", uid=USER).stdout
    assert re.findall(r"^\w+$", text, re.M) == ["ipc", "instructions", "cycles", "cs"] and "instructions / cycles" in text
    assert "did you mean 'ghz'" in daemon.client("explain", "ipc", "ghzz", status=1).stderr


def test_libpfms_spellings_count_for_an_ordinary_user(daemon, programs):
    spellings = ["page-faults", "perf::page-faults", "perf::PERF_COUNT_SW_PAGE_FAULTS"]
    rows = stat_rows(daemon, programs, "-e", ",".join(spellings))
    (count,) = {rows[name]["counter-value"] for name in spellings}
    assert float(count) >= 3000
    assert "did you mean 'page-faults'" in daemon.client("explain", "perf::page-fautls", uid=USER, status=1).stderr
    assert "no event named 'skl::NONE'" in daemon.client("explain", "skl::NONE", uid=USER, status=1).stderr


def test_libpfms_spellings_have_the_codes_that_it_gives_them(daemon):
    try:
        library = ctypes.CDLL("libpfm.so.4")
    except OSError:
        need(False, "needs libpfm4")
    assert library.pfm_initialize() == 0

    def encode(name):
        attr = (ctypes.c_uint64 * 32)()
        argument = (ctypes.c_uint64 * 5)(ctypes.addressof(attr))
        return library.pfm_get_os_event_encoding(name.encode(), 9, 1, argument) == 0 and (attr[0] & 0xFFFFFFFF, attr[1])

    constants = re.findall(r"^\tPERF_COUNT_(?:HW|SW)_\w+", Path("/usr/include/linux/perf_event.h").read_text(), re.M)
    masks = ["", ":READ", ":WRITE:ACCESS", ":ACCESS", ":MISS:PREFETCH"]
    codes = {name: code for c in constants for mask in masks if (code := encode(name := f"perf::{c.strip()}{mask}"))}
    assert len(codes) > 40
    events = daemon.call("Explain", events=",".join(codes))["events"]
    assert {e["name"]: (e["attr"]["type"], int(e["attr"]["config"], 16) & 0xFFFFFFFF) for e in events} == codes
