"""perfcount stat on the real kernel: exact counts, who may measure what, and how its command is treated."""

import contextlib
import csv
import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from harness import OTHER_USER, TIMEOUT, USER, as_user, capture, need, need_tool, wait_until

FULL = bool(os.environ.get("PERFCOUNT_FULL"))
GETPPID = "syscalls:sys_enter_getppid"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": "/"}


@pytest.fixture
def workload(programs):
    return programs / "workload"


@contextlib.contextmanager
def running(command, uid=0, ready=True):
    """A process that has printed "ready", and is ended afterwards."""
    with subprocess.Popen(list(map(str, command)), **PIPES, **as_user(uid)) as process:
        try:
            assert not ready or process.stdout.readline() == "ready\n", process.stderr.read()
            yield process
        finally:
            process.kill()


def stall(process, pipe):
    """Lets PROCESS fill a pipe that nobody reads."""
    wait_until(lambda: select.select([pipe], [], [], 0)[0], "the first output")
    with open(f"/proc/self/fd/{pipe.fileno()}", "wb", buffering=0) as other_end:
        wait_until(lambda: not select.select([], [other_end], [], 0)[1], "a full pipe")
    assert process.poll() is None


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()


def rows(text):
    return [row for row in csv.reader(text.splitlines()) if row and not row[0].startswith("#")]


def count(daemon, event, *arguments, **options):
    (row,) = rows(daemon.client("stat", "-x,", "-e", event, *arguments, **options).stderr)
    return int(row[0])


@contextlib.contextmanager
def attached(daemon, *arguments, uid=0):
    """A stat without a command, once it is counting."""
    with running(daemon.client_command("stat", "-x,", "--control", "fd:0,1", *arguments), uid, ready=False) as stat:
        stat.stdin.write("ping\n")
        stat.stdin.flush()
        assert stat.stdout.read(5) == "ack\n\0", stat.stderr.read()
        yield stat


def report(stat, status=0):
    assert stat.wait(TIMEOUT) == status
    return rows(stat.stderr.read())


@pytest.mark.threaded
def test_calls_over_threads_and_children_are_counted_exactly(daemon, workload):
    assert count(daemon, GETPPID, "--strict", workload, "spread", 8000) == 8000
    assert count(daemon, GETPPID, "-i", workload, "spread", 8000, "getppid", 7) == 7
    assert count(daemon, GETPPID, "-r", 3, workload, "getppid", 11) == 11


def test_a_filter_selects_exactly(daemon, workload):
    number = {"x86_64": 110, "aarch64": 173}.get(os.uname().machine)
    need(number, "needs the number of getppid")
    assert count(daemon, "raw_syscalls:sys_enter", "--filter", f"id == {number}", workload, "getppid", 321) == 321


def test_writes_to_a_watched_variable_are_counted_exactly(daemon, workload):
    address = subprocess.check_output([workload, "address", "0"], text=True).strip()
    assert count(daemon, f"mem:{address}/8:w:u", workload, "write", 4321) == 4321


def test_an_ordinary_user_counts_the_faults_of_their_command(daemon, workload):
    few, many = (count(daemon, "page-faults", workload, "pages", pages, uid=USER) for pages in (0, 10000))
    assert many - few == pytest.approx(10000, rel=0.01)


def test_the_default_report_explains_what_is_absent(daemon):
    text = daemon.client("stat", "-d", "--", "true", uid=USER).stderr
    for part in ("stats for 'true':", "msec task-clock", "CPUs utilized", "/sec", "L1-dcache-loads", "seconds user"):
        assert part in text
    assert ("<not supported>" in text) == (": not supported: " in text)
    assert "cs:u: not supported" in daemon.client("stat", "--strict", "-e", "cs:u", "true", status=125).stderr


def test_cpus_utilized_is_the_cpu_time_over_the_elapsed_time(daemon):
    clock, duration = rows(daemon.client("stat", "-x,", "-e", "task-clock,duration_time", "true").stderr)
    assert float(clock[5]) == pytest.approx(int(clock[3]) / int(duration[0]), abs=0.001)


def test_a_clock_is_found_after_a_quoted_slash(daemon):
    text = daemon.client("stat", "-x,", "-e", 'software/config=0,name="a/b"/,duration_time', "true").stderr
    assert [row[2] for row in rows(text)] == ["a/b", "duration_time"]


