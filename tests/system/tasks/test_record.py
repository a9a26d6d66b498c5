"""perfcount record and the method Sample, judged by perf and by the CPU time that programs are known to use."""

import json
import os
import re
import signal
import struct
import subprocess
import sys

import pytest
from harness import OTHER_USER, SOURCE, TIMEOUT, USER, as_user, capture, need_tool, wait_until
from interface import Interface
from samples import COMM, CONTEXT_USER, FORK, LOST, LOST_SAMPLES, MMAP2, SAMPLE, USER_MODE, PerfData, split_records
from test_stat import FULL, PIPES, go_on, running, setuid_copy, stall

OPEN = "[Daemon]\nDefaultSets=no\nSample=everyone\n"
STYLES = {"fp": ("split", "-g"), "dwarf": ("split-dwarf", "--call-graph=dwarf")}


@pytest.fixture
def sampling(start):
    return start(OPEN)


@pytest.fixture
def home(scratch):
    (scratch / "home").mkdir()
    os.chown(scratch / "home", USER, USER)
    return scratch / "home"


@pytest.fixture(scope="session")
def perfs():
    """The installed perf, and in the long form Debian 13's too."""
    need_tool("perf")
    if not FULL:
        return [["perf"]]
    sys.path.append(str(SOURCE / "tests/guest"))
    from archive import unpacked_command

    return [["perf"], unpacked_command("trixie", "linux-perf", "usr/bin/perf")]


def record(daemon, home, *arguments, uid=USER, **options):
    return daemon.client("record", *arguments, uid=uid, cwd=home, **options)


def recorded(home):
    return PerfData((home / "perf.data").read_bytes())


def perf(command, home, *arguments):
    done = capture([*command, *arguments], cwd=home, env={**os.environ, "HOME": str(home)})
    assert done.returncode == 0 and "rror" not in done.stderr, done.stderr
    return done.stdout


def usage(daemon, uid=USER):
    return next((account for account in daemon.call("Status")["usage"] if account["uid"] == uid), None)


def recording(daemon, home, *arguments):
    """A running record, once it has begun its file."""
    process = subprocess.Popen(daemon.client_command("record", *arguments), **{**PIPES, "cwd": home}, **as_user(USER))
    wait_until(lambda: (home / "perf.data").exists() and (home / "perf.data").stat().st_size > 256, "the file")
    return process


def checked(reply):
    interface = Interface((SOURCE / "daemon/server/io.perfcount.varlink").read_text())
    interface.check(interface.replies["Sample"], reply, "Sample")
    return reply


def call_sample(connection, **parameters):
    connection.send(json.dumps({"method": "io.perfcount.Sample", "upgrade": True, "parameters": parameters}).encode() + b"\0")
    return checked(connection.result())


def read_to_the_end(connection):
    """The records of a stream that is asked to end, and its last reply."""
    connection.socket.shutdown(1)
    data = connection.pending + b"".join(iter(lambda: connection.socket.recv(1 << 20), b""))
    stream, _, reply = data.rpartition(struct.pack("IHH", 0, 0, 8))
    return split_records(stream), checked(json.loads(reply[:-1])["parameters"])


@pytest.mark.parametrize("how", ["launched", "attached"])
@pytest.mark.parametrize("style", STYLES)
def test_perf_reads_75_to_25(sampling, programs, home, perfs, style, how):
    name, option = STYLES[style]
    if how == "launched":
        record(sampling, home, option, "--", programs / name, 0.6)
    else:
        with running([programs / name, 1.5], USER, ready=False) as target:
            wait_until(lambda: "libc" in open(f"/proc/{target.pid}/maps").read(), "the exec")
            record(sampling, home, option, "-p", target.pid)

    for command in perfs:
        report = perf(command, home, "report", "-f", "--stdio", "--no-children", "-g", "none", "--sort", "comm,symbol")
        shares = {symbol: float(share) for share, symbol in re.findall(rf"([\d.]+)% +{name} +\[\.\] (\w+)", report)}
        assert (shares["major_part"], shares["minor_part"]) == pytest.approx((75, 25), abs=3)
        chains = [chain.split()[1::2] for chain in perf(command, home, "script", "-f", "-F", "ip,sym").split("\n\n")[:-1]]
        parts = [sum(chain[:1] == [part] and "main" in chain for chain in chains) for part in ("major_part", "minor_part")]
        assert [100 * count / len(chains) for count in parts] == pytest.approx([75, 25], abs=3)


