"""libperfcount as it is installed, in programs that are built outside the checkout with pkg-config."""

import errno
import functools
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import BUILD, SOURCE, TIMEOUT, USER, Daemon, as_user, capture, need_root, need_tool, wait_until
from scripted import HANG_UP, event, reading, refusal, sets

GETPPID = "syscalls:sys_enter_getppid"
PROGRAMS = SOURCE / "tests/system/programs"
ALLOCATORS = "malloc calloc realloc strdup tsearch vasprintf __vasprintf_chk mmap64".split()
STRICT = ["-Wall", "-Wextra", "-Werror"]


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=4 * TIMEOUT, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Installation:
    """The build's library under a root of its own; or the packages', which the suite `package` unpacks in the build."""

    def __init__(self, folder):
        self.folder, self.root, self.flags = folder, folder / "root", []
        if (BUILD / "root").exists():
            shutil.copytree(BUILD / "root", self.root, symlinks=True)
        else:
            output("meson", "install", "-C", BUILD, "--no-rebuild", "--tags", "runtime,devel", "--destdir", self.root)
            options = {o["name"]: o["value"] for o in json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())}
            self.flags += [f"-fsanitize={options['b_sanitize']}"] * (options["b_sanitize"] != "none")
            self.flags += ["-lgcov"] * options["b_coverage"]
        (description,) = self.root.rglob("perfcount.pc")
        (self.header,) = self.root.rglob("perfcount.h")
        self.libraries = description.parents[1]
        self.search = {"PKG_CONFIG_LIBDIR": str(description.parent), "PKG_CONFIG_SYSROOT_DIR": str(self.root)}

    def build(self, source, *flags, compiler="cc", static=False):
        program = Path(tempfile.mkdtemp(dir=self.folder)) / source.stem
        program.parent.chmod(0o755)
        copy = shutil.copy(source, program.parent)
        found = output("pkg-config", "--cflags", "--libs", *["--static"] * static, "perfcount", env=os.environ | self.search)
        found = found.replace("-lperfcount", "-l:libperfcount.a") if static else f"{found} -Wl,-rpath,{self.libraries}"
        # The sanitizer's runtime is linked, but its checks are left out, as their memory would be counted.
        output(compiler, *STRICT, *(f for f in flags if not f.startswith("-Wl")), "-c", copy, "-o", f"{program}.o",
               *re.findall(r"-I\S+", found), cwd=program.parent)
        output(compiler, f"{program}.o", "-o", program, "-pthread", *(f for f in flags if f.startswith("-Wl")),
               *found.split(), *self.flags, cwd=program.parent)
        return program

    @functools.cached_property
    def trials(self):
        return self.build(PROGRAMS / "library_trials.c")

    @functools.cached_property
    def shell(self):
        return self.build(PROGRAMS / "library_shell.c")


@pytest.fixture(scope="module")
def library():
    need_tool("pkg-config")
    with tempfile.TemporaryDirectory(prefix="perfcount-library-") as folder:
        os.chmod(folder, 0o755)
        yield Installation(Path(folder))


@pytest.fixture(scope="module")
def served(library, programs):
    """A daemon with the default configuration. A sensor on the tracepoint spares each test the wait for its last close."""
    need_root()
    daemon = Daemon(programs, library.folder / "daemon")
    with daemon.connect() as holder:
        holder.call("Measure", events=[GETPPID], inherit=False)
        yield daemon
    daemon.stop()


def environment(server, **more):
    return os.environ | {"PERFCOUNT_SOCKET": str(server.socket), **more}


def run(server, *command, uid=0, **more):
    """The lines that it prints. The library itself must print nothing."""
    done = capture(list(map(str, command)), env=environment(server, **more), cwd="/", **as_user(uid))
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout.splitlines()


class Shell:
    """Drives library_shell.c."""

    def __init__(self, program, server, uid, **more):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([program], env=environment(server, **more), cwd="/", **pipes, **as_user(uid))

    def _ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        lines = []
        while (answer := self.process.stdout.readline()) != ".\n":
            assert answer, f"status {self.process.wait()}: {self.process.stderr.read()}"
            lines.append(answer[:-1])
        return -int(lines[0]), lines[1:]

    def do(self, *commands):
        """The last one's reading, if it gives one."""
        for command in commands:
            code, lines = self._ask(command)
            assert code == 0, (command, lines)
        if not lines:
            return None
        (epoch, *numbers), *rows = (line.split("\t") for line in lines)
        events = {
            name: SimpleNamespace(state=state, value=int(value) if value else None, nanoscale=int(scale), unit=unit, reason=reason)
            for name, state, value, scale, unit, reason in rows
        }
        return SimpleNamespace(epoch=epoch, events=events, **dict(zip(("time_ns", "window_ns", "passes"), map(int, numbers))))

    def count(self, *commands):
        (first, *_) = self.do(*commands).events.values()
        return first.state, first.value

    def fails(self, command, code, words):
        found, lines = self._ask(command)
        assert found == code and words in "\n".join(lines), (errno.errorcode.get(found), lines)


