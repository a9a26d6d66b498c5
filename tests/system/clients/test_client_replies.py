"""What perfcount makes of replies that the real daemon gives only on other machines, or never."""

import csv
import fcntl
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import termios
import time

import pytest
from harness import SOURCE, capture
from scripted import HANG_UP, HOSTILE, HOSTILE_SHOWN, SECOND, event, reading, refusal, sets

COMMANDS = "read get watch history jobs snapshot check stat list explain info status lease reload".split()
IMPATIENT = {**os.environ, "PERFCOUNT_TIMEOUT": "200ms"}

EVENTS = {
    "exact": event(2**63 - 1, delta=50),
    "shared": event(4000, "scaled", delta=1000, raw=2000),
    "holed": event(300, "partial", delta=30, coverage=0.5, reason="the PMU was lent"),
    "energy": event(3 << 31, delta=1 << 32, scale=2**-32, unit="Joules"),
    "level": event(7, gauge=True),
    "absent": event(None, "unsupported", reason="no PMU"),
}
METRICS = {"ipc": {"value": 1.25, "unit": "insn per cycle"}, "void": {"value": None, "reason": "its divisor is 0"}}


def read_mixed(parameters):
    names = ",".join(parameters.get("events", [*EVENTS, *METRICS])).split(",")
    events = {name: EVENTS[name] for name in names if name in EVENTS}
    if "last_ms" not in parameters:
        return sets(s=reading({name: {**figure, "delta": None} for name, figure in events.items()}))
    metrics = {name: METRICS[name] for name in names if name in METRICS}
    return sets(s=reading(events, window_ns=10 * SECOND, metrics=metrics))


@pytest.fixture
def mixed(scripted):
    return scripted(Read=read_mixed)


def rows(text):
    return {line.split()[0]: line.split()[1:] for line in text.splitlines() if line.strip()}


def test_a_table_marks_what_is_not_exact_and_says_why(mixed):
    text = mixed.client("read").stdout
    table = rows(text)
    assert table["exact"] == ["9,223,372,036,854,775,807", "5.00"]
    assert table["shared"] == ["~4,000", "~100", "scaled"]
    assert table["holed"] == [">300", ">3.00", "partial"]
    assert table["energy"] == ["1.50", "0.100", "Joules"]
    assert table["level"] == ["7"]
    assert table["absent"] == ["-", "-", "unsupported"]
    assert table["ipc"][0] == "1.25" and table["void"] == ["-"]
    for remark in ("holed: too low: the PMU was lent", "absent: not supported: no PMU", "void: its divisor is 0"):
        assert remark in text


def test_status_shows_all_that_a_user_is_charged(scripted):
    usage = dict(uid=501, connections=2, measurements=3, descriptors=4, queued_bytes=5 << 10, held_bytes=6 << 20)
    table = rows(scripted(Status={"usage": [usage]}).client("status").stdout)
    assert table["UID"] == ["CONNECTIONS", "MEASUREMENTS", "DESCRIPTORS", "QUEUED", "HELD"]
    assert table["501"] == ["2", "3", "4", "5", "KiB", "6", "MiB"]


def test_status_tells_of_methods_owners_and_cgroups_left_out(scripted):
    own = {"allowed": False, "own_jobs": True, "access": "trusted", "events": ["a"], "interval_ms": 10000}
    full = {"allowed": True, "health": "ok", "method": "bpf", "owner": "tasks", "max_cgroups": 8, "cgroups_left_out": 3}
    text = scripted(Status={"sets": {"jobs": own, "batch": full, "shut": {"allowed": False}}}).client("status").stdout
    assert re.search(r"^jobs +your own jobs +trusted +1 +10s$", text, re.M)
    assert re.search(r"^batch +ok .* tasks +bpf$", text, re.M) and re.search(r"^shut +closed to you$", text, re.M)
    assert "MaxCGroups=8 leaves out 3 of its cgroups, which are counted in 'other'" in text


@pytest.mark.parametrize("command", [["read"], ["watch", "-n", "1"]])
def test_a_table_of_all_sets_does_not_repeat_the_machine_as_jobs(scripted, command):
    both = sets(system=reading({"cs": event(1)}), jobs=reading({"cs": event(1), "again": event(1)}))
    server = scripted(Status={"sets": {"jobs": {"allowed": True, "method": "bpf"}}}, Read=both, Watch=both)
    text = server.client(*command).stdout
    assert "cs" in text and "again" not in text and "system.cs" not in text
    assert ("perfcount jobs" in text) == (command == ["read"])
    for more in (["system", "jobs"], ["--json"], ["--csv"], ["--cgroup", "*"]):
        assert "again" in server.client(*command, *more).stdout
    server.answers["Status"] = {"sets": {"jobs": {"allowed": True}}}
    assert "again" in server.client(*command).stdout