def test_the_file_names_its_host_events_and_binaries(sampling, programs, home, perfs):
    need_tool("readelf")
    said = record(sampling, home, "-e", "task-clock", "-e", "faults", "-F", 2000, programs / "split", 0.2).stderr
    assert f"wrote {len(recorded(home).samples)} samples to perf.data" in said
    assert (home / "perf.data").stat().st_mode & 0o777 == 0o600
    build_id = re.search(r"Build ID: (\w+)", capture(["readelf", "-n", programs / "split"]).stdout)[1]
    for command in perfs:
        header = perf(command, home, "report", "-f", "--header-only")
        assert f"os release : {os.uname().release}" in header and f"{programs}/split 0.2" in header
        assert f"{build_id} {programs}/split" in perf(command, home, "buildid-list", "-f")
        events = perf(command, home, "script", "-f", "-F", "event").split()
        assert events.count("task-clock:u:") == pytest.approx(400, rel=0.15) and "faults:u:" in events


def test_a_pipe_keeps_the_commands_output_apart(sampling, programs, home, perfs):
    done = record(sampling, home, "-o", "-", "sh", "-c", f"echo hello; {programs}/split 0.2", text=False)
    assert b"hello\n" in done.stderr and not list(home.iterdir())
    for command in perfs:
        script = subprocess.run([*command, "script", "-i", "-"], input=done.stdout, capture_output=True, check=True)
        assert script.stdout.count(b"major_part") == pytest.approx(150, rel=0.2)


def test_threads_and_children_are_followed(sampling, programs, home):
    script = f"{programs}/split 0.1 & {programs}/workload busy 2 sleep 200; wait"
    record(sampling, home, "sh", "-c", script)
    data = recorded(home)
    names = {struct.unpack_from("I", body)[0]: body[8:].split(b"\0")[0] for body in data.bodies(COMM)}
    sampled = {(names.get(sample.pid), sample.tid) for sample in data.samples}
    assert len(data.bodies(FORK)) == 4 and [name for name, _ in sampled].count(b"workload") >= 2
    assert sum(names.get(sample.pid) == b"split" for sample in data.samples) == pytest.approx(100, rel=0.25)

    record(sampling, home, "--no-inherit", "sh", "-c", script)
    assert len({sample.tid for sample in recorded(home).samples}) <= 1


def test_an_attach_takes_every_thread(sampling, programs, home):
    with running([programs / "workload", "busy", 3, "wait", 0], USER) as target:
        threads = set(map(int, os.listdir(f"/proc/{target.pid}/task")))
        record(sampling, home, "-p", target.pid, "--", "sleep", 0.4)
    assert {sample.tid for sample in recorded(home).samples} == threads - {target.pid}


def mapped_files(home):
    return {body[64:].split(b"\0")[0].decode() for body in recorded(home).bodies(MMAP2)}


def test_an_attach_after_the_main_thread_has_exited_has_symbols(sampling, programs, home):
    with running([programs / "workload", "threads", 1, "wait", 0, "leave", 0], USER) as target:
        go_on(target)
        wait_until(lambda: "zombie" in open(f"/proc/{target.pid}/status").read(), "the main thread's end")
        assert record(sampling, home, "-e", "cpu-clock", "-p", target.pid, "true").stderr.count("\n") == 1
    assert str(programs / "workload") in mapped_files(home)


