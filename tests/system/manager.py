"""Enough of systemd to test restarts without it: a socket to activate by, notifications, and a descriptor store."""

import fcntl
import os
import socket
import subprocess
import sys
import threading

from harness import TIMEOUT, Connection

# Puts the descriptors in their places and names the pid, as only the process itself can before it executes.
LAUNCH = """
import os, sys
fds = [int(fd) for fd in sys.argv[1].split(",")]
for place, fd in enumerate(fds, 3):
    os.dup2(fd, place)
    os.close(fd)
os.execve(sys.argv[2], sys.argv[2:], {**os.environ, "LISTEN_PID": str(os.getpid()), "LISTEN_FDS": str(len(fds))})
"""


class Manager:
    def __init__(self, programs, folder, config):
        self.programs, self.folder, self.config = programs, folder, folder / "perfcountd.conf"
        self.config.write_text(config)
        self.listener, self.notices = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        for endpoint, name in ((self.listener, "socket"), (self.notices, "notify")):
            endpoint.bind(str(folder / name))
            (folder / name).chmod(0o666)
        self.listener.listen()
        self.store, self.heard, self.process = {}, [], None
        self.caught_up = threading.Semaphore(0)
        self.thread = threading.Thread(target=self._listen, daemon=True)
        self.thread.start()

    def _listen(self):
        while True:
            message, fds, _, _ = socket.recv_fds(self.notices, 4096, 1)
            fields = dict(line.split("=", 1) for line in message.decode().splitlines())
            self.heard.append(fields)
            if "FDSTORE" in fields:
                assert fields["FDPOLL"] == "0"
                self.store[fields["FDNAME"]] = fds[0]
            elif "FDSTOREREMOVE" in fields and fields["FDNAME"] in self.store:
                os.close(self.store.pop(fields["FDNAME"]))
            elif "MARK" in fields:
                self.caught_up.release()
                if fields["MARK"] == "last":
                    return

    def catch_up(self, mark="next"):
        self.notices.sendto(f"MARK={mark}".encode(), str(self.folder / "notify"))
        assert self.caught_up.acquire(timeout=TIMEOUT)

    def start(self, **environment):
        self.catch_up()
        # systemd gives them back in an order of its own.
        passed = {"varlink": self.listener.fileno(), **dict(sorted(self.store.items()))}
        copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 3 + len(passed)) for fd in passed.values()]
        command = [sys.executable, "-ISc", LAUNCH, ",".join(map(str, copies)), self.programs / "perfcountd"]
        environment.update(NOTIFY_SOCKET=str(self.folder / "notify"), LISTEN_FDNAMES=":".join(passed))
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen([*command, "--config", self.config], pass_fds=copies, stderr=log, env={**os.environ, **environment})
        for fd in copies:
            os.close(fd)

    def stop(self, number):
        self.process.send_signal(number)
        self.process.wait(TIMEOUT)
        self.catch_up()

    def restart(self, number):
        self.stop(number)
        self.start()

    def close(self):
        self.process.terminate()
        self.process.wait(TIMEOUT)
        self.catch_up("last")
        for fd in self.store.values():
            os.close(fd)
        self.listener.close()
        self.notices.close()
        assert "Sanitizer" not in self.log() and "runtime error" not in self.log(), self.log()

    def log(self):
        return (self.folder / "log").read_text()

    def connect(self, uid=0):
        return Connection(self.folder / "socket", uid)

    def call(self, method, caller=0, **parameters):
        with self.connect(caller) as connection:
            return connection.call(method, **parameters)

    def read(self, name, caller=0, **parameters):
        return self.call("Read", caller, sets=[name], **parameters)["sets"][name]