@pytest.fixture
def shell(library):
    shells = []

    def start_shell(server, uid=0, **more):
        shells.append(Shell(library.shell, server, uid, **more))
        return shells[-1]

    yield start_shell
    for each in shells:
        assert each.process.communicate(timeout=TIMEOUT) == ("", "") and each.process.returncode == 0


def symbols(path, *options):
    return {line.split()[0] for line in output("nm", "--portability", *options, path).splitlines() if " " in line}


@pytest.mark.release
def test_only_the_headers_functions_are_exported_and_each_has_a_version_and_is_in_the_manual(library):
    declared = set(re.findall(r"\b(perfcount_\w+)\(", library.header.read_text()))
    shared, static = library.libraries / "libperfcount.so.0", library.libraries / "libperfcount.a"
    assert len(declared) > 20
    exported = symbols(shared, "--dynamic", "--defined-only") - {"LIBPERFCOUNT_0.1"}
    assert exported == {f"{name}@@LIBPERFCOUNT_0.1" for name in declared}
    assert symbols(static, "--extern-only", "--defined-only") == declared
    assert set(re.findall(r"\b(perfcount_\w+)\(", (SOURCE / "man/libperfcount.3.scd").read_text())) == declared
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", output("readelf", "--dynamic", shared))
    assert "libc" in needed and not [name for name in needed if not re.fullmatch(r"libc|ld-.*|lib.*san", name)]


@pytest.mark.release
def test_it_calls_nothing_that_could_print_or_end_the_program_or_that_allocates_untested(library):
    harmless = """clock_gettime close connect fcntl64 free freelocale gettid madvise munmap newlocale poll recv
        secure_getenv sendmsg setsockopt shutdown snprintf socket tdelete tfind""".split()
    families = r"mem\w+|str(?!n?dup)\w+|pthread_(?!exit|kill|cancel)\w+|__\w+_loc(ation)?|__u?\w+ti3|__stack_chk_\w+"
    of_tools = r"__(\w+san|gcov|aarch64)_\w+|_GLOBAL_OFFSET_TABLE_"
    called = symbols(library.libraries / "libperfcount.a", "--undefined-only")
    called = {re.sub(r"^__(\w+)_chk$", r"\1", name) for name in called if not re.fullmatch(of_tools, name)}
    assert "sendmsg" in called
    assert {name for name in called if not re.fullmatch(families, name)} <= {*harmless, *ALLOCATORS}


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_the_header_stands_alone(library, language, standard):
    need_tool("c++")
    output("c++", "-x", language, f"-std={standard}", "-pedantic", *STRICT, "-fsyntax-only", library.header)


@pytest.mark.release
@pytest.mark.threaded
def test_each_of_four_threads_reads_exactly_its_own_calls_in_nested_regions(library, served):
    found = sorted(tuple(map(int, line.split())) for line in run(served, library.trials, "calls"))
    assert found == [(calls, 3 * calls, 3 * calls + 21) for calls in (1000, 2000, 3000, 4000)]


def assert_faults(library, found, expected):
    """A sanitizer's shadow memory takes faults of its own."""
    slack = 50 if library.flags else 0
    assert len(found) == len(expected) and all(0 <= a - b <= slack for a, b in zip(found, expected)), found


@pytest.mark.release
@pytest.mark.parametrize("compiler, static", [("cc", False), ("cc", True), ("c++", False)], ids=["shared", "static", "c++"])
def test_the_example_reads_each_threads_page_faults_for_an_ordinary_user(library, served, compiler, static):
    need_tool(compiler)
    program = library.build(SOURCE / "examples/regions.c", compiler=compiler, static=static)
    assert ("libperfcount.so.0" in output("readelf", "--dynamic", program)) != static
    text = "\n".join(sorted(run(served, program, uid=USER)))
    assert_faults(library, list(map(int, re.findall(r"page-faults (\d+) \(counted\)", text))), [1000, 2000, 3000, 4000])
    assert len(re.findall(r"instructions\S* (\d+ \(|is \w+: \w)", text)) == 4


def test_the_example_that_reads_a_set(library, served):
    program = library.build(SOURCE / "examples/read_set.c")
    assert any(re.match(r"context-switches +counted +\d+", line) for line in run(served, program, uid=USER))