def test_an_attach_in_a_pid_namespace_that_has_the_hosts_proc(sampling, programs, home):
    client = " ".join(map(str, sampling.client_command("record", "-p", "$!", "true")))
    script = f"mkfifo pipe; {programs}/workload wait 0 sleep 60000 >pipe & read line <pipe; {client}"
    done = capture(["unshare", "-pf", "sh", "-c", script], cwd=home)
    assert done.returncode == 0 and str(programs / "workload") in mapped_files(home), done.stderr


@pytest.mark.parametrize("option", ["-g", "--call-graph=dwarf"])
def test_no_sample_is_of_the_kernel(sampling, programs, home, option):
    record(sampling, home, option, "-F", 5000, programs / "workload", "getppid", 1_000_000)
    samples = recorded(home).samples
    assert samples and {sample.mode for sample in samples} == {USER_MODE}
    assert max(sample.address for sample in samples) < 1 << 56
    assert {sample.chain[:1] for sample in samples} <= {(), (CONTEXT_USER,)}
    # What the kernel did not fill of a stack's copy is left out.
    assert option == "-g" or 0 < min(len(sample.stack) for sample in samples) <= 8192


def test_it_says_when_it_falls_back(sampling, home):
    has_pmu = sampling.call("Host")["features"]["hardware_pmu"]
    assert has_pmu or "cpu-clock is sampled in their place" in record(sampling, home, "true").stderr
    assert record(sampling, home, "-q", "true").stderr == ""


def test_sampling_is_off_by_default_and_for_root_too(daemon, home):
    for uid in (0, USER):
        assert "Sample=nobody" in record(daemon, home, "touch", "ran", uid=uid, status=125).stderr
    assert not list(home.iterdir())


def test_trusted_admits_no_others(start, home):
    daemon = start("[Daemon]\nDefaultSets=no\nSample=trusted\nTrustedGroup=4000\n")
    assert "Sample=trusted" in record(daemon, home, "true", status=125).stderr
    record(daemon, home, "true", groups=[4000])


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-F", 10001, "true"], "Sample=.*MaxSampleRate=10000"),
        (["-F", 6000, "-e", "cpu-clock,faults", "true"], "Sample=.*MaxSampleRate="),
        (["-F", 0, "true"], "--freq"),
        (["-e", "cpu-clock:k", "true"], "only user mode"),
        (["-e", "cs", "true"], "kernel"),
        (["-e", "syscalls:sys_enter_getppid", "true"], "trusted|tracepoint"),
        (["-e", "mem:0x1000", "true"], "only software and core events"),
        (["-e", "cpu-clok", "true"], "did you mean"),
        (["-e", ",".join(["faults"] * 17), "true"], "at most 16"),
        (["--call-graph", "lbr", "true"], "fp, dwarf"),
        (["--call-graph", "dwarf,65528", "true"], "32768"),
        (["-a", "true"], "Sample="),
        (["-c", 1, "true"], "-F"),
        (["-p", 1], "Sample=.*another user"),
        (["-p", "x"], "not a process id"),
        (["-o", "/proc/none/perf.data", "touch", "ran"], "cannot write to"),
        ([], "needs a command"),
    ],
)
def test_a_refusal_runs_nothing_and_keeps_the_earlier_file(sampling, home, arguments, message):
    (home / "perf.data").write_text("earlier")
    assert re.search(message, record(sampling, home, *arguments, status=125).stderr)
    assert {path.name: path.read_text() for path in home.iterdir()} == {"perf.data": "earlier"}


def test_statuses_are_stats_and_the_earlier_file_is_kept(sampling, home):
    (home / "perf.data").write_text("earlier")
    record(sampling, home, "/none", status=127)
    assert [path.read_text() for path in home.iterdir()] == ["earlier"]
    record(sampling, home, "sh", "-c", "exit 7", status=7)
    assert (home / "perf.data.old").read_text() == "earlier" and recorded(home).records
    record(sampling, home, "sh", "-c", "kill $$", status=128 + signal.SIGTERM)


def contents(folder):
    return {path.name: path.read_bytes()[:8] for path in folder.iterdir()}


