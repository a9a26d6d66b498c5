"""perfcount stat where scripts written for perf stat lean on it. The installed perf is the referee where it can be."""

import functools
import json
import os
import re
import shlex
import signal

import pytest
from harness import TIMEOUT, USER, capture, need, need_tool
from jobs import needs_bpf
from scripted import SECOND, event, reading
from test_stat import GETPPID, attached, count, go_on, report, rows, running
from test_stat_replies import serve_readings, table


@pytest.fixture
def workload(programs):
    return programs / "workload"


@pytest.fixture
def measuring(scripted):
    return functools.partial(serve_readings, scripted)


def perf(*arguments, **options):
    need_tool("perf")
    done = capture(["perf", "stat", *map(str, arguments)], **options)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture
def linked(daemon, scratch):
    """Runs the client through a link named perf."""
    (scratch / "perf").symlink_to(daemon.programs / "perfcount")
    environment = {**os.environ, "PERFCOUNT_SOCKET": str(daemon.socket), "LC_ALL": "C"}
    return lambda *arguments: capture([scratch / "perf", *map(str, arguments)], env=environment)


@pytest.fixture
def jobs(daemon, cgroups, programs):
    """The cgroups A and B, and a command that calls getppid 30 times in A, 500 times in B and 7000 times in neither."""
    need(daemon.call("Host")["features"]["cgroup_events"], "needs cgroup events")
    script = ""
    for name, calls in (("A", 30), ("B", 500)):
        (cgroups / name).mkdir()
        script += f"(echo 0 > {cgroups}/{name}/cgroup.procs; exec {programs}/workload getppid {calls}); "
    return f"{cgroups.name}/A", f"{cgroups.name}/B", ["sh", "-c", f"{script}{programs}/workload getppid 7000"]


@pytest.mark.parametrize(
    "line",
    [
        "-e cpu-clock -G A -a -e cpu-clock",
        "-a -e cs,faults -G B,A",
        "-a -e cs,faults -G A,",
        "-a -e cs,faults -G ,A",
        "-a -e cs,faults,migrations -G A,B",
        "-a -e cs -G A -e faults,cs -G B",
        "-a -e cs,faults -G A -e cs",
        "-a -e cs,duration_time,cs -G A,B,B",
        "-a -e cs,faults --for-each-cgroup B,A",
        "-a -e cs,faults --for-each-cgroup A,",
        "-a -A -e cs,faults -G A",
        "-a --per-socket -e cs,faults --for-each-cgroup B,A",
    ],
)
def test_events_get_their_cgroups_and_their_order_as_in_perf(daemon, jobs, line):
    def names(text):
        """All but the numbers and the metric. Some perfs add the PMU to a name."""
        return [[field.split(" [")[0] for field in row[:-4] if not re.fullmatch(r"[\d.]+|<.*>", field)] for row in rows(text)]

    arguments = ["-x,", *re.sub(r"(?<![-\w])[AB]\b", lambda name: jobs["AB".index(name[0])], line).split(), "true"]
    assert names(daemon.client("stat", *arguments).stderr) == names(perf(*arguments)) != []


def test_each_place_has_its_own_count(daemon, jobs):
    a, b, command = jobs

    def counts(*arguments):
        return [(row[-5], int(row[-8])) for row in rows(daemon.client("stat", "-x,", *arguments, *command).stderr)]

    first, second, (place, machine) = counts("-e", f"{GETPPID},{GETPPID}", "-G", f"{b},{a}", "-a", "-e", GETPPID)
    assert (first, second, place) == ((b, 500), (a, 30), "") and machine >= 7530
    split = counts("-a", "-A", "-e", GETPPID, "--for-each-cgroup", os.path.dirname(a) + "/.*")
    assert len(split) == 2 * os.cpu_count()
    assert [sum(value for place, value in split if place == name) for name in (a, b)] == [30, 500]


