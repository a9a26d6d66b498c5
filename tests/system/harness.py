"""Runs the real programs for the system tests, and speaks Varlink to them."""

import array
import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PERFCOUNT_BUILD", SOURCE / "build")).resolve()
# Ids that no account has.
USER, OTHER_USER = 54321, 54322
TIMEOUT = 30


def need(condition, reason):
    """Skips for a person who lacks something, and fails in CI."""
    if condition:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def need_root():
    need(os.geteuid() == 0, "needs root")


def need_tool(name):
    need(shutil.which(name), f"needs {name}")


def outside_data(name):
    folder = os.environ.get("PERFCOUNT_TEST_DATA")
    if not folder or not (Path(folder) / name).exists():
        pytest.skip(f"needs {name} in $PERFCOUNT_TEST_DATA")
    return Path(folder) / name


def stage_programs(folder):
    folder.chmod(0o755)
    for built in ("daemon", "client", "tests/system/programs"):
        for path in (BUILD / built).glob("*"):
            if path.is_file() and os.access(path, os.X_OK):
                shutil.copy(path, folder)
    if client := os.environ.get("PERFCOUNT_CLIENT"):
        shutil.copy(client, folder)


def as_user(uid, groups=()):
    """Arguments for subprocess that run it under UID, with the gid of the same number."""
    return {"user": uid, "group": uid, "extra_groups": list(groups)} if uid else {}


def capture(command, **options):
    """Runs COMMAND to its end, whatever its status, and keeps its output as text."""
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False, **options)


def wait_until(condition, what, timeout=TIMEOUT):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


@contextlib.contextmanager
def credentials(uid, groups=()):
    """Takes on a user's effective ids, which a socket remembers from its connect()."""
    if not uid:
        yield
        return
    before = os.getgroups()
    os.setgroups(list(groups))
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(before)


class Refusal(Exception):
    def __init__(self, reply):
        super().__init__(reply)
        self.error = reply["error"].rpartition(".")[2]
        self.parameters = reply.get("parameters", {})
        self.message = self.parameters.get("message", "")


def encode(method, more=False, **parameters):
    call = {"method": method if "." in method else f"io.perfcount.{method}", "parameters": parameters}
    return json.dumps({**call, "more": True} if more else call).encode() + b"\0"


class Connection:
    def __init__(self, path, uid=0, groups=()):
        self.socket = socket.socket(socket.AF_UNIX)
        self.pending = b""
        try:
            with credentials(uid, groups):
                self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(TIMEOUT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def send(self, data, fds=()):
        if fds:
            data = data[self.socket.sendmsg([data], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds))]) :]
        if data:
            self.socket.sendall(data)

    def receive(self):
        """The next whole reply, or None at the end of the connection."""
        while b"\0" not in self.pending:
            try:
                data = self.socket.recv(1 << 16)
            except ConnectionResetError:
                data = b""
            if not data:
                return None
            self.pending += data
        message, _, self.pending = self.pending.partition(b"\0")
        return json.loads(message.decode())

    def result(self):
        reply = self.receive()
        assert reply is not None, "the daemon closed the connection"
        if "error" in reply:
            raise Refusal(reply)
        return reply["parameters"]

    def call(self, method, fds=(), **parameters):
        self.send(encode(method, **parameters), fds)
        return self.result()

    def refusal(self, method, **parameters):
        with pytest.raises(Refusal) as caught:
            self.call(method, **parameters)
        return caught.value


class Daemon:
    """perfcountd on a private socket. PREFIX is a command that runs it, such as prlimit."""

    def __init__(self, programs, folder, config="", prefix=(), arguments=(), uid=0, files=None, **popen):
        folder.mkdir(exist_ok=True)
        os.chown(folder, uid, uid)
        self.programs, self.folder = programs, folder
        self.socket, self.config, self.log = folder / "socket", folder / "perfcountd.conf", folder / "log"
        self.config.write_bytes(config if isinstance(config, bytes) else config.encode())
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        self.command = [programs / "perfcountd", "--config", self.config, "--socket", self.socket, *arguments]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([*prefix, *self.command], stderr=log, **as_user(uid), **popen)
        self.stopped = False
        try:
            self.pid = wait_until(self._answer, "the daemon")["pid"]
        except BaseException:
            self.process.kill()
            raise

    def _answer(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
            return self.call("Status")
        return None

    def stop(self, expected=0):
        if self.stopped:
            return
        self.stopped = True
        self.process.terminate()
        try:
            status = self.process.wait(TIMEOUT)
        finally:
            self.process.kill()
        log = self.log.read_text(errors="replace")
        assert status == expected and "Sanitizer" not in log and "runtime error" not in log, log

    def connect(self, uid=0, groups=()):
        return Connection(self.socket, uid, groups)

    def call(self, method, caller=0, **parameters):
        with self.connect(caller) as connection:
            return connection.call(method, **parameters)

    def refusal(self, method, caller=0, **parameters):
        with self.connect(caller) as connection:
            return connection.refusal(method, **parameters)

    def read(self, name, caller=0, **parameters):
        """A reading of one set, taken after the call."""
        return self.call("Read", caller, sets=[name], **{"max_age_ms": 0, **parameters})["sets"][name]

    def client_command(self, *arguments):
        return [self.programs / "perfcount", "--socket", self.socket, *map(str, arguments)]

    def client(self, *arguments, uid=0, groups=(), status=0, **options):
        """Runs perfcount, and checks its exit status unless STATUS is None."""
        options = {"capture_output": True, "text": True, "timeout": 2 * TIMEOUT, "cwd": "/", **options}
        done = subprocess.run(self.client_command(*arguments), check=False, **as_user(uid, groups), **options)
        assert status in (None, done.returncode), f"status {done.returncode}\n{done.stdout}{done.stderr}"
        return done