@pytest.mark.parametrize("attached", [False, True])
def test_a_mistyped_command_loses_neither_earlier_file(sampling, programs, home, attached):
    earlier = {"perf.data": b"earlier", "perf.data.old": b"earliest"}
    for name, data in earlier.items():
        (home / name).write_bytes(data)
    with running([programs / "workload", "wait", 0], USER) as target:
        options = ["-p", target.pid] if attached else []
        record(sampling, home, *options, "/none", status=127)
        assert contents(home) == earlier
        record(sampling, home, *options, "true")
    assert contents(home) == {"perf.data": b"PERFILE2", "perf.data.old": b"earlier"}


def test_a_symbolic_link_stays_and_its_target_is_written(sampling, scratch, home):
    (disk := scratch / "disk").mkdir()
    os.chown(disk, USER, USER)
    (link := home / "perf.data").symlink_to("../disk/data")
    record(sampling, home, "/none", status=127)
    assert contents(disk) == {}
    record(sampling, home, "true")
    record(sampling, home, "true")
    assert link.is_symlink() and contents(disk) == {"data": b"PERFILE2", "data.old": b"PERFILE2"}

    os.lchown(link, OTHER_USER, OTHER_USER)
    (disk / "data").write_text("precious")
    assert "another user's symbolic link" in record(sampling, home, "true", uid=0, status=125).stderr
    assert contents(disk)["data"] == b"precious"


def test_an_empty_file_is_used_only_if_no_other_can_read_it(sampling, home):
    (file := home / "perf.data").touch()
    file.chmod(0o666)
    os.chown(file, OTHER_USER, OTHER_USER)
    assert "another user's" in record(sampling, home, "true", status=125).stderr
    os.chown(file, USER, USER)
    record(sampling, home, "true")
    assert file.stat().st_mode & 0o777 == 0o600 and contents(home) == {"perf.data": b"PERFILE2"}


def test_a_fifo_is_written_and_the_wait_for_its_reader_can_be_ended(sampling, home):
    os.mkfifo(home / "fifo")
    os.chown(home / "fifo", USER, USER)
    command = sampling.client_command("record", "-o", home / "fifo", "true")
    with running(command, USER, ready=False) as process:
        assert (home / "fifo").read_bytes().startswith(b"PERFILE2") and process.wait(TIMEOUT) == 0
    with running(command, USER, ready=False) as process:
        wait_until(lambda: re.search("wait_for_partner|fifo_open", open(f"/proc/{process.pid}/wchan").read()), "the open")
        process.terminate()
        assert process.wait(TIMEOUT) == -signal.SIGTERM


@pytest.mark.parametrize("reads_on", [False, True])
def test_a_signal_ends_a_run_whose_pipe_is_full(sampling, programs, reads_on):
    command = sampling.client_command("record", "-o", "-", "--call-graph=dwarf", programs / "split", 100)
    with running(command, USER, ready=False) as process:
        stall(process, process.stdout)
        process.terminate()
        if reads_on:
            assert len(process.stdout.buffer.read()) > 65536 and process.wait(TIMEOUT) == 128 + signal.SIGTERM
        else:
            assert process.wait(TIMEOUT) == 125 and "the reader takes nothing more" in process.stderr.read()


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_an_interrupted_run_can_be_read(sampling, programs, home, perfs, number, status):
    with running([programs / "split", 100], USER, ready=False) as target, recording(sampling, home, "-p", target.pid) as process:
        wait_until(lambda: (home / "perf.data").stat().st_size > 8000, "samples")
        process.send_signal(number)
        assert process.wait(TIMEOUT) == status
        wait_until(lambda: not usage(sampling), "the daemon to let go")
        assert "perf_event" not in capture(["ls", "-l", f"/proc/{sampling.pid}/fd"]).stdout
    assert "major_part" in perf(perfs[0], home, "report", "-f", "--stdio")