def test_the_example_in_the_manual(library, served, scratch):
    (text,) = re.findall(r"^```\n(#include[^`]*int main[^`]*)```$", (SOURCE / "man/libperfcount.3.scd").read_text(), re.M)
    (scratch / "manual.c").write_text(text.replace("\\\\", "\\"))
    (line,) = run(served, library.build(scratch / "manual.c"), uid=USER)
    assert re.fullmatch(r"[1-9]\d* page faults, counted", line)


def test_the_example_in_python(served):
    lines = run(served, "/usr/bin/python3", "-I", "-c", (SOURCE / "examples/region.py").read_text(), uid=USER)
    # The interpreter takes a few faults of its own.
    assert 1000 <= int(re.fullmatch(r"1000 pages: page-faults (\d+) \(counted\)", lines[0])[1]) < 1020


def empty_regions(library, served, name):
    return list(zip(*(map(int, line.split()) for line in run(served, library.trials, "empty", name))))


@pytest.mark.release
def test_a_begin_and_an_end_add_what_the_manual_says_to_the_counts(library, served):
    inner, outer = empty_regions(library, served, "raw_syscalls:sys_enter")
    assert set(inner) <= {2, 3, 4} and set(outer) <= {8, 9, 10}
    inner, outer = empty_regions(library, served, "page-faults")
    # The first outer pass holds the making of the inner region.
    assert_faults(library, inner + outer[1:], [0] * 399)


@pytest.mark.release
def test_a_begin_or_an_end_is_three_system_calls(library, served, scratch):
    need_tool("strace")
    run(served, "strace", "-o", scratch / "trace", library.trials, "traced", ASAN_OPTIONS="detect_leaks=0")
    calls = " ".join(re.findall(r"^\w+", (scratch / "trace").read_text(), re.M))
    assert calls.replace("ppoll", "poll").split("getppid")[1].split() == ["sendmsg", "poll", "recvfrom"] * 20


@pytest.mark.threaded
@pytest.mark.parametrize("trial", ["sharing", "successor", "forks 0", "cancels", "signals 0", "misuse", "closed_streams"])
def test_trial(library, served, trial):
    assert run(served, library.trials, *trial.split()) == []


@pytest.mark.release
def test_a_fork_while_another_thread_is_in_the_library(library, served):
    if any("-fsanitize" in flag for flag in library.flags):
        pytest.skip("a sanitizer's own allocator can be left locked by such a fork")
    assert run(served, library.trials, "forks", 1) == []


def test_closing_ends_the_measurement_though_a_child_has_its_connection(library, daemon):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([library.trials, "orphan"], env=environment(daemon), **pipes) as process:
        assert process.stdout.readline() == b"closed\n"
        wait_until(lambda: daemon.call("Status")["measurements"] == 0, "the measurement to close")
    assert process.returncode == 0


def test_sixty_four_threads_of_an_ordinary_user_fit_the_default_quotas(library, served):
    assert run(served, library.trials, "crowd", 64, uid=USER) == ["0 "] * 64


def test_threads_past_the_quota_are_told_its_name(library, start):
    lines = sorted(run(start("[Daemon]\nMaxMeasurements=3"), library.trials, "crowd", 5, uid=USER))
    assert lines[2:] == ["0 "] * 3 and all(re.match(rf"-{errno.EDQUOT} .*MaxMeasurements", line) for line in lines[:2])


def test_a_counter_takes_as_many_names_as_the_manual_says(library, served):
    if not os.environ.get("PERFCOUNT_FULL"):
        pytest.skip("takes 130,000 readings; set PERFCOUNT_FULL")
    assert output(library.trials, "names", env=environment(served)) == "65536\n"


@pytest.mark.release
def test_each_allocation_may_fail(library, start):
    # No machine has the second event, so there is a reason to keep.
    daemon = start(f"[Daemon]\nDefaultSets=no\n[Set lacking]\nEvents={GETPPID},software/config=999/")
    wraps = "-Wl" + "".join(f",--wrap={name}" for name in ALLOCATORS)
    program = library.build(PROGRAMS / "library_starved.c", "-D_GNU_SOURCE", wraps, static=True)
    assert int(output(program, env=environment(daemon))) > 40