@pytest.mark.parametrize("method", ["kernel", pytest.param("bpf", marks=needs_bpf)])
def test_an_ordinary_user_splits_a_cgroup_by_cpu_where_its_set_can(start, cgroups, workload, method):
    job = cgroups / "job"
    job.mkdir()
    daemon = start(f"[Set s]\nEvents={GETPPID}\nCGroups={cgroups.name}/*\nAccess=everyone\nMethod={method}\n")
    options = ["-a", "-A", "-e", GETPPID, "-G", f"{cgroups.name}/job"]
    if method == "bpf":
        assert "no set" in daemon.client("stat", *options, "true", uid=USER, status=125).stderr
        return
    with attached(daemon, *options, uid=USER) as stat:
        capture(["sh", "-c", f"(echo 0 > {job}/cgroup.procs; exec {workload} getppid 88)"])
        stat.terminate()
        lines = report(stat)
    assert len(lines) == os.cpu_count() and sum(int(row[1]) for row in lines) == 88


def test_a_line_that_perf_refuses_shows_every_event_for_every_cgroup(daemon, jobs):
    a, b, _ = jobs
    everywhere = [[name, place] for place in (b, a) for name in ("cs", "faults", "migrations")]
    for line in (f"-G {b},{a} -a -e cs,faults,migrations", f"-e cs,faults -G {b},{a} -e migrations"):
        assert [row[2:4] for row in rows(daemon.client("stat", "-x,", *line.split(), "true").stderr)] == everywhere


def test_a_glob_takes_one_place_and_a_clock_keeps_its_own(daemon, jobs):
    a, b, _ = jobs
    events = "syscalls:sys_enter_get[pt]id,tool/duration_time/,cs"
    text = daemon.client("stat", "-x,", "-a", "-e", events, "-G", f"{a},,{b}", "true").stderr
    shown = [(row[2].rpartition("enter_")[2], row[3]) for row in rows(text)]
    assert shown == [("getpid", a), ("gettid", a), ("tool/duration_time/", ""), ("cs", b)]


def test_a_name_with_the_signs_of_a_pattern_is_still_a_name(daemon, cgroups):
    (cgroups / "c++").mkdir()
    (cgroups / "cc").mkdir()
    text = daemon.client("stat", "-x,", "-e", "cs", "--for-each-cgroup", f"{cgroups.name}/c++", "true").stderr
    assert [row[3] for row in rows(text)] == [f"{cgroups.name}/c++"]


def test_json_in_a_file_is_json_alone(daemon, scratch):
    daemon.client("stat", "-j", "-o", scratch / "report", "-e", "cs,faults", "true")
    assert [json.loads(line)["event"] for line in (scratch / "report").read_text().splitlines()] == ["cs", "faults"]


@pytest.mark.parametrize(
    "point, separator, grouping, expected",
    [(",", ".", "3;3", "1.234.527"), (".", ",", "3;2", "12,34,527"), (",", "", "-1", "1234527")],
)
def test_numbers_for_people_are_the_locales(measuring, scratch, point, separator, grouping, expected):
    need_tool("localedef")
    source = f'LC_NUMERIC\ndecimal_point "{point}"\nthousands_sep "{separator}"\ngrouping {grouping}\nEND LC_NUMERIC\n'
    capture(["localedef", "-c", scratch / "xx"], input=source)
    need((scratch / "xx/LC_NUMERIC").exists(), "needs to compile a locale")
    # glibc's newlocale() leaks its copy of LOCPATH.
    environment = {"LOCPATH": str(scratch), "LC_NUMERIC": "xx", "ASAN_OPTIONS": "detect_leaks=0"}
    server = measuring(*[reading({"task-clock": event(2 * SECOND), "faults": event(1234527)})] * 2)
    text = server.client("stat", "true", env=environment).stderr
    assert f" {expected} " in text and f" 617{point}264 K/sec" in text and f"0{point}0" in text.split("faults")[1]
    assert '"metric-value" : 617.26' in server.client("stat", "-j", "true", env=environment).stderr

    elapsed = re.compile(r"(\S+) +ns +duration_time.*\d(\D)\d+ seconds time", re.S)
    line = ["-e", "duration_time", "sleep", "0.1"]
    ours, theirs = server.client("stat", *line, env=environment).stderr, perf(*line, env=environment)
    ours, theirs = (re.sub(r"\d", "0", " ".join(elapsed.search(text).groups()))[-11:] for text in (ours, theirs))
    assert ours == theirs