def test_verbose_shows_the_attr_as_opened(daemon):
    text = daemon.client("stat", "-v", "--all-user", "-e", "faults", "true").stderr
    assert "type=1 config=0x2" in text and "exclude_kernel" in text


@pytest.mark.parametrize("option", ["-p", "-t", "-u"])
def test_an_ordinary_user_attaches_to_their_own_and_ends_with_it(daemon, workload, option):
    # A uid that nothing else runs under, as -u takes all its processes; root watches, so as not to be one of them.
    owner = OTHER_USER + 1000 + os.getpid() % 1000
    with running([workload, "wait", 0, "pages", 5000], owner) as target:
        name, caller = (owner, 0) if option == "-u" else (target.pid, owner)
        with attached(daemon, "-e", "faults", option, name, uid=caller) as stat:
            go_on(target)
            target.wait(TIMEOUT)
            assert int(report(stat)[0][0]) == pytest.approx(5000, rel=0.01)


def test_threads_are_told_apart(daemon, workload):
    with running([workload, "threads", 2, "wait", 0, "getppid", 50], USER) as target:
        first, *others = sorted(os.listdir(f"/proc/{target.pid}/task"), key=lambda tid: int(tid) != target.pid)
        assert f"use -t {others[0]}" in daemon.client("stat", "-p", others[0], status=125).stderr
        with attached(daemon, "-e", GETPPID, "--per-thread", "-t", f"{first},{others[0]}") as stat:
            go_on(target)
            assert dict(row[:2] for row in report(stat)) == {f"workload-{first}": "50", f"workload-{others[0]}": "0"}


def test_a_thread_that_ends_before_its_process_ends_the_measurement(daemon):
    done = threading.Event()
    thread = threading.Thread(target=done.wait, daemon=True)
    thread.start()
    with attached(daemon, "-e", "task-clock", "-t", thread.native_id) as stat:
        done.set()
        assert float(report(stat)[0][0]) > 0


@pytest.mark.threaded
def test_attaching_to_a_churning_process_works_every_time(daemon, workload):
    with running([workload, "churn", 600_000], USER, ready=False) as target:
        wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) > 1, "threads")
        for _ in range(20 if FULL else 5):
            assert count(daemon, "faults", "-p", target.pid, "--timeout", 100, uid=USER) >= 0


def test_a_caller_in_another_pid_namespace_measures_the_right_tasks(daemon, workload):
    need_tool("unshare")
    isolate = ["unshare", "--pid", "--fork", "--mount-proc"]
    need(subprocess.run([*isolate, "true"]).returncode == 0, "needs pid namespaces")
    stat = daemon.client_command("stat", "-x,", "-e", GETPPID)
    # The shell has number 1 in there, and becomes the workload once stat has attached to it.
    attach = f'mkfifo $0; "$@" 1 sh -c "echo > $0; exec cat $0" & read x < $0; exec {workload} getppid 77 wait 0'
    done = capture([*isolate, *stat, workload, "getppid", "66"])
    assert rows(done.stderr)[0][0] == "66"
    for option in ("-p", "-t"):
        fifo = daemon.folder / option
        with running([*isolate, "--kill-child", "sh", "-c", attach, fifo, *stat, option]) as inside:
            fifo.write_text("")
            # A shell asks for its parent at its start only.
            assert rows(inside.stderr.readline())[0][0] == "77"


def test_an_ordinary_user_is_refused_what_is_not_theirs(daemon, workload, scratch):
    def refused(*arguments):
        done = daemon.client("stat", *arguments, "echo", "ran", uid=USER, status=125)
        assert done.stdout == ""
        return done.stderr

    with running([workload, "wait", 0], OTHER_USER) as foreign:
        assert str(foreign.pid) in refused("-p", foreign.pid) and refused("-t", foreign.pid)
        assert refused("-u", OTHER_USER) and refused("-u", "root")
    with running([workload, "dumpable", 0, "wait", 0], USER) as closed:
        assert "dumpable" in refused("-p", closed.pid)
    with running([setuid_copy(workload, scratch), "wait", 0], USER) as privileged:
        assert str(privileged.pid) in refused("-p", privileged.pid)
    assert "set" in refused("-G", "/", "-e", "cs")
    assert "set" in refused("-a", "-e", "alignment-faults")