def test_a_region_that_ends_twice_or_never_began_is_an_error_and_loses_nothing(shell, served):
    user = shell(served)
    user.do(f"thread {GETPPID}")
    user.fails("end a", errno.ENOENT, "'a' has never begun")
    user.fails("sum a", errno.ENOENT, "'a' has never begun")
    user.do("begin a", "getppid 3")
    user.fails("begin a", errno.EALREADY, "'a' has begun already")
    (waiting,) = user.do("sum a").events.values()
    assert (waiting.state, waiting.value, waiting.reason) == ("not_counted", None, "no pass of the region has ended")
    assert user.count("getppid 4", "end a") == ("counted", 7)
    user.fails("end a", errno.EALREADY, "'a' has ended already")
    assert user.count("getppid 9", "sum a") == ("counted", 7)
    assert user.count("total") == ("counted", 16)


def test_regions_may_overlap_and_add_up_their_passes_and_time(shell, served):
    user = shell(served)
    before = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    assert user.count(f"process {GETPPID}", "begin a", "getppid 1", "begin b", "getppid 20", "end a") == ("counted", 21)
    assert user.count("getppid 300", "begin a", "getppid 4000", "end b") == ("counted", 4320)
    time.sleep(0.02)
    last, whole = user.do("end a"), user.do("sum a")
    after = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    assert (last.passes, last.events[GETPPID].value, whole.passes, whole.events[GETPPID].value) == (1, 4000, 2, 4021)
    assert 20e6 <= last.window_ns < whole.window_ns < after - before and before < whole.time_ns == last.time_ns < after


def test_bad_input_gets_a_code_and_a_message(shell, served):
    user = shell(served, USER)
    user.fails("begin a", errno.EINVAL, "perfcount_region_begin() was given NULL")
    user.fails("set", errno.EINVAL, "NULL")
    user.fails("set sistem", errno.ENOENT, "did you mean 'system'")
    user.fails('set a"]}\\', errno.ENOENT, 'a"]}\\')
    user.fails("thread page-fualts", errno.EINVAL, "page-faults")
    user.fails("thread ", errno.EINVAL, "event")
    user.fails(f"thread {GETPPID}", errno.EACCES, "tracepoint")
    user.fails("thread " + "cs," * 30000 + "cs", errno.EDQUOT, "MaxRequestBytes")
    user.do("thread page-faults", "begin " + "n" * 4096, 'begin "%s%n\x1b é', 'end "%s%n\x1b é')
    user.fails("begin " + "n" * 4097, errno.EINVAL, "1 to 4096 bytes")
    user.fails("begin ", errno.EINVAL, "1 to 4096 bytes")
    user.fails("begin", errno.EINVAL, "NULL")
    shell(served, PERFCOUNT_TIMEOUT="soon").fails("set system", errno.EINVAL, "PERFCOUNT_TIMEOUT")


def test_a_set_is_read_within_its_access_rule(shell, start):
    daemon = start(f"[Daemon]\nDefaultSets=no\n[Set calls]\nEvents={GETPPID},cpu-clock\nAccess=trusted")
    shell(daemon, USER).fails("set calls", errno.EACCES, "calls")
    user, before = shell(daemon), daemon.read("calls")
    found, after = user.do("getppid 500", "set calls"), daemon.read("calls")
    assert before["events"][GETPPID]["value"] + 500 <= found.events[GETPPID].value <= after["events"][GETPPID]["value"]
    assert found.epoch == before["epoch"] and before["time_ns"] < found.time_ns < after["time_ns"]
    assert (found.events["cpu-clock"].nanoscale, found.events["cpu-clock"].unit) == (1e9, "")


def test_a_daemon_that_is_absent_or_restarts_gives_a_code_and_leaves_a_hole(shell, programs, scratch):
    need_root()
    user = shell(SimpleNamespace(socket=scratch / "d/socket"))
    user.fails("set system", errno.ENOTCONN, "systemctl start perfcountd.socket")
    user.fails("thread cs", errno.ENOTCONN, "with PERFCOUNT_SOCKET")

    first = Daemon(programs, scratch / "d", "[Daemon]\nDefaultSets=no")
    try:
        user.do(f"thread {GETPPID}", "begin done", "getppid 1", "end done", "begin outer", "getppid 20", "begin cut")
    finally:
        first.stop()
    user.do("getppid 300")
    user.fails("end cut", errno.ENOTCONN, "closed the connection")
    user.fails("begin new", errno.ENOTCONN, "cannot reach the daemon")
    user.fails("end new", errno.ENOENT, "never begun")
    assert user.count("sum done") == ("counted", 1) and user.count("sum cut") == ("not_counted", None)

    second = Daemon(programs, scratch / "d", "[Daemon]\nDefaultSets=no")
    try:
        assert user.count("begin cut", "getppid 4000", "end cut") == ("counted", 4000)
        assert user.count("sum cut") == ("partial", 4000)
        (outer,) = user.do("end outer").events.values()
        assert (outer.state, outer.value) == ("partial", 4020) and "connection to the daemon was lost" in outer.reason
        assert user.count("total") == ("partial", 4021)
    finally:
        second.stop()