def test_pre_and_post_go_round_each_run_and_are_not_counted(daemon, workload):
    hooks = ["--pre", f"echo a; {workload} getppid 9", "--post", f"echo c; {workload} getppid 9"]
    done = daemon.client("stat", "-x,", "-r", 2, *hooks, "-e", GETPPID, workload, "getppid", 5, "address", 0)
    assert re.sub(r"0x\w+", "b", done.stdout).split() == list("abcabc") and rows(done.stderr)[0][0] == "5"
    assert daemon.client("stat", "--post", "echo c", "false", status=1).stdout == ""

    done = daemon.client("stat", "--pre", "exit 3", "echo", "ran", status=125)
    assert done.stdout == "" and "--pre failed with status 3" in done.stderr
    done = daemon.client("stat", "-r", 5, "--post", "false", "echo", "ran", status=125)
    assert done.stdout == "ran\n" and "time elapsed" in done.stderr and "--post failed" in done.stderr


def test_a_signal_reaches_the_command_of_pre_and_nothing_is_run(daemon, workload):
    with running(daemon.client_command("stat", "--pre", f"exec {workload} wait 0", "echo", "ran")) as stat:
        stat.terminate()
        assert stat.wait(TIMEOUT) == 128 + signal.SIGTERM and stat.stdout.read() == ""


def test_the_table_has_each_run_and_its_distance_from_the_mean(daemon):
    line = ["-n", "-r", 3, "--table", "sleep", "0.01"]
    shape = r"# Table of individual measurements:\n((?: +[\d.]+ \([-+][\d.]+\) #+\n){3})\n +# Final result:\n +([\d.]+) \+-"
    assert re.search(shape, perf(*line, env={"LC_ALL": "C"}))
    runs, mean = re.search(shape, daemon.client("stat", *line, env={}).stderr).groups()
    times = [(float(time), float(distance)) for time, distance in re.findall(r"(\S+) \((\S+)\)", runs)]
    step = 2 * 10 ** -len(mean.partition(".")[2])
    assert sum(time for time, _ in times) / 3 == pytest.approx(float(mean), abs=step)
    assert all(time >= 0.01 and time - distance == pytest.approx(float(mean), abs=step) for time, distance in times)


def test_the_summary_is_the_sum_of_the_intervals(daemon, workload):
    steps = [workload, "getppid", 100, "sleep", 60, "getppid", 20]

    def lines(*more):
        return rows(daemon.client("stat", "-x,", "-I", 40, "--summary", "-e", GETPPID, *more).stderr)

    *intervals, summary = lines(*steps)
    assert summary[:2] == ["summary", "120"] and sum(int(row[1]) for row in intervals) == 120
    assert lines("--no-csv-summary", *steps)[-1][:3] == ["120", "", GETPPID]
    *intervals, summary = lines("-r", 2, *steps)
    assert summary[:2] == ["summary", "120"] and sum(int(row[1]) for row in intervals) == 240

    line = ["-x,", "-I", 20, "--interval-count", 2, "--summary", "-e", "cs"]
    first, second, summary = rows(daemon.client("stat", *line).stderr)
    theirs = rows(perf(*line))[-1]
    assert int(first[1]) + int(second[1]) == int(summary[1])
    assert (summary[0], len(summary)) == (theirs[0].strip(), len(theirs))


def test_each_interval_can_have_a_clear_screen(daemon):
    text = daemon.client("stat", "-I", 10, "--interval-count", 2, "--interval-clear", "-e", "cs").stderr
    assert text.count("\x1b[H\x1b[2J#           time") == 2


def test_quiet_writes_nothing_and_keeps_the_status(daemon, scratch):
    done = daemon.client("stat", "--quiet", "-v", "-o", scratch / "report", "sh", "-c", "echo ran; exit 3", status=3)
    assert (done.stdout, done.stderr) == ("ran\n", "") and not (scratch / "report").exists()
    assert daemon.client("stat", "--quiet", "--strict", "-e", "cs:u", "true", status=125).stderr == ""


