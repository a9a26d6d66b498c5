"""perfcount bpf: the machine's BPF programs, and what they cost."""

import contextlib
import fcntl
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import SOURCE, TIMEOUT, USER, capture, encode, need, need_root, need_tool, wait_until
from interface import Interface
from loaded_bpf import HELPER, NAME, WITH_CAPABILITY, assert_agreement, hold

QUIET = WITH_CAPABILITY + "DefaultSets=no\n"
GROUP = 54400
CAP_SYS_ADMIN = 1 << 21
INTERFACE = Interface((SOURCE / "daemon/server/io.perfcount.varlink").read_text())
# Runs a command for which the bpf(2) command with the number argv[1] fails with the errno argv[2].
REFUSE_COMMAND = """
import ctypes, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
first_argument_is = (ctypes.c_uint32 * 6)(0, 4, int(sys.argv[1]), 0, 0, 0)
call = seccomp.seccomp_syscall_resolve_name(b"bpf")
assert seccomp.seccomp_rule_add_array(rules, 0x50000 | int(sys.argv[2]), call, 1, first_argument_is) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[3], sys.argv[3:])
"""
PROG_GET_FD_BY_ID, BTF_GET_FD_BY_ID, ENABLE_STATS = 13, 19, 32


def refusing(command, error):
    return [sys.executable, "-c", REFUSE_COMMAND, str(command), str(error)]


@pytest.fixture
def held(programs):
    """Three programs. The statistics' switch is the machine's, so suites that run side by side take turns."""
    need_root()
    with open(__file__) as lock, hold(programs / "bpf_programs", 3) as running:
        fcntl.flock(lock, fcntl.LOCK_EX)
        need(not running.run(), "needs the kernel's BPF statistics to be off")
        yield running
        wait_until(lambda: not running.run(), "the statistics to go off")


@contextlib.contextmanager
def measuring(daemon, held, *arguments):
    """A client whose window has begun."""
    with subprocess.Popen(daemon.client_command("bpf", *arguments), stdout=subprocess.PIPE, text=True) as client:
        try:
            wait_until(lambda: held.run() or client.poll() is not None, "the statistics")
            yield client
        finally:
            client.kill()


def measure(daemon, held, work, *arguments):
    """The output for a window that has all of WORK in it, and what that returned."""
    for time in ("300ms", "2s", "15s"):
        with measuring(daemon, held, "--stats", time, *arguments) as client:
            result = work()
            was_in_time = held.run()
            output = client.communicate(timeout=TIMEOUT)[0]
            assert client.returncode == 0
        if was_in_time:
            return output, result
    pytest.fail("the work outlasted every window")


def bpftool(*arguments):
    done = capture(["bpftool", "--json", *arguments])
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def by_id(listing):
    return {program["id"]: program for program in listing["programs"]}


def test_the_listing_is_bpftools_over_several_batches(start, programs):
    need_tool("bpftool")
    daemon = start(WITH_CAPABILITY)
    with hold(programs / "bpf_programs", 150) as running:
        before = bpftool("prog"), bpftool("btf")
        listing = json.loads(daemon.client("bpf", "--json").stdout)
        assert_agreement(listing, (before[0], bpftool("prog")), (before[1], bpftool("btf")))
    INTERFACE.check(INTERFACE.replies["Bpf"], listing, "Bpf")
    assert listing["window_ns"] is None and by_id(listing)[running.id]["name"] == NAME
    assert sum(program["functions"] == [NAME, HELPER] for program in listing["programs"]) >= 150
    assert any(not program["name"] and not program["functions"] for program in listing["programs"])


def test_a_compilers_btf_gives_the_functions_that_bpftool_finds(start, held):
    """The daemon's own program is clang's work."""
    need_tool("bpftool")
    listing = start(WITH_CAPABILITY).call("Bpf")
    assert by_id(listing)[held.id]["functions"] == [NAME, HELPER]
    for program in {program["name"]: program for program in listing["programs"]}.values():
        done = capture(["bpftool", "prog", "dump", "xlated", "id", str(program["id"])])
        if done.returncode == 0:
            assert program["functions"] == re.findall(r"^\w.*?(\w+)\(.*\):$", done.stdout, re.M)