def test_the_late_reply_of_a_stopped_daemon_is_not_taken_for_the_next(shell, start):
    daemon = start(f"[Daemon]\nDefaultSets=no\n[Set s]\nEvents={GETPPID}")
    user = shell(daemon, PERFCOUNT_TIMEOUT="2s")
    user.do(f"thread {GETPPID}", "begin a", "getppid 5")
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        wait_until(lambda: "(stopped)" in Path(f"/proc/{daemon.pid}/status").read_text(), "the daemon to stop")
        user.fails("end a", errno.ETIMEDOUT, "did not answer within 2s")
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    assert user.count("begin b", "getppid 60", "end b") == ("counted", 60)


def test_signals_do_not_prolong_the_wait_for_a_silent_daemon(library, scripted):
    assert run(scripted(), library.trials, "signals", errno.ETIMEDOUT, PERFCOUNT_TIMEOUT="100ms") == []


def playing(scripted, *windows):
    """A server that answers the open and then each reading with one of WINDOWS: the event `e`, or a whole reply."""
    replies = iter({"reading": reading({"e": w})} if isinstance(w, dict) else w for w in (event(0), *windows))
    return scripted(Measure={"id": 1}, ReadMeasurement=lambda _: next(replies))


@pytest.mark.parametrize(
    "first, second, expected",
    [
        (event(1), event(2, "scaled"), ("scaled", 3, "")),
        (event(1, "partial", reason="hole"), event(2, "scaled"), ("partial", 3, "hole")),
        (event(1), event(None, "not_counted", reason="starved"), ("partial", 1, "starved")),
        (event(None, "failed", reason="busy"), event(2), ("partial", 2, "busy")),
        (event(None, "unsupported", reason="no PMU"), event(None, "unsupported", reason="no PMU"), ("unsupported", None, "no PMU")),
        (event(5, "of_a_later_version", reason="new"), event(None), ("not_counted", None, "new")),
        (event(-1), event(1.5), ("not_counted", None, "the daemon gave no reason")),
        (event(2**62 + 1), event(2**62 + 1), ("counted", 2**63 + 2, "")),
    ],
)
def test_a_region_has_the_worst_state_of_its_windows_and_not_of_those_before(shell, scripted, first, second, expected):
    server = playing(scripted, event(9, "partial", reason="earlier"), first, second)
    (found,) = shell(server).do("thread e", "begin outer", "begin inner", "end outer").events.values()
    assert (found.state, found.value, found.reason) == expected


def test_a_wrong_reply_is_an_error(shell, scripted):
    def whole(events):
        return json.dumps({"parameters": {"reading": reading(events)}}).encode()

    for reply, code, words in [
        (b"<html>", errno.EPROTO, "does not speak Varlink"),
        (b'{"parameters":{"reading":{"events":{"e":', errno.EPROTO, "does not speak Varlink"),
        (b'{"a":' + b"[" * 100000, errno.EPROTO, "does not speak Varlink"),
        (HANG_UP, errno.ENOTCONN, "closed the connection"),
        (refusal("NotAllowed", message="a reload"), errno.EACCES, "a reload"),
        (refusal("org.varlink.service.InvalidParameter", parameter="window"), errno.EREMOTEIO, "InvalidParameter (window)"),
        (whole({"e": event(1), "f": event(1)}), errno.ESTALE, "other events"),
    ]:
        user = shell(playing(scripted, reply, whole({"renamed": event(1)})))
        user.do("thread e")
        user.fails("begin a", code, words)
        user.fails("begin a", errno.ESTALE, "other events")
    user = shell(scripted(Measure={}, Read=sets()))
    user.fails("thread e", errno.EPROTO, "no measurement")
    user.fails("set s", errno.EPROTO, "no reading")


def test_names_and_scales_are_read_alike_in_any_locale(shell, scripted, scratch):
    need_tool("localedef")
    output("localedef", "--inputfile=de_DE", "--charmap=ISO-8859-1", scratch / "de")
    name = 'é"\\😀'
    reply = json.dumps({"parameters": sets(s=reading({name: event(3, scale=0.25, unit="µJ")}))}, indent=1).encode()
    found = shell(scripted(Read=reply), LOCPATH=str(scratch), LC_ALL="de").do("set s").events[name]
    assert (found.value, found.nanoscale, found.unit) == (3, 250_000_000, "µJ")