def test_metric_only_has_a_column_for_each_metric(measuring):
    metrics = {
        "ipc": {"value": 1.5, "unit": "insn per cycle", "event": "a", "parts": {"value": [-1, None]}},
        "m,1": {"value": 25, "unit": "%", "asked": True, "parts": {"value": [20, 30]}},
        "lacking": {"value": None, "unit": "GHz", "event": "b"},
    }
    events = {"a": event(3, parts={"value": [1, 2]}), "b": event(None, "unsupported")}
    server = measuring(*[reading(events, by="cpu", parts=["0", "1"], metrics=metrics)] * 6)
    heading = ["cpu", "insn per cycle", "% m,1", ""]
    assert table(server, "--metric-only", "-aA") == [heading, ["CPU0", "-1.000", "20.000", ""], ["CPU1", "", "30.000", ""]]
    assert table(server, "--metric-only", "-aA", "-M", "m")[0] == ["cpu", "% m,1", ""]
    last = server.client("stat", "--metric-only", "-j", "-aA", "true").stderr.splitlines()[-1]
    assert json.loads(last) == {"cpu": "1", "insn per cycle": "none", "% m,1": "30.000"}
    lines = server.client("stat", "--metric-only", "-aA", "true").stderr.splitlines()[3:6]
    assert lines[2].split() == ["CPU1", "-", "30.000"] and len(set(map(len, lines))) == 1
    over_time = rows(server.client("stat", "--metric-only", "-x,", "-aA", "-I", 1, "--interval-count", 2).stderr)
    assert over_time[0] == ["time", *heading] and [row[1] for row in over_time[1:]] == ["CPU0", "CPU1"] * 2


def test_no_merge_gives_each_pmu_its_line(scripted):
    def of(value):
        return reading({"cycles": event(value), "cs": event(9)}, window_ns=SECOND)

    slices = [{"pmu": pmu, "events": ["cycles"], "reading": of(value)} for pmu, value in (("big", 5), ("little", 2))]
    server = scripted(Measure={"id": 1, "events": ["cycles", "cs"]}, ReadMeasurement={"reading": of(7), "slices": slices})
    assert [row[0:3:2] for row in table(server, "--no-merge")] == [["5", "cycles [big]"], ["2", "cycles [little]"], ["9", "cs"]]
    assert server.asked("ReadMeasurement")[0]["each_pmu"]


@pytest.mark.parametrize(
    "split, name", [("--per-cache", r"L\d-ID-?\d+"), ("--per-cache=l1", r"L1-ID-?\d+"), ("--per-cluster", r"CLS-?\d+")]
)
@pytest.mark.parametrize("uid", [0, USER])
def test_caches_and_clusters_hold_every_cpu_once(daemon, split, name, uid):
    lines = rows(daemon.client("stat", "-x,", "-a", split, "-e", "cs", "true", uid=uid).stderr)
    assert all(re.fullmatch(rf"S-?\d+-D\d+-{name}", row[0]) for row in lines)
    assert sum(int(row[1]) for row in lines) == os.cpu_count()


@pytest.mark.parametrize(
    "line, parameters",
    [
        ("--td-level 2 --topdown", {"metrics": ["TopdownL2"]}),
        ("--td-level 0 --topdown", {"topdown": True}),
        ("-T", {"metrics": ["transaction"]}),
        ("--cputype atom -M m", {"metrics": ["m"], "only_pmu": "atom"}),
        ("--pmu-filter imc_0 -n -d", {"detail": 1, "only_pmu": "imc_0"}),
        ("-M m --metric-no-group", {"metrics": ["m"], "metric_no_group": True}),
        ("-M m --metric-no-m --metric-no-t", {"metrics": ["m"], "metric_no_merge": True, "metric_no_threshold": True}),
        ("--pfm-events a -n", {"filtered_events": [{"events": "a"}]}),
        ("-e a --filter x --filter y", {"filtered_events": [{"events": "a", "filter": "(x) && (y)"}]}),
        ("-i --inherit -a --no-all-c -dd --no-det -d", {"defaults": True, "detail": 1}),
        ("--inherit --no-i --no-no-inherit -i", {"defaults": True, "inherit": False}),
        ("-A --aggr --no-scale --scale --hybrid-merge --no-affinity --re=1 --re 1", {"defaults": True}),
    ],
)
def test_options_abbreviations_and_negations_become_parameters(measuring, line, parameters):
    server = measuring(reading({"a": event(1)}))
    server.client("stat", *line.split(), "true")
    assert server.asked("Measure") == [{"pidfds": 1, "on_exec": True, **parameters}]


def test_a_level_of_top_down_hides_the_others(measuring):
    metrics = {"topdown_retiring": {"value": 1, "unit": "% one", "asked": True}, "topdown_two": {"value": 2}}
    server = measuring(reading({"slots": event(1)}, metrics=metrics))
    assert [row[-1] for row in table(server, "--topdown", "--td-level", 1)] == ["% one (topdown_retiring)"]


