"""Whose task it is: capabilities and user namespaces, with both sides of each refusal."""

import contextlib
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from harness import OTHER_USER, TIMEOUT, USER, Connection, capture, need, need_tool, wait_until
from test_stat import rows, running, setuid_copy

SUBUID = 7_000_000
CAP_WAKE_ALARM = 35
ROOTLESS = ["unshare", "-Ur"]


def become(*capabilities, uid=USER):
    held = ",".join(f"+{name}" for name in capabilities) or "-all"
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--inh-caps", held, "--ambient-caps", held]


@pytest.fixture(params=["by hand", "as the unit"])
def daemon(request, start, scratch):
    """With an /etc/subuid of its own. Under the unit neither of its processes is root."""
    need_tool("setpriv")
    need(capture([*become(), *ROOTLESS, "true"]).returncode == 0, "needs user namespaces")
    need(os.path.exists("/etc/subuid"), "needs /etc/subuid")
    (scratch / "subuid").write_text(f"{USER}:{SUBUID}:100\n{OTHER_USER}:{SUBUID + 100}:100\n")
    service = OTHER_USER + 1
    script = f'mount --bind {scratch}/subuid /etc/subuid && chown {service} {scratch}/d0 && exec "$@"'
    unit = become("perfmon", "sys_admin", "dac_read_search", uid=service) if request.param == "as the unit" else []
    return start(prefix=["unshare", "--mount", "sh", "-c", script, "sh", *unit])


@pytest.fixture
def waiter(programs):
    return [programs / "workload", "wait", 0]


def stat(daemon, caller, *arguments):
    return capture([*caller, *daemon.client_command("stat", "-x,", "-e", "faults", *arguments)], cwd="/")


def verdict(daemon, caller, pid):
    """"counted", or the refusal."""
    done = stat(daemon, caller, "-p", pid, "true")
    assert done.returncode == 125 or rows(done.stderr)[0][0].isdigit(), done.stderr
    return "counted" if done.returncode == 0 else done.stderr


@pytest.mark.parametrize(
    "caller",
    [
        become("wake_alarm"),
        [*become(), *ROOTLESS],
        [*become("wake_alarm"), *ROOTLESS, "--pid", "--fork", "--mount-proc"],
        [*become(), *ROOTLESS, *ROOTLESS],
        [*become(), "unshare", "--user"],
        [*become(), "unshare", "--map-current-user"],
        [*become(), *ROOTLESS, "setpriv", "--bounding-set=-sys_ptrace"],
    ],
)
def test_an_ordinary_caller_counts_its_command(daemon, caller):
    done = stat(daemon, caller, "--strict", "true")
    assert done.returncode == 0 and int(rows(done.stderr)[0][0]) > 0, done.stderr


def test_a_tasks_capabilities_must_be_among_the_callers(daemon, waiter):
    with running([*become("wake_alarm", "net_raw"), *waiter]) as task:
        assert verdict(daemon, become("wake_alarm", "net_raw"), task.pid) == "counted"
        assert verdict(daemon, become("wake_alarm", "net_raw", "kill"), task.pid) == "counted"
        for caller in (become(), become("wake_alarm"), become("kill", "net_raw")):
            assert "capabilities that you lack" in verdict(daemon, caller, task.pid)
        assert "another user" in verdict(daemon, become("wake_alarm", "net_raw", uid=OTHER_USER), task.pid)
        assert verdict(daemon, become("sys_ptrace", uid=OTHER_USER), task.pid) == "counted"


@pytest.mark.parametrize("outside", [become(), become("wake_alarm"), become(uid=OTHER_USER), [*become(), *ROOTLESS]])
def test_a_namespace_of_ones_own_gives_no_right_outside_it(daemon, waiter, outside):
    with running([*outside, *waiter]) as task:
        assert "user namespace" in verdict(daemon, [*become(), *ROOTLESS], task.pid)


def test_the_tasks_of_one_namespace_measure_each_other(daemon, waiter):
    def beside(*caller):
        script = f'{waiter[0]} sleep 30000 & "$@" -p $! true; status=$?; kill $!; exit $status'
        command = [*caller, *daemon.client_command("stat", "-e", "faults")]
        return capture([*become(), *ROOTLESS, "sh", "-c", script, "sh", *command])

    assert beside().returncode == 0
    assert "capabilities that you lack" in beside("setpriv", "--bounding-set=-sys_ptrace").stderr


def test_who_made_a_namespace_measures_what_is_in_it(daemon, programs, waiter):
    with running([*become(), *ROOTLESS, programs / "workload", "dumpable", 0, "wait", 0]) as task:
        assert verdict(daemon, become(), task.pid) == "counted"
        assert "user namespace" in verdict(daemon, become(uid=OTHER_USER), task.pid)