def setuid_copy(program, folder):
    need(not os.statvfs(folder).f_flag & os.ST_NOSUID, "needs a file system that honours setuid")
    need("NoNewPrivs:\t0" in Path("/proc/self/status").read_text(), "needs to be able to gain privileges")
    copy = shutil.copy(program, folder / "setuid")
    os.chown(copy, OTHER_USER, OTHER_USER)
    copy.chmod(0o4755)
    return copy


def test_no_spelling_opens_an_event_that_is_closed_to_an_ordinary_user(daemon):
    (tracepoint,) = daemon.call("Explain", events=GETPPID)["events"]
    config = tracepoint["attr"]["config"]
    spellings = [
        GETPPID,
        "syscalls:sys_enter_getpp*",
        f"2:{config}",
        f"tracepoint/config={config}/",
        f"{{cs,2:{config}}}",
    ]
    spellings += ["bpf-output", "1:10", "software/config=10/", "cs:D", "{cs,faults}:e", "mem:0x1000:w", "r003c"]
    for spelling in spellings:
        done = daemon.client("stat", "-x,", "-e", spelling, "true", uid=USER, status=None)
        # Where the machine lacks the event, it may be reported as that in place of being refused.
        assert done.returncode == 125 or (spelling == "r003c" and done.stderr.startswith("<not supported>")), spelling


@pytest.mark.threaded
def test_an_ordinary_user_gets_the_whole_machine_from_the_sets(daemon, workload):
    assert count(daemon, "faults", "-a", workload, "pages", 5000, uid=USER) >= 5000


@pytest.mark.threaded
def test_a_cgroup_is_counted(daemon):
    need(daemon.call("Host")["features"]["cgroup_events"], "needs cgroup events")
    (row,) = rows(
        daemon.client("stat", "-x,", "-e", "faults", "-G", "/", daemon.programs / "workload", "pages", 900).stderr
    )
    assert int(row[0]) >= 900 and row[3] == "/"
    assert "no-such" in daemon.client("stat", "-G", "no-such", "true", status=125).stderr
    assert "no-such" in daemon.client("stat", "--unit", "no-such.service", "true", status=125).stderr


def test_a_setuid_exec_is_reported_and_the_command_runs_on(daemon, workload, scratch):
    done = daemon.client("stat", "-e", "faults", setuid_copy(workload, scratch), "address", 0, uid=USER)
    assert done.stdout.startswith("0x") and "setuid" in done.stderr


@pytest.mark.threaded
def test_control_counts_just_the_enabled_phase(daemon, workload, scratch):
    control, ack = scratch / "control", scratch / "ack"
    for fifo in (control, ack):
        os.mkfifo(fifo)
    phases = ["getppid", 1, "wait", 0, "getppid", 20, "wait", 0, "getppid", 300]
    options = ["-x,", "-e", GETPPID, "-D", "-1", "--control", f"fifo:{control},{ack}"]
    with running(daemon.client_command("stat", *options, workload, *phases)) as stat, ack.open() as answers:
        for word, then in (("enable", "ready\n"), ("disable", "")):
            control.write_text(word + "\n")
            assert answers.read(5) == "ack\n\0"
            go_on(stat)
            assert stat.stdout.readline() == then
        assert report(stat)[0][0] == "20"


def test_a_delay_leaves_out_the_start(daemon, workload):
    never = daemon.client("stat", "--strict", "-e", GETPPID, "-D", "1h", workload, "getppid", 5, status=125).stderr
    assert "<not counted>" in never and "never let the counting start" in never
    with running([workload, "spin", 600_000], ready=False) as target:
        (row,) = rows(
            daemon.client("stat", "-x,", "-e", "task-clock", "-D", 20, "--timeout", 500, "-p", target.pid).stderr
        )
    assert float(row[0]) > 0


def test_intervals_add_up_to_the_whole(daemon, workload):
    steps = ["getppid", 100, "sleep", 120] * 3
    lines = rows(daemon.client("stat", "-x,", "-I", 50, "-e", GETPPID, workload, *steps).stderr)
    times = [float(line[0]) for line in lines]
    assert sum(int(line[1]) for line in lines) == 300 and len(lines) > 1 and times == sorted(times)
    assert len(rows(daemon.client("stat", "-x,", "-I", 20, "--interval-count", 3, "-a", "-e", "cs").stderr)) == 3


def test_no_interval_ends_before_the_command_has_started(daemon):
    slow = {**os.environ, "PATH": "/0:" * 30000 + os.environ["PATH"]}
    lines = rows(daemon.client("stat", "-x,", "--strict", "-I", 1, "-e", "cs", "true", env=slow).stderr)
    assert lines and all(line[1].isdigit() for line in lines)