def test_a_table_states_the_window_that_it_really_covers(mixed):
    assert "over the last 10s, the nearest to 5m" in mixed.client("read", "--last", "5m").stdout
    assert "nearest" not in mixed.client("read", "--last", "10").stdout


def test_csv_has_exact_numbers_and_nothing_for_absent_ones(mixed):
    table = {
        row["name"]: row for row in csv.DictReader(mixed.client("read", "--csv", "--last=10s").stdout.splitlines())
    }
    assert table["exact"]["value"] == str(2**63 - 1) and table["exact"]["time"] == "1700000000.250"
    assert [table["energy"][key] for key in ("value", "unit", "delta", "per_second")] == ["1.5", "Joules", "1", "0.1"]
    assert [table["absent"][key] for key in ("state", "value", "per_second")] == ["unsupported", "", ""]
    assert [table["ipc"][key] for key in ("kind", "value")] == ["metric", "1.25"]
    raw = {row["name"]: row for row in csv.DictReader(mixed.client("read", "--csv", "--raw").stdout.splitlines())}
    assert (raw["energy"]["value"], raw["energy"]["unit"], raw["shared"]["raw"]) == (str(3 << 31), "", "2000")


def samples(server, family, *arguments):
    return re.findall(rf"^{family}(.*)", server.client("read", "--prometheus", *arguments).stdout, re.M)


def test_the_counter_of_holes_starts_at_0_and_is_never_that_of_a_window(scripted):
    events = {"a": event(1), "b": event(1, "partial", missing_ns=SECOND), "c": event(None, "failed")}
    server = scripted(Status={}, Read=lambda asked: sets(s=reading(events, window_ns=asked.get("last_ms"))))
    family = "perfcount_event_missing_seconds_total"
    assert samples(server, family) == ['{set="s",event="a"} 0', '{set="s",event="b"} 1']
    assert samples(server, family, "--last", "1m") == []


def test_cgroups_that_are_spelled_alike_are_different_series(scripted):
    events = {"a": event(9, parts={"value": [None, 2, 3, 4]})}
    server = scripted(Status={}, Read=sets(s=reading(events, by="cgroup", parts=["\x1b", r"\x1b", r"\x1b", r"\x2d"])))
    assert samples(server, "perfcount_events_total") == [
        r'{set="s",event="a",cgroup="\\x1b",namesake="2"} 2',
        r'{set="s",event="a",cgroup="\\x1b",namesake="3"} 3',
        r'{set="s",event="a",cgroup="\\x2d"} 4',
    ]


def test_json_is_the_reply_on_one_line(mixed):
    (line,) = mixed.client("read", "--json").stdout.splitlines()
    assert json.loads(line) == read_mixed({})


@pytest.mark.parametrize(
    "arguments, number",
    [
        ("exact", str(2**63 - 1)),
        ("exact --last 10s", "50"),
        ("shared --rate", "100"),
        ("energy", "1.5"),
        ("energy --raw", str(3 << 31)),
        ("energy --rate", "0.1"),
        ("level --last 1m", "7"),
        ("ipc", "1.25"),
        ("holed --min-coverage 50", "300"),
        ("holed --min-coverage 0.4 --rate", "3"),
    ],
)
def test_get_prints_a_bare_number(mixed, arguments, number):
    done = mixed.client("get", "s", *arguments.split())
    assert (done.stdout, done.stderr) == (number + "\n", "")


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ("absent", 5, "no PMU"),
        ("void", 5, "divisor"),
        ("holed --rate", 5, "only 50.0% of the time"),
        ("holed --min-coverage 51%", 5, "the PMU was lent"),
        ("level --rate", 2, "no rate"),
        ("exact,shared", 2, "more than one"),
        ("exact --min-coverage 101", 2, "0% to 100%"),
    ],
)
def test_get_prints_nothing_without_a_true_value(mixed, arguments, status, cause):
    done = mixed.client("get", "s", *arguments.split(), status=status)
    assert done.stdout == "" and cause in done.stderr


def test_get_warns_of_a_window_far_from_the_one_asked_for(mixed):
    done = mixed.client("get", "s", "exact", "--last", "1h")
    assert done.stdout == "50\n" and "covers the last 10s" in done.stderr