@contextlib.contextmanager
def mapped(creator, ids, command):
    """COMMAND in a new user namespace, whose maps root writes, as newuidmap does."""
    script = 'echo ready; read x; exec "$@"'
    with running([*creator, "unshare", "--user", "--keep-caps", "sh", "-c", script, "sh", *command]) as task:
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{task.pid}/{name}").write_text(ids)
        task.stdin.write("\n")
        task.stdin.flush()
        assert task.stdout.readline() == "ready\n", task.stderr.read()
        yield task


def test_a_rootless_container_is_its_users_under_any_uid(daemon, waiter):
    with mapped(become(), f"0 {USER} 1\n1 {SUBUID} 100\n", [*become(uid=33), *waiter]) as task:
        assert verdict(daemon, become(), task.pid) == "counted"
        assert "user namespace" in verdict(daemon, become(uid=OTHER_USER), task.pid)


@pytest.mark.parametrize("ids", [f"0 {USER} 1\n", f"0 {USER} 1\n1 {SUBUID + 100} 100\n", f"0 {USER} 2\n"])
def test_a_container_of_roots_is_not_the_users_whose_uid_it_maps(daemon, waiter, ids):
    with mapped([], ids, [*become(uid=0), *waiter]) as task:
        assert "user namespace" in verdict(daemon, become(), task.pid)


@contextlib.contextmanager
def connected_before(daemon, command):
    """A connection that USER's process made before it executed COMMAND, and that process."""
    with socket.socket(socket.AF_UNIX) as shared:
        script = (
            f"import os, socket, sys; peer = socket.socket(fileno={shared.fileno()}); "
            f"peer.connect('{daemon.socket}'); os.execvp(sys.argv[1], sys.argv[1:])"
        )
        line = [*become(), sys.executable, "-c", script, *map(str, command)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(line, pass_fds=[shared.fileno()], **pipes) as peer:
            assert peer.stdout.readline() == b"ready\n"
            connection = Connection.__new__(Connection)
            connection.socket, connection.pending = shared, b""
            shared.settimeout(TIMEOUT)
            yield connection, peer


def measures(connection, pid):
    pidfd = os.pidfd_open(pid)
    try:
        request = {"method": "io.perfcount.Measure", "parameters": {"events": ["faults"], "pidfds": 1}}
        connection.send(json.dumps(request).encode() + b"\0", [pidfd])
        error = connection.receive().get("error")
    finally:
        os.close(pidfd)
    assert error in (None, "io.perfcount.NotAllowed")
    return error is None


@pytest.mark.parametrize("change", ["setcap", "setuid", "unshare", "exit"])
def test_what_the_peer_gains_after_connecting_does_not_count(daemon, programs, scratch, waiter, change):
    program = [setuid_copy(programs / "workload", scratch)]
    if change == "setuid":
        os.chown(program[0], 0, 0)
        program[0].chmod(0o4755)
    elif change == "setcap":
        program = [shutil.copy(programs / "workload", scratch / "setcap")]
        attribute = struct.pack("<5I", 0x02000001, 0, 0, 1 << CAP_WAKE_ALARM - 32, 0)
        os.setxattr(program[0], "security.capability", attribute)
    else:
        program = [*ROOTLESS, programs / "workload"]

    with contextlib.ExitStack() as stack:
        capable = stack.enter_context(running([*become("wake_alarm"), *waiter]))
        plain = stack.enter_context(running([*become(), *waiter]))
        connection, peer = stack.enter_context(connected_before(daemon, [*program, "dumpable", 1, "wait", 0]))
        assert "CapPrm:\t0000000000000000" not in Path(f"/proc/{peer.pid}/status").read_text()
        if change == "exit":
            peer.kill()
            wait_until(lambda: peer.poll() is not None, "the peer to end")
        assert not measures(connection, capable.pid)
        assert measures(connection, plain.pid) == (change != "unshare")


def test_threads_have_the_callers_numbers(daemon, programs):
    script = f'{programs}/workload threads 2 sleep 30000 & until [ -d /proc/2/task/4 ]; do :; done; "$@"'
    isolated = [*become(), *ROOTLESS, "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh"]
    done = stat(daemon, isolated, "--per-thread", "-p", 2, "true")
    assert [row[0] for row in rows(done.stderr)] == ["workload-2", "workload-3", "workload-4"]


def test_a_calls_extension_keys_are_ignored(start):
    with start().connect(USER) as connection:
        for key, error in (("com.example.trace", None), ("trace", "io.perfcount.BadRequest")):
            connection.send(json.dumps({"method": "io.perfcount.Status", key: {"id": 7}}).encode() + b"\0")
            assert connection.receive().get("error") == error