def test_the_report_can_go_to_a_file(daemon, scratch):
    path = scratch / "report"
    for more, lines in (([], 1), (["--append"], 2), ([], 1)):
        assert daemon.client("stat", "-x,", "-e", "cs", "-o", path, *more, "true").stderr == ""
        assert len(rows(path.read_text())) == lines
    assert rows(daemon.client("stat", "-x,", "-e", "cs", "--log-fd", 1, "true").stdout)[0][2] == "cs"


@pytest.mark.parametrize(
    "arguments, status, reported",
    [
        (["sh", "-c", "exit 42"], 42, True),
        (["sh", "-c", "kill -KILL $$"], 137, True),
        (["--timeout", "10", "sleep", "600"], 143, True),
        (["-r", "2", "false"], 1, True),
        (["no-such-command"], 127, False),
        (["/dev/null"], 126, False),
    ],
)
def test_the_exit_status_is_the_commands(daemon, arguments, status, reported):
    done = daemon.client("stat", *arguments, uid=USER, status=status, env={**os.environ, "PATH": "/usr/bin:/bin"})
    assert ("Performance counter stats" in done.stderr) == reported


def test_the_command_starts_as_it_would_alone(daemon, scratch):
    def unusual():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    stat = daemon.client_command("stat", "-o", scratch / "report", "-r", 2)
    for probe in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        alone, measured = (subprocess.check_output([*prefix, *probe], preexec_fn=unusual) for prefix in ([], stat))
        assert measured == alone * 2
    assert daemon.client("stat", "cat", input="passed on").stdout == "passed on"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_the_report_still_comes(daemon, workload, number):
    with running(
        ["env", "--default-signal", *daemon.client_command("stat", "-x,", "-ecs", workload, "wait", 0)]
    ) as stat:
        stat.send_signal(number)
        assert report(stat, 128 + number)[0][2] == "cs"


def test_ctrl_c_reaches_the_command_once_and_ends_the_repeats(daemon):
    script = "trap 'n=$((n+1))' INT; echo ready; until read x; do :; done; echo got $n; exit 3"
    command = [
        "setsid",
        "--ctty",
        "env",
        "--default-signal",
        *daemon.client_command("stat", "-r", 0, "sh", "-c", script),
    ]
    controller, terminal = pty.openpty()
    with subprocess.Popen(command, **{**PIPES, "stdin": terminal}) as stat, open(controller, "wb", 0) as keyboard:
        os.close(terminal)
        assert stat.stdout.readline() == "ready\n"
        keyboard.write(b"\x03")
        assert not select.select([stat.stdout], [], [], 0.3)[0]
        keyboard.write(b"\n")
        assert stat.communicate(timeout=TIMEOUT)[0] == "got 1\n" and stat.returncode == 3


@pytest.mark.parametrize("wrapper", ["stat", "lease"])
def test_ctrl_c_ends_the_shell_loop_round_it(daemon, workload, wrapper):
    loop = ["bash", "-c", 'for i in 1 2; do "$@"; echo went on; exit; done', "bash"]
    command = ["setsid", "--ctty", "env", "--default-signal", *loop]
    command += daemon.client_command(wrapper, workload, "wait", 0)
    controller, terminal = pty.openpty()
    with subprocess.Popen(command, **{**PIPES, "stdin": terminal}) as shell, open(controller, "wb", 0) as keyboard:
        os.close(terminal)
        assert shell.stdout.readline() == "ready\n"
        keyboard.write(b"\x03")
        output, text = shell.communicate(timeout=TIMEOUT)
    assert (output, shell.returncode) == ("", -signal.SIGINT) and ("time elapsed" in text) == (wrapper == "stat")


def test_a_signal_reaches_the_command_although_the_report_is_not_read(daemon):
    command = daemon.client_command("stat", "-I", 10, "-j", "--log-fd", 1, "sleep", 2 * TIMEOUT)
    with running(command, USER, ready=False) as process:
        stall(process, process.stdout)
        process.terminate()
        assert process.wait(TIMEOUT) == 125 and "the reader takes nothing more" in process.stderr.read()