def test_the_table(start, held):
    lines = start(QUIET).client("bpf").stdout.splitlines()
    assert lines[0].split() == ["ID", "PROGRAM", "TYPE", "TAG", "LOADER", "SIZE", "BTF", "FUNCTIONS"]
    row = rf" *{held.id} +{NAME} +socket_filter +[0-9a-f]{{16}} +root +32 B +\d+ +{NAME}, {HELPER}"
    assert any(re.fullmatch(row, line) for line in lines), lines
    if (vmlinux := Path("/sys/kernel/btf/vmlinux")).exists():
        assert any(line.split()[1:] == ["vmlinux", f"{vmlinux.stat().st_size / 2**20:.1f}", "MiB"] for line in lines)


def test_statistics_have_exactly_the_runs_of_their_window(start, held):
    daemon = start(QUIET)
    held.run(500)
    # The kernel's totals go on from one window to the next.
    for runs in (40000, 123):
        listing = json.loads(measure(daemon, held, lambda runs=runs: held.run(runs), "--json")[0])
        INTERFACE.check(INTERFACE.replies["Bpf"], listing, "Bpf")
        program = by_id(listing)[held.id]
        assert program["run_count"] == runs and 0 < program["run_time_ns"] < listing["window_ns"]
        assert listing["window_ns"] >= 300e6 and not held.run(500)
        times = [program["run_time_ns"] for program in listing["programs"]]
        assert times == sorted(times, reverse=True) and times[-1] == 0


def test_a_program_that_comes_during_the_window_has_all_its_runs(start, held, programs):
    def load_and_run():
        late = stack.enter_context(hold(programs / "bpf_programs", 1))
        late.run(7000)
        return late.id

    with contextlib.ExitStack() as stack:
        output, late_id = measure(start(QUIET), held, load_and_run)
    assert re.search(rf"^ *{late_id} +{NAME} +socket_filter +7,000 +\d", output, re.M), output
    assert re.search(rf"^ *{held.id} +{NAME} +socket_filter +0 +- +0", output, re.M), output


def test_the_costs_in_the_table(scripted):
    program = {"id": 7, "name": "a\x1b[2J", "type": "xdp", "tag": "00", "uid": USER, "size_bytes": 2048, "functions": []}
    server = scripted(Bpf={"programs": [{**program, "run_count": 4000, "run_time_ns": 10**8}], "btf": [], "window_ns": 2 * 10**9})
    heading, row = server.client("bpf", "--stats", "2").stdout.splitlines()[2:]
    assert dict(zip(heading.split(), row.split())) | {"SIZE": None} == {
        **{"ID": "7", "PROGRAM": r"a\x1b[2J", "TYPE": "xdp", "RUNS": "4,000", "NS/RUN": "25,000", "%CPU": "5.00"},
        **{"TAG": "00", "LOADER": str(USER), "SIZE": None, "BTF": "KiB"},
    }


def test_our_own_program_is_measured_too(start, held):
    daemon = start(WITH_CAPABILITY)
    need("jobs" in daemon.call("Status")["sets"], "needs counting by BPF")
    listing = daemon.call("Bpf", stats_ms=50)
    assert any(program["name"] == "on_switch" and program["run_count"] > 0 for program in listing["programs"])


def test_statistics_go_off_when_the_client_is_killed_and_others_are_served_meanwhile(start, held):
    daemon = start(QUIET)
    with measuring(daemon, held, "--stats", "1h"):
        assert held.id in by_id(daemon.call("Bpf", stats_ms=1)) and held.run()
    wait_until(lambda: not held.run(), "the statistics to go off")


def test_statistics_go_off_in_time_although_the_client_is_stopped(start, held):
    with measuring(start(QUIET), held, "--stats", "200ms") as client:
        client.send_signal(signal.SIGSTOP)
        wait_until(lambda: not held.run(), "the statistics to go off")


@pytest.mark.parametrize("victim, sent, status", [("pid", signal.SIGKILL, -signal.SIGKILL), ("pid", signal.SIGTERM, 0), ("opener_pid", signal.SIGKILL, 1)])
def test_statistics_go_off_when_the_daemon_ends(start, held, victim, sent, status):
    daemon = start(QUIET)
    with measuring(daemon, held, "--stats", "1h") as client:
        os.kill(daemon.call("Status")[victim], sent)
        assert client.wait(TIMEOUT) == 3
        daemon.process.wait(TIMEOUT)
        daemon.stop(status)
        wait_until(lambda: not held.run(), "the statistics to go off")