@pytest.mark.parametrize(
    "line", ["-a --per-socket --per-core", "-a --no-all-cpus", "-C 1 -C 0 -A", "--rep 2 --no-big"]
)
def test_the_last_or_the_finest_counts_as_in_perf(daemon, line):
    arguments = ["-x,", "-e", "cs", *line.split(), "true"]
    ours, theirs = (
        [(row[0].isdigit() or row[0], len(row)) for row in rows(text)]
        for text in (daemon.client("stat", *arguments).stderr, perf(*arguments))
    )
    assert ours == theirs


def test_a_kind_of_core_must_exist_and_cpu_does_wherever_cores_are_alike(daemon):
    assert "'123'" in daemon.client("stat", "--cputype=123", "true", status=125).stderr
    if not daemon.call("Host")["core_types"] and os.uname().machine == "x86_64":
        text = daemon.client("stat", "-x,", "--cputype=cpu", "-e", "instructions,cpu/instructions/", "true").stderr
        assert [row[2] for row in rows(text)] == ["instructions", "cpu/instructions/"]


def test_two_filters_must_both_hold(daemon, workload):
    number = {"x86_64": 110, "aarch64": 173}.get(os.uname().machine)
    need(number, "needs the number of getppid")
    filters = ["--filter", f"id >= {number} || id == 0", "--filter", f"id <= {number} && id > 0"]
    assert count(daemon, "raw_syscalls:sys_enter", *filters, workload, "getppid", 321) == 321


def test_root_gets_a_line_for_each_thread_of_the_machine_that_counted(daemon, workload):
    with running([workload, "wait", 0, "getppid", 44], USER) as busy, running([workload, "wait", 0]) as idle:
        with attached(daemon, "-a", "--per-thread", "-e", GETPPID) as stat:
            go_on(busy)
            busy.wait(TIMEOUT)
            stat.terminate()
            counts = {row[0]: row[1] for row in rows(stat.communicate(timeout=TIMEOUT)[1])}
    assert counts[f"workload-{busy.pid}"] == "44" and f"workload-{idle.pid}" not in counts
    assert "only root" in daemon.client("stat", "-a", "--per-thread", "true", uid=USER, status=125).stderr


def test_tasks_are_chosen_and_ordered_as_in_perf(daemon, workload, linked):
    def tasks(text):
        return re.findall(r"^workload-(\d+),", text, re.M)

    with running([workload, "wait", 0]) as one, running([workload, "wait", 0]) as other:
        low, high = sorted((one.pid, other.pid))
        options = ["-x,", "-e", "task-clock", "--per-thread"]
        beside = [*options, "-t", high, "-p", low, "true"]
        text = daemon.client("stat", *beside).stderr
        assert tasks(text) == tasks(perf(*beside)) == [str(low)] and "-t is ignored" in text
        assert "-t is ignored" in daemon.client("stat", "--warmup", 1, *beside).stderr
        repeated = [*options, "-p", high, "-p", low, "true"]
        assert tasks(daemon.client("stat", *repeated).stderr) == [str(low), str(high)]
        assert tasks(linked("stat", *repeated).stderr) == tasks(perf(*repeated)) == [str(low)]


def test_an_ordinary_user_gets_the_machines_task_clock(daemon):
    text = daemon.client("stat", "-x,", "-a", "-e", "task-clock,duration_time", "true", uid=USER).stderr
    clock, duration = rows(text)
    assert clock[2] == "task-clock" and float(clock[0]) * 1e6 == pytest.approx(int(duration[0]) * os.cpu_count(), rel=0.5)


def tell(stat, line):
    stat.stdin.write(line + "\n")
    stat.stdin.flush()
    assert stat.stdout.read(5) == "ack\n\0"


def test_control_switches_single_events_and_stop_ends_the_counting(daemon, workload):
    phases = [word for calls in (1, 20, 300, 4000, 50000) for word in ("wait", 0, "getppid", calls)]
    names = [GETPPID, GETPPID.replace("enter", "exit")]
    lines = [f"enable {names[0]}", "enable", f"disable {names[0]}", f"disable {names[1]}", f"enable  {names[0]}\r"]
    with running([workload, *phases, "wait", 0]) as target:
        with attached(daemon, "-D", -1, "-e", ",".join(names), "-p", target.pid) as stat:
            for line in lines:
                tell(stat, line)
                go_on(target)
                assert target.stdout.readline() == "ready\n"
            tell(stat, "stop")
            assert [row[0] for row in report(stat)] == ["50021", "320"]