@pytest.mark.parametrize(
    "limits, status",
    [("-w 2 -c 3", 0), ("-w 1 -c 3", 1), ("-w 1 -c 1.2", 2), ("-w 1.25", 0), ("-c 1.3:", 2), ("-c ~:1", 2)]
    + [("-w @1:2", 1), ("-w -1:2 -c @2:", 0), ("-w 2:1", 3), ("-w nan", 3), ("-c @", 3), ("--bogus", 3)],
)
def test_check_follows_the_ranges_of_nagios(mixed, limits, status):
    (line,) = mixed.client("check", "s", "ipc", *limits.split(), status=status).stdout.splitlines()
    assert line.startswith(f"PERFCOUNT {['OK', 'WARNING', 'CRITICAL', 'UNKNOWN'][status]} - ")


def test_check_has_performance_data_and_is_unknown_without_a_value(mixed):
    assert mixed.client("check", "s", "shared", "-w", "5000").stdout.endswith(" | 'shared'=4000c;5000;\n")
    assert "no PMU" in mixed.client("check", "s", "absent", "-w", "1", status=3).stdout


def test_sort_takes_any_spelling_and_puts_absent_values_last(scripted):
    figure = event(9, delta=6, parts={"value": [1, None, 8], "delta": [5, None, 1]})
    split = reading({"page-faults": figure}, by="cgroup", parts=["a", "b", "c"], ended=["c"], window_ns=SECOND)
    server = scripted(Read=sets(s=split))
    by_total = server.client("read", "--by", "cgroup", "--sort", "faults").stdout
    assert list(rows(by_total))[2:] == ["c", "a", "b"] and rows(by_total)["c"] == ["(ended)", "8"]
    by_rate = server.client("read", "--by", "cgroup", "--sort", "faults", "--last", "1s").stdout
    assert list(rows(by_rate))[2:] == ["a", "c", "b"]


def test_history_keeps_its_columns_over_a_hole(scripted):
    series = {"delta": [None, 20], "state": ["failed", "scaled"]}
    history = {"time_ns": [1, 2], "realtime_ms": [1000, 2000], "window_ns": [SECOND, 2 * SECOND]}
    server = scripted(History={**history, "events": {"a": series}, "metrics": {"m": {"value": [1.5, None]}}})
    lines = server.client("history", "s", env={**os.environ, "TZ": "UTC"}).stdout.splitlines()
    assert [line.split() for line in lines[:3]] == [
        ["TIME", "WINDOW", "a/s", "m"],
        ["00:00:01", "1s", "-", "1.50"],
        ["00:00:02", "2s", "~10.0", "-"],
    ]


@pytest.fixture
def hostile(scripted):
    figure = event(1, "partial", delta=1, unit=HOSTILE, reason=HOSTILE, parts={"value": [1], "delta": [1]})
    metrics = {HOSTILE + "m": {"value": 1, "unit": HOSTILE}}
    answer = sets(**{HOSTILE: reading({HOSTILE: figure}, by="cgroup", parts=[HOSTILE], window_ns=1, metrics=metrics)})
    entry = {"name": HOSTILE, "kind": "pmu", "description": HOSTILE, "groups": [HOSTILE], "reason": HOSTILE}
    problem = {"event": HOSTILE, "state": "failed", "reason": HOSTILE}
    status = {"allowed": True, "access": HOSTILE, "problems": [problem], "cgroups_left_out": 2, "max_cgroups": 1}
    return scripted(
        Read=answer,
        Watch=[answer],
        History={"time_ns": [1], "window_ns": [1], "events": {HOSTILE: {"delta": [1], "state": ["counted"]}}},
        List={"events": [entry], "metrics": [entry]},
        Explain={"events": [entry], "notes": [HOSTILE]},
        Host={"host": HOSTILE, "pmus": {HOSTILE: {"caps": {HOSTILE: HOSTILE}}}, "core_types": {HOSTILE: "0"}},
        Status={"sets": {HOSTILE: status}, "leases": [{"uid": 0, "holder": HOSTILE}, {"remaining_ms": 1}]},
        Reload={"kept": [HOSTILE], "warnings": [HOSTILE]},
    )


PRINTING = ["read", "read --by cgroup", "read --raw", "watch -n1", "watch -n1 --by cgroup", "history s"]
PRINTING += ["list", "explain e", "info", "status", "reload"]


@pytest.mark.parametrize("command", PRINTING)
def test_hostile_names_stay_text(hostile, command):
    done = hostile.client(*command.split())
    assert HOSTILE_SHOWN in done.stdout
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|\\d\n", done.stdout + done.stderr)
    (line,) = hostile.client(*command.split(), "--json").stdout.splitlines()
    assert line.isprintable() and json.dumps(HOSTILE[:-1])[:-1] in json.dumps(json.loads(line))