def test_a_full_disk_is_reported_and_the_command_runs_on(sampling, programs, home, perfs):
    client = " ".join(map(str, sampling.client_command("record", "--call-graph=dwarf", "-F4000", "-o", "small/data")))
    script = f"mkdir small; mount -t tmpfs -o size=2m none small; {client} sh -c '{programs}/split 0.8; touch ran'"
    done = capture(["unshare", "-m", "sh", "-c", f"{script}; echo $?; cp small/data perf.data"], cwd=home)
    assert done.stdout == "125\n" and "No space left on device" in done.stderr and (home / "ran").exists()
    assert recorded(home).samples and "major_part" in perf(perfs[0], home, "report", "-f", "--stdio")


def test_sampling_ends_at_a_setuid_exec(sampling, programs, scratch, home):
    setuid = setuid_copy(programs / "workload", scratch)
    script = f"{setuid} busy 1 sleep 400; {programs}/split 0.1"
    said = record(sampling, home, "sh", "-c", script).stderr
    assert "setuid" in said and "has ended" not in said
    assert len(recorded(home).samples) == pytest.approx(100, rel=0.3)


def test_sampling_ends_when_a_task_is_no_longer_dumpable(sampling, programs, home):
    said = record(sampling, home, programs / "workload", "dumpable", 0, "busy", 1, "sleep", 600).stderr
    assert "sampling has ended" in said and "not dumpable" in said
    assert all(sample.tid == sample.pid for sample in recorded(home).samples)


def test_a_client_cannot_put_off_the_check_by_not_reading(sampling, programs):
    command = [programs / "workload", "wait", 0, "dumpable", 0, "busy", 1, "sleep", 600]
    with running(command, USER) as target, sampling.connect(USER) as connection:
        call_sample(connection, pids=[target.pid], events=["cpu-clock"], call_graph="dwarf")
        go_on(target)
        target.wait(TIMEOUT)
        records, reply = read_to_the_end(connection)
    assert "not dumpable" in reply["stopped"]
    assert all(struct.unpack_from("I", body, 20)[0] == target.pid for kind, _, body in records if kind == SAMPLE)


@pytest.mark.threaded
def test_a_slow_reader_loses_samples_that_are_counted_and_stalls_nobody(start, programs, home):
    daemon = start(OPEN + "MaxQueuedBytes=256K\n")
    with running([programs / "split", 100], USER, ready=False) as target, daemon.connect(USER) as connection:
        schedstat = f"/proc/{target.pid}/schedstat"
        call_sample(connection, pids=[target.pid], events=["cpu-clock"], call_graph="dwarf", frequency=2000)
        before = int(open(schedstat).read().split()[0])
        wait_until(lambda: int(open(schedstat).read().split()[0]) - before > 1e9, "a second of work")
        assert usage(daemon)["queued_bytes"] <= 256 << 10
        record(daemon, home, "true", uid=0)
        target.send_signal(signal.SIGSTOP)
        seconds = (int(open(schedstat).read().split()[0]) - before) / 1e9
        records, reply = read_to_the_end(connection)
    kept = sum(kind == SAMPLE for kind, _, _ in records)
    assert reply["lost"] > kept and kept + reply["lost"] == pytest.approx(2000 * seconds, rel=0.15)
    assert sum(struct.unpack_from("QQ", body)[1] for kind, _, body in records if kind == LOST) == reply["lost"]
    assert [struct.unpack_from("Q", body)[0] for kind, _, body in records if kind == LOST_SAMPLES] == [reply["lost"]]


@pytest.mark.skipif(int(os.uname().release.partition(".")[0]) < 6, reason="the kernel does not count them")
def test_samples_lost_to_a_ring_that_is_full_at_the_end_are_counted(sampling, programs):
    command = [programs / "workload", "wait", 0, "spin", 300, "wait", 0]
    with running(command, USER) as target, sampling.connect(USER) as connection:
        call_sample(connection, pids=[target.pid], events=["task-clock"], call_graph="dwarf", stack_bytes=32768, frequency=4000)
        os.kill(sampling.pid, signal.SIGSTOP)
        try:
            go_on(target)
            target.stdout.readline()
        finally:
            os.kill(sampling.pid, signal.SIGCONT)
        records, reply = read_to_the_end(connection)
    assert sum(kind == SAMPLE for kind, _, _ in records) + reply["lost"] == pytest.approx(1200, rel=0.2)
    assert sum(struct.unpack_from("QQ", body)[1] for kind, _, body in records if kind == LOST) == reply["lost"]


