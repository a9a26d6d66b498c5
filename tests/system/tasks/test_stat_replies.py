"""perfcount stat against a scripted daemon: its requests, its arithmetic, and states that need a busy PMU."""

import csv
import functools
import json
import os
import re

import pytest
from harness import capture, need, need_tool
from scripted import HOSTILE, HOSTILE_SHOWN, SECOND, event, reading

CLOCK = event(2 * SECOND)


def serve_readings(scripted, *readings, notes=(), **opened):
    queue = [{"window_ns": SECOND, **each} for each in readings]
    return scripted(
        Measure={"id": 1, "events": list(readings[0]["events"]), "notes": list(notes), **opened},
        ReadMeasurement=lambda _: {"reading": queue.pop(0), "ended": False, "notes": []},
        CloseMeasurement={},
    )


@pytest.fixture
def measuring(scripted):
    return functools.partial(serve_readings, scripted)


def table(server, *arguments, **options):
    return list(csv.reader(server.client("stat", "-x,", *arguments, "true", **options).stderr.splitlines()))


def test_options_become_parameters(measuring):
    server = measuring(reading({}))
    server.client(
        "stat", "-e", "a,duration_time", "--filter", "f", "-eb", "-dd", "-i", "-M", "x,y", "--all-user", "true"
    )
    assert server.asked("Measure") == [
        {
            "pidfds": 1,
            "on_exec": True,
            "filtered_events": [{"events": "a", "filter": "f"}, {"events": "b"}],
            "metrics": ["x", "y"],
            "detail": 2,
            "inherit": False,
            "all_user": True,
        }
    ]