def test_the_reading_end_of_a_pipe_is_not_waited_for(daemon):
    with running(daemon.client_command("stat", "--log-fd", 0, "true"), USER, ready=False) as process:
        assert process.wait(TIMEOUT) == 125 and "Bad file descriptor" in process.stderr.read()


def test_a_signal_ends_a_measurement_that_has_no_command(daemon):
    with attached(daemon, "-e", "cpu-clock") as stat:
        stat.send_signal(signal.SIGINT)
        assert float(report(stat)[0][0]) > 0


def test_the_command_outlives_the_daemon(daemon):
    script = "echo ready; read x; echo finished; exit 9"
    with running(daemon.client_command("stat", "-e", "cs", "sh", "-c", script), USER) as stat:
        with attached(daemon, "-e", "cs") as alone:
            daemon.stop()
            assert report(alone, 125)[0][0] == "<not counted>"
        output, text = stat.communicate("\n", TIMEOUT)
    assert (stat.returncode, output) == (9, "finished\n") and "<not counted>" in text and "cut short" in text


def test_a_stopped_daemon_costs_the_counts_but_not_the_status(daemon):
    stat = daemon.client_command("stat", "-x,", "-e", "cs", "sh", "-c", "echo ready; read x; exit 9")
    with running(["env", "PERFCOUNT_TIMEOUT=2s", *stat]) as process:
        os.kill(daemon.pid, signal.SIGSTOP)
        try:
            text = process.communicate("\n", TIMEOUT)[1]
        finally:
            os.kill(daemon.pid, signal.SIGCONT)
    assert process.returncode == 9 and rows(text)[0][0] == "<not counted>" and "did not answer" in text


def test_failures_leave_no_descriptor_behind(daemon):
    before = daemon.call("Status")["descriptors"]["used"]
    for arguments in (["no-such-command"], ["-e", "cs,cylces", "true"], ["-p", 1], ["-G", "/", "true"]):
        assert daemon.client("stat", *arguments, uid=USER, status=None).returncode >= 125
    wait_until(lambda: daemon.call("Status")["descriptors"]["used"] <= before, "the descriptors to be closed")


LAYOUTS = ["", "-r 2", "-I 10000", "-a", "-C 0", "-a -A", "-a --per-core", "-a --per-die", "-a --per-socket"]
LAYOUTS += ["-a --per-node", "-a -A -I 10000", "-a --per-core -I 10000", "-a -G /", "-a -G / -r 2"]
LAYOUTS += ["-p PID --per-thread", "-p PID --per-thread -I 10000"]
NAMES = ("task-clock", "faults", "msec", "/")


def kind_of(field):
    """Numbers differ from run to run, and with them the prefix of a rate; all else must be the same."""
    text = str(field).strip()
    with contextlib.suppress(ValueError):
        float(text.removesuffix("%"))
        return type(field) is str, text.endswith("%"), len(text.partition(".")[2]) if type(field) is str else 0
    return "/sec" if text.endswith("/sec") else text


def columns(line, whole):
    """The error of the elapsed time is left out, as its number of digits goes with its size."""
    line = re.sub(r"[\d.]+(?= seconds time elapsed +\()", "", line)
    return [line.find(mark) for mark in ("msec", "faults", "#" if whole else "seconds")]


SHAPES = {
    "-x,": lambda line, whole: [kind_of(field) if whole else field in NAMES and field for field in line.split(",")],
    "-j": lambda line, whole: [(key, whole and kind_of(value)) for key, value in json.loads(line).items()],
    "--no-big-num": columns,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_columns_and_keys_are_those_of_perf(daemon, workload, layout):
    need_tool("perf")
    version = subprocess.check_output(["perf", "--version"], text=True)
    if not version.startswith("perf version 6.1."):
        pytest.skip("perf's layouts change with its version, and these are 6.1's")

    with running([workload, "spin", 600_000], ready=False) as target:
        options = ["-e", "task-clock,faults", *layout.replace("PID", str(target.pid)).split(), workload, "spin", "50"]
        for style, shape in SHAPES.items():
            theirs = subprocess.run(
                ["perf", "stat", style, *options], capture_output=True, text=True, check=True
            ).stderr
            ours = daemon.client("stat", style, *options).stderr
            # On some kernels perf gets no count for a cgroup, and then shows neither a number nor a metric.
            whole = "<not counted>" not in theirs
            ours, theirs = ([shape(line, whole) for line in text.splitlines() if line] for text in (ours, theirs))
            assert ours == theirs and ours