def test_a_drain_that_is_larger_than_the_queue_keeps_some_samples_and_their_names(start, programs, home, perfs):
    daemon = start(OPEN + "MaxQueuedBytes=64K\n")
    assert "were lost" in record(daemon, home, "-F", 5000, "--call-graph=dwarf", programs / "split", 0.3).stderr
    assert "major_part" in perf(perfs[0], home, "script", "-f", "-F", "ip,sym")


def test_frequency_and_rings_are_charged_to_the_uid(start, programs, home):
    ring = (128 << 10) + os.sysconf("SC_PAGESIZE")
    rings = ring * os.sysconf("SC_NPROCESSORS_CONF")
    daemon = start(OPEN + f"MaxRingBytes={rings}\nMaxSampleRate=1000\n")
    with running([programs / "workload", "wait", 0], USER) as target, daemon.connect(USER) as connection:
        call_sample(connection, pids=[target.pid], events=["cpu-clock"], call_graph="dwarf", frequency=600)
        assert (usage(daemon)["sample_rate"], usage(daemon)["ring_bytes"]) == (600, rings)
        mapped = re.findall(r"^(\w+)-(\w+) .*perf_event", open(f"/proc/{daemon.pid}/maps").read(), re.M)
        assert sum(int(end, 16) - int(begin, 16) for begin, end in mapped) == rings
        assert "MaxSampleRate=" in record(daemon, home, "-F", 401, "true", status=125).stderr
        assert "MaxRingBytes=" in record(daemon, home, "-F", 400, "true", status=125).stderr
        record(daemon, home, "-o", "/dev/null", "true", uid=OTHER_USER)
    wait_until(lambda: not usage(daemon), "the refund")


def test_one_user_leaves_locked_memory_for_the_next(start, home):
    rings = ((64 << 10) + os.sysconf("SC_PAGESIZE")) * os.sysconf("SC_NPROCESSORS_CONF")
    without_the_right_to_raise = ["setpriv", "--bounding-set", "-sys_resource"]
    daemon = start(OPEN, prefix=["prlimit", f"--memlock={2 * rings - 1}", *without_the_right_to_raise])
    assert "LimitMEMLOCK=" in record(daemon, home, "true", status=125).stderr
    record(daemon, home, "true", uid=0)


def test_a_reload_narrows_at_once_and_never_widens(start, programs, home):
    daemon = start(OPEN)
    with running([programs / "workload", "wait", 0], USER) as target, recording(daemon, home, "-p", target.pid) as process:
        daemon.config.write_text("[Daemon]\nDefaultSets=no\nSample=trusted\n")
        daemon.call("Reload")
        assert "Sample=trusted" in process.communicate(timeout=TIMEOUT)[1]

    daemon = start("[Daemon]\nDefaultSets=no\n")
    daemon.config.write_text(OPEN)
    assert "only with a restart" in daemon.call("Reload")["warnings"][0]
    assert "only a restart widens it" in record(daemon, home, "true", status=125).stderr


def test_a_daemon_that_ends_leaves_a_file_and_the_command(start, programs, home):
    daemon = start(OPEN)
    with recording(daemon, home, "sh", "-c", f"{programs}/split 0.2; read line; touch ran") as process:
        wait_until(lambda: (home / "perf.data").stat().st_size > 4000, "samples")
        daemon.stop()
        assert "the command runs on" in process.communicate("\n", TIMEOUT)[1] and process.returncode == 125
    assert recorded(home).samples and (home / "ran").exists()


def test_the_method_wants_an_upgrade_and_no_other_takes_one(sampling):
    assert "upgrade" in sampling.refusal("Sample").message
    with sampling.connect() as connection:
        connection.send(b'{"method":"io.perfcount.Status","upgrade":true}\0')
        assert connection.receive()["error"] == "io.perfcount.BadRequest"