def test_an_estimate_shows_its_running_share_and_fails_strict(measuring):
    shared = reading({"cycles": event(4000, "scaled", raw=1000, running_ns=SECOND // 4)})
    server = measuring(*[shared] * 4)
    assert table(server) == [["4000", "", "cycles", "250000000", "25.00", "", ""]]
    assert table(server, "--no-scale")[0][0] == "1000"
    assert server.client("stat", "true").stderr.split("\n")[3].split() == ["4000", "cycles", "(25.00%)"]
    assert "--strict" in server.client("stat", "--strict", "true", status=125).stderr


def test_a_hole_is_flagged_in_every_layout(measuring):
    server = measuring(*[reading({"cycles": event(5, "partial", coverage=0.4, reason="lent")})] * 3)
    assert table(server) == [["5", "", "cycles", str(SECOND), "40.00", "", ""], ["# cycles: too low: lent"]]
    assert json.loads(server.client("stat", "-j", "true").stderr.splitlines()[-1]) == {"note": "cycles: too low: lent"}
    assert " cycles: too low: lent\n" in server.client("stat", "true").stderr


def test_routine_remarks_stay_out_of_csv_unless_it_has_a_file_to_itself(measuring, scratch):
    lacking = {name: event(None, "unsupported", reason="no PMU") for name in ("a", "b")}
    server = measuring(*[reading(lacking)] * 3, notes=["a note"], skipped=3)
    assert [row[0] for row in table(server)] == ["<not supported>"] * 2
    for arguments in ([], ["-x,", "-o", scratch / "report"]):
        remarks = server.client("stat", *arguments, "true").stderr
        assert "a, b: not supported: no PMU\n" in remarks and "a note" in remarks and "attach: 3" in remarks
    assert "no PMU" not in (scratch / "report").read_text()


def test_repeats_give_the_mean_and_its_standard_error(measuring):
    server = measuring(*[reading({"a": event(value)}) for value in (90, 100, 110)] * 2)
    assert table(server, "-r", "3")[0][:4] == ["100", "", "a", "5.77%"]
    report = server.client("stat", "-r", "3", "true").stderr
    assert "(3 runs)" in report and "( +-  5.77% )" in report and len(server.asked("CloseMeasurement")) == 6


def test_metrics_go_beside_their_event_and_rates_beside_the_rest(measuring):
    metrics = {
        "ipc": {"value": 1.5, "unit": "insn per cycle", "event": "instructions"},
        "mine": {"value": 25, "unit": "%", "event": "instructions", "asked": True},
        "void": {"value": None, "reason": "its divisor is 0", "asked": True},
    }
    events = {"task-clock": CLOCK, "cs": event(5000), "cs#2": event(2), "instructions": event(3)}
    server = measuring(*[reading(events, metrics=metrics)] * 3)
    assert [(row[0], row[2], *row[5:]) for row in table(server)] == [
        ("2000.00", "task-clock", "", ""),
        ("5000", "cs", "2.500", "K/sec"),
        ("2", "cs", "1.000", "/sec"),
        ("3", "instructions", "1.500", "insn per cycle"),
        ("", "", "25.000", "% mine"),
    ]
    last = server.client("stat", "-j", "true").stderr.splitlines()[-1]
    assert json.loads(last) == {"metric-value": 25, "metric-unit": "% mine"}
    report = server.client("stat", "-B", "true").stderr
    assert " 2,000.00 msec" in report and "#   25.00% mine" in report and "void: its divisor is 0" in report


def test_only_the_layout_for_people_groups_digits_and_only_where_the_locale_does(measuring, scratch):
    need_tool("localedef")
    source = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    capture(["localedef", "-c", scratch / "xx"], input=source)
    need((scratch / "xx/LC_NUMERIC").exists(), "needs to compile a locale")
    server = measuring(*[reading({"task-clock": CLOCK})] * 7)

    def shown(*options, **variables):
        environment = {**os.environ, "LOCPATH": str(scratch), "LC_ALL": "", "LC_NUMERIC": "", **variables}
        # glibc's newlocale() leaks its copy of LOCPATH.
        environment["ASAN_OPTIONS"] = "detect_leaks=0"
        return re.search(r"[\d.,]+(?=.msec)", server.client("stat", *options, "true", env=environment).stderr)[0]

    assert shown(LANG="xx") == shown(LC_NUMERIC="xx", LANG="C.UTF-8") == shown("-B", LANG="xx") == "2.000,00"
    assert shown("--no-big-num", LANG="xx") == "2000,00"
    assert shown(LC_ALL="C.UTF-8", LANG="xx") == shown(LANG="unknown") == shown("-x;", LANG="xx") == "2000.00"


def test_cgroups_pair_with_events_as_in_perf(measuring):
    events = {"a": event(3, parts={"value": [1, 2]}), "b": event(7, parts={"value": [3, 4]})}
    server = measuring(*[reading(events, by="cgroup", parts=["x", "y"])] * 2)
    assert [row[:4] for row in table(server, "-e", "a,b", "-G", "/x,y")] == [["1", "", "a", "/x"], ["4", "", "b", "y"]]
    assert [row[0] for row in table(server, "-e", "a,b", "--for-each-cgroup", "x,y")] == ["1", "3", "2", "4"]


def test_a_space_belongs_to_a_cgroups_name(measuring):
    server = measuring(reading({"a": event(1, parts={"value": [1]})}, by="cgroup", parts=["x y"]))
    assert table(server, "-e", "a", "-G", "/x y")[0][3] == "/x y" and server.asked("Measure")[0]["cgroups"] == ["/x y"]


def test_an_uncore_event_has_no_line_where_it_is_not_open(measuring):
    events = {"imc": event(5, parts={"value": [5, None], "state": ["counted", None]})}
    assert [row[:2] for row in table(measuring(reading(events, by="cpu", parts=["0", "1"])), "-aA")] == [["CPU0", "5"]]


def test_hostile_names_stay_text(measuring):
    events = {HOSTILE: event(1, "partial", unit=HOSTILE, reason=HOSTILE, parts={"value": [1]})}
    server = measuring(*[reading(events, by="thread", parts=[HOSTILE])] * 3)
    threads = ["--per-thread", "-p", os.getpid()]
    row, _ = table(server, *threads)
    assert row[:4] == [HOSTILE_SHOWN, "1", HOSTILE_SHOWN, HOSTILE_SHOWN] and len(row) == 8
    line, note = map(json.loads, server.client("stat", "-j", *threads, "true").stderr.splitlines())
    assert line["event"] == line["thread"] == HOSTILE[:-1] + "\\xff" and list(note) == ["note"]
    report = server.client("stat", *threads, "true").stderr
    assert report.count(HOSTILE_SHOWN) == 5 and report.replace("\n", "").isprintable()
    assert HOSTILE_SHOWN in server.client("stat", "-n", "true", HOSTILE).stderr


@pytest.mark.parametrize(
    "line, words",
    [
        ("--smi-cost", "--smi-cost is not supported: it would set"),
        ("-b 7", "-b (--bpf-prog) is not supported"),
        ("--iostat=list", "--iostat is not supported"),
        ("--tpebs-mode=max", "--tpebs-mode is not supported"),
        ("--percore", "--percore-show-thread is not supported"),
        ("record", "stat record is not supported"),
        ("-e cs report", "stat report is not supported"),
        ("--per", "could be any of"),
        ("--no-append=1", "--no-append takes no value"),
        ("--no-such", "unknown option --no-such"),
        ("--table", "needs -r"),
        ("-r 2 --table -x,", "together"),
        ("--interval-clear", "needs -I"),
        ("-I 10 --interval-clear --log-fd 1", "together"),
        ("-a --per-cache=3", "from L1 to L4"),
        ("--td-level 7", "from 0 to 6"),
        ("--for-each-cgroup (", "not a regular expression"),
        ("--for-each-cgroup ^no-such-cgroup$", "no cgroup matches"),
        ("--evnet cs", "did you mean --event?"),
        ("--filter x", "must follow an -e"),
        ("-x, -j", "together"),
        ('-x"', "separator"),
        ("-A", "add -a or -C"),
        ("-C 0 --per-thread", "use -p"),
        ("--per-thread", "use -p"),
        ("-D -1", "needs --control"),
        ("--interval-count 2", "needs -I"),
        ("-p x", "not a process id"),
        ("-p 2147483647", "no process 2147483647"),
        ("-t 2147483647", "no thread 2147483647"),
        ("-u no-such-user", "no user"),
        ("--unit ,", "empty"),
        ("-G a,,b", "empty place"),
        ("-G ,a", "empty place"),
        ("-G a, -G b", "empty place"),
        ("--control pipe", "fd:N"),
        ("--control fd:99", "open descriptor"),
        ("--control fifo:/dev/null", "not a FIFO"),
        ("--log-fd 99", "open descriptor"),
        ("--control fd:0,3", "'3' is not the number of an open descriptor"),
        ("--control fd:0 --log-fd 3", "'3' is not the number of an open descriptor"),
        ("-o /dev/null/x", "cannot write"),
    ],
)
def test_mistakes_give_125_and_run_nothing(scripted, line, words):
    server = scripted()
    done = server.client("stat", *line.split(), "echo", "ran", status=125)
    assert words in done.stderr and done.stdout == "" and not server.calls


def test_clocks_need_no_daemon(scripted):
    server = scripted()
    os.unlink(server.socket)
    rows = table(server, "-e", "user_time,duration_time")
    assert [row[1:3] for row in rows] == [["ns", "user_time"], ["ns", "duration_time"]] and int(rows[1][0]) > 0
    assert "seconds time elapsed" in server.client("stat", "-n", "true").stderr


def test_closed_streams_stay_closed_for_the_command_and_out_of_the_report(scripted, scratch):
    def close():
        os.close(0)
        os.close(2)

    path, probe = scratch / "report", "test ! -e /proc/self/fd/0 -a ! -e /proc/self/fd/2"
    scripted().client("stat", "-n", "-o", path, *probe.split(), preexec_fn=close)
    assert "seconds time elapsed" in path.read_text()
    scripted().client("stat", "-n", "-o", path, "/no-such-command", preexec_fn=lambda: os.close(2), status=127)
    assert "cannot run" not in path.read_text()


def test_a_lost_report_is_a_failure_unless_a_command_has_a_status_to_give(scripted):
    with open("/dev/full", "w") as full:
        scripted().client("stat", "-n", "--timeout", 1, capture_output=False, stderr=full, status=125)
        scripted().client("stat", "-n", "sh", "-c", "exit 7", capture_output=False, stderr=full, status=7)