def test_a_oneway_call_switches_nothing_on(start, held):
    with start(QUIET).connect() as client:
        client.send(json.dumps({"method": "io.perfcount.Bpf", "parameters": {"stats_ms": 3600000}, "oneway": True}).encode() + b"\0")
        assert held.id in by_id(client.call("Bpf")) and not held.run()


def test_neither_process_keeps_anothers_descriptor(start, held):
    daemon = start(QUIET)
    status = daemon.call("Status")

    def bpf_files(pid):
        links = []
        for fd in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(fd))
        return [link for link in links if re.search("bpf|btf", link)]

    with measuring(daemon, held, "--stats", "1h"):
        wait_until(lambda: not bpf_files(status["opener_pid"]), "the opener to close its copy")
        assert bpf_files(status["pid"]) == ["anon_inode:bpf-stats"]


def test_what_goes_between_its_id_and_its_opening_is_skipped(start, held):
    no_programs = start(QUIET, prefix=refusing(PROG_GET_FD_BY_ID, 2)).call("Bpf")
    assert no_programs["programs"] == [] and len(no_programs["btf"]) >= 3
    no_btf = start(QUIET, prefix=refusing(BTF_GET_FD_BY_ID, 2)).call("Bpf")
    assert no_btf["btf"] == [] and (by_id(no_btf)[held.id]["name"], by_id(no_btf)[held.id]["functions"]) == (NAME[:15], [])


@pytest.mark.parametrize("command", [PROG_GET_FD_BY_ID, ENABLE_STATS])
def test_any_other_failure_is_an_error(start, held, command):
    done = start(QUIET, prefix=refusing(command, 1)).client("bpf", "--stats", "1ms", status=1)
    assert "the kernel refused although perfcountd holds CAP_SYS_ADMIN" in done.stderr and not done.stdout


def test_only_trusted_callers_may_ask_and_a_reload_takes_that_away(start, held):
    daemon = start(f"{QUIET}TrustedGroup={GROUP}\n")
    for arguments in ((), ("--stats", "1h")):
        assert "TrustedGroup=" in daemon.client("bpf", *arguments, uid=USER, status=4).stderr
    assert NAME in daemon.client("bpf", uid=USER, groups=[GROUP]).stdout

    with daemon.connect(USER, [GROUP]) as client:
        client.send(encode("Bpf", stats_ms=3600000))
        wait_until(held.run, "the statistics")
        daemon.config.write_text(QUIET)
        daemon.call("Reload")
        assert client.receive()["error"] == "io.perfcount.NotAllowed"


def test_a_missing_capability_is_named_with_its_cure(start):
    done = start(QUIET, prefix=["setpriv", "--bounding-set=-sys_admin"]).client("bpf", status=4)
    assert "CAP_SYS_ADMIN" in done.stderr and "Probe=trusted" in done.stderr


def test_the_opener_keeps_the_capability_only_for_probe_or_where_counting_needs_it(start):
    for config, admitted in (("[Daemon]\n", False), (WITH_CAPABILITY, True)):
        daemon = start(config + "DefaultSets=no\n")
        expected = admitted or daemon.call("Host")["features"]["capability"] == "CAP_SYS_ADMIN"
        status = Path(f"/proc/{daemon.call('Status')['opener_pid']}/status").read_text()
        assert bool(int(re.search(r"CapPrm:\s+(\w+)", status)[1], 16) & CAP_SYS_ADMIN) == expected
        daemon.config.write_text(QUIET)
        daemon.call("Reload")
        daemon.client("bpf", status=0 if expected else 4)


def test_a_bad_time_is_refused(start):
    daemon = start(QUIET)
    for time, cause in (("soon", "takes a time"), ("0", "at least 1ms"), ("61\u00a0m", "1ms to 1h")):
        assert cause in daemon.client("bpf", "--stats", time, status=2).stderr
    assert daemon.refusal("Bpf", stats_ms=0).parameters["parameter"] == "stats_ms"