@pytest.mark.parametrize("command", ["read", "watch -n1", "history s"])
def test_hostile_names_stay_in_their_csv_field(hostile, command):
    heading, row = csv.reader(hostile.client(*command.split(), "--csv").stdout.splitlines())
    assert len(heading) == len(row) and row[heading.index("name")] == HOSTILE_SHOWN


@pytest.mark.parametrize("command", PRINTING)
def test_replies_of_the_wrong_shape_crash_nothing(scripted, command):
    keys = "events metrics parts cpus pmus nodes caches features usage leases notes time_ns kept".split()
    for junk in (None, 5, [None, 5, {}], {"a": None, "b": [1]}):
        wrong = {key: junk for key in keys}
        methods = "Read Watch History List Explain Host Status Reload".split()
        server = scripted(**{method: {**wrong, "sets": {"s": wrong, "t": junk}} for method in methods})
        assert "runtime error" not in server.client(*command.split()).stderr


@pytest.mark.parametrize(
    "answer, status, words",
    [
        (refusal("NotAllowed", message="not you"), 4, "perfcount: not you\n"),
        (refusal("NoSuchSet", message="a\n^\x1b"), 1, "a\n^\\x1b"),
        (refusal("BadValue", message="no sense"), 2, "no sense"),
        ([refusal("LimitExceeded", message="too many"), HANG_UP], 1, "too many"),
        (refusal("org.varlink.service.InvalidParameter", parameter="by"), 1, "InvalidParameter (by)"),
        (b"HTTP/1.0 400", 1, "does not speak Varlink"),
        ([HANG_UP], 3, "closed the connection"),
    ],
)
def test_failures_have_their_exit_status(scripted, answer, status, words):
    done = scripted(Read=answer).client("read", status=status)
    assert done.stdout == "" and words in done.stderr


@pytest.mark.parametrize(
    "command, status",
    [("read", 3), ("read --max-age 0", 3), ("watch", 3), ("status", 3), ("stat true", 125), ("stat -a true", 125)]
    + [("lease true", 125)],
)
def test_no_command_waits_on_a_silent_daemon(scripted, command, status):
    assert "did not answer within 200ms" in scripted().client(*command.split(), env=IMPATIENT, status=status).stderr


def test_a_missing_daemon_is_named(scripted):
    server = scripted()
    server.socket.unlink()
    assert str(server.socket) in server.client("read", status=3).stderr
    environment = {**os.environ, "PERFCOUNT_SOCKET": str(server.socket)}
    done = capture([server.programs / "perfcount", "status"], env=environment)
    assert done.returncode == 3 and str(server.socket) in done.stderr


def test_watch_waits_past_the_time_out_while_the_daemon_answers_others(scripted):
    def late(_):
        while not server.asked("GetInfo"):
            time.sleep(0.01)
        return read_mixed({"last_ms": 1})

    server = scripted(Watch=late, GetInfo={})
    assert "~100" in server.client("watch", "-n", "1", env={**os.environ, "PERFCOUNT_TIMEOUT": "1s"}).stdout


def test_watch_gives_up_on_a_daemon_that_keeps_dying(scripted):
    assert "went away" in scripted(Watch=[HANG_UP]).client("watch", env=IMPATIENT, status=3).stderr


def test_watch_heads_new_columns_and_explains_a_gap_once(scripted):
    def step(name):
        return sets(s=reading({name: event(1, delta=1), "absent": EVENTS["absent"]}, window_ns=SECOND))

    done = scripted(Watch=[step("a"), step("a"), step("b")]).client("watch", "-n", "3")
    assert [line.split()[1:] for line in done.stdout.splitlines()] == [["a/s"], ["1.00"], ["1.00"], ["b/s"], ["1.00"]]
    assert done.stderr.count("no PMU") == 1


def test_watch_tells_sets_apart_and_leaves_out_what_the_machine_lacks(scripted):
    metrics = {"ipc": {"value": None, "event": "absent"}}
    one = reading({"a": event(1, delta=1), "absent": EVENTS["absent"]}, window_ns=SECOND, metrics=metrics)
    lines = scripted(Watch=sets(x=one, y=one)).client("watch", "-n", "1").stdout.splitlines()
    assert [line.split()[1:] for line in lines] == [["x.a/s", "y.a/s"], ["1.00", "1.00"]]
    assert "no such set" in scripted(Watch=sets()).client("watch", status=4).stderr