def test_after_stop_the_report_is_there_and_the_command_runs_on(daemon, workload, scratch):
    for name in ("control", "ack"):
        os.mkfifo(scratch / name)
    ask = "echo stop > control; head -c 5 ack > /dev/null"
    script = f"{workload} getppid 600; {ask}; cat report; {workload} getppid 7000; exit 3"
    options = ["-x,", "-r", 9, "-e", GETPPID, "-o", "report", "--control", "fifo:control,ack"]
    done = daemon.client("stat", *options, "sh", "-c", script, cwd=scratch, status=3)
    # A shell asks for its parent too.
    assert 600 <= int(rows(done.stdout)[0][0]) < 610 and done.stdout == (scratch / "report").read_text()


def test_stop_in_a_warm_up_reports_no_count(daemon, scratch):
    for name in ("control", "ack"):
        os.mkfifo(scratch / name)
    options = ["-x,", "--warmup", 1, "-e", "faults", "--control", "fifo:control,ack"]
    script = "echo stop > control; head -c 5 ack > /dev/null"
    text = daemon.client("stat", *options, "sh", "-c", script, cwd=scratch, status=125).stderr
    assert text == "# stopped in the warm-up, with nothing counted\n"


def test_csv_pads_the_time_except_under_the_name_perf(daemon, linked):
    line = ["stat", "-x,", "-I", 1, "--interval-count", 1, "-e", "cs"]
    assert re.match(r"(?=.{16},) +\d+\.\d{9},", daemon.client(*line).stderr)
    assert re.match(r"\d+\.\d{9},", linked(*line).stderr)


def test_evlist_and_mistakes_are_answered_as_in_perf(daemon, scratch):
    for name in ("control", "ack"):
        os.mkfifo(scratch / name)
    lines = ["evlist", "evlist -g", "evlist -F"]
    script = f"for line in {shlex.join(lines)}; do echo $line > control; head -c 5 ack > /dev/null; done"
    options = ["-o", "/dev/null", "-e", "{cs,faults},migrations", "--control", "fifo:control,ack", "sh", "-c", script]
    assert daemon.client("stat", *options, cwd=scratch).stderr == perf(*options, cwd=scratch) != ""

    with attached(daemon, "-e", "cs") as stat:
        for line in ("evlist -v", "evlist -x", "enable cz", "snapshot\nenablecs\nping"):
            tell(stat, line)
        stat.terminate()
        acks, text = stat.stdout.read(), stat.stderr.read()
    assert acks == "" and "cs: pmu=software group=0 type=1 config=0x3" in text
    assert all(f"'{word}'" in text for word in ("-x", "cz", "snapshot", "enablecs"))


def test_a_link_named_perf_serves_stat_and_list_and_nothing_else(linked, workload):
    assert rows(linked("--no-pager", "stat", "-x,", "-e", GETPPID, workload, "getppid", 12).stderr)[0][0] == "12"
    assert "page-faults" in linked("list").stdout and "--call-graph" in linked("record", "--help").stdout
    assert linked("--version").stdout == linked("version").stdout and re.match(r"perf version 6\.12\.", linked("-v").stdout)
    for command in ("report", "top", "status"):
        done = linked(command)
        assert done.returncode == 2 and f"'{command}' takes the real perf" in done.stderr
    text = linked("stat", "-B", "-D", 1, "-e", "duration_time", "sleep", "0.2").stderr
    assert text.startswith("Events disabled\nEvents enabled\n") and re.search(r" \d{7,} ns", text)


def test_a_command_may_be_called_record(daemon, scratch):
    (scratch / "record").symlink_to("/bin/true")
    (scratch / "perf").symlink_to(daemon.programs / "perfcount")
    path = {"PATH": str(scratch)}
    assert "stats for 'record'" in daemon.client("stat", "-n", "record", env=path).stderr
    assert "stats for 'record'" in capture(["perf", "stat", "-n", "--", "record"], env=path).stderr
    assert "stat record is not supported" in capture(["perf", "stat", "-n", "record"], env=path).stderr