def test_prose_is_wrapped_to_the_terminal(scripted):
    words = [f"word{i}" for i in range(30)]
    listed = {"name": "cs", "kind": "software", "description": " ".join(words), "available": True}
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 40, 0, 0))
    scripted(List={"events": [listed]}).client("list", capture_output=False, stdout=terminal)
    os.close(terminal)
    with open(controller, "rb", buffering=0) as screen:
        text = ""
        while words[-1] not in text:
            text += screen.read(4096).decode()
    assert max(map(len, text.splitlines())) <= 40 and text.split()[3:] == words


def test_output_that_cannot_be_written_is_a_failure(mixed):
    with open("/dev/full", "w") as full:
        done = mixed.client("read", capture_output=False, stdout=full, stderr=subprocess.PIPE, status=1)
    assert "No space left" in done.stderr


@pytest.mark.parametrize("command", ["read", "get s exact"])
def test_output_to_a_closed_stream_fails_and_does_not_go_to_the_daemon(mixed, command):
    done = mixed.client(*command.split(), preexec_fn=lambda: os.close(1), status=1)
    assert "Bad file descriptor" in done.stderr


@pytest.mark.parametrize(
    "line, words",
    [
        ("", "Commands:"),
        ("raed", "did you mean 'read'?"),
        ("--sockte x read", "did you mean --socket?"),
        ("read --jsno", "did you mean --json?"),
        ("read --c", "--cgroup --csv"),
        ("read -Z", "unknown option -Z"),
        ("read --by", "needs a value"),
        ("read --json=1", "takes no value"),
        ("read --by sokcet", "did you mean 'socket'?"),
        ("read --json --csv", "together"),
        ("read --sort cs", "needs --by"),
        ("read --last soon", "such as"),
        ("read --last 0", "at least 1ms"),
        ("read --socket x", "before the command"),
        ("watch -n 0", "from 1"),
        ("watch --raw", "needs --json or --csv"),
        ("get system", "needs SET NAME"),
        ("status now", "one argument too many"),
    ],
)
def test_usage_mistakes_are_named_before_any_call(scripted, line, words):
    server = scripted()
    assert words in server.client(*line.split(), status=2).stderr and not server.calls


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_manual_has_every_option(scripted, command):
    server = scripted()
    text = server.client(command, "--help").stdout
    assert text == server.client("help", command).stdout and f"perfcount {command}" in text.partition("Examples:")[2]
    assert f"\n  {command} " in server.client("--help").stdout
    manual = (SOURCE / "man" / ("perfcount-stat.1.scd" if command == "stat" else "perfcount.1.scd")).read_text()
    options = re.findall(r"^ +(?:-., )?(--[a-z-]+)", text, re.M)
    assert options and [option for option in options if f"*{option}*" not in manual and option != "--help"] == []


@pytest.mark.parametrize("name", ["perfcount", "perfcount-top", "perfcount-exporter"])
def test_each_program_speaks_in_its_own_name(programs, name):
    if not (programs / name).exists():
        pytest.skip("built without ncursesw")
    done = capture([programs / name, "--bogus"])
    assert (done.returncode, done.stderr) == (2, f"{name}: unknown option --bogus\nSee '{name} --help'.\n")


def test_version(scripted):
    assert re.fullmatch(r"perfcount \d+\.\d+\.\d+\n", scripted().client("--version").stdout)


def test_top_is_found_beside_the_program_and_then_on_the_path(programs, scratch):
    shutil.copy(programs / "perfcount", scratch)
    (scratch / "bin").mkdir()

    def top():
        command = [scratch / "perfcount", "--socket", scratch / "none", "top", "--any", "thing"]
        return capture(command, env={**os.environ, "PATH": str(scratch / "bin")})

    assert top().returncode == 1
    for folder in (scratch / "bin", scratch):
        (folder / "perfcount-top").write_text('#!/bin/sh\necho "$0 $PERFCOUNT_SOCKET $*"\n')
        (folder / "perfcount-top").chmod(0o755)
        assert top().stdout == f"{folder}/perfcount-top {scratch}/none --any thing\n"


def test_lease_runs_the_command_only_once_it_is_granted(scripted, scratch):
    server = scripted(Lease=refusal("NotAllowed", message="trusted users only"))
    assert "trusted users only" in server.client("lease", "touch", scratch / "ran", status=125).stderr
    assert not (scratch / "ran").exists()


@pytest.mark.parametrize("end", [{"active": False}, HANG_UP])
def test_a_command_outlives_its_lease(scripted, end):
    server = scripted(Lease=[{"active": True}, end])
    command = server.client_command("lease", "--for", "2m", "--", "/bin/sh", "-c", "read x; exit 7")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "the lease is over" in process.stderr.readline()
    assert process.returncode == 7 and server.asked("Lease") == [{"holder": "sh", "for_ms": 120000}]
