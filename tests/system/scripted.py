"""A server that says what a test tells it to: what the real daemon cannot be made to say on every machine."""

import contextlib
import json
import socket
import threading

from harness import Daemon

SECOND = 1_000_000_000
# A name with everything that could break out of a field, a line or a terminal.
HOSTILE = 'a"b,c\\d\ne\x1b[31m\x9b\udcff'
HOSTILE_SHOWN = 'a"b,c\\d\\x0ae\\x1b[31m\\xc2\\x9b\\xff'
HANG_UP = object()


def event(value, state="counted", **more):
    return {"state": state, "value": value, "raw": value, "enabled_ns": SECOND, "running_ns": SECOND, **more}


def reading(events, **more):
    return {"epoch": "e", "time_ns": SECOND, "realtime_ms": 1_700_000_000_250, "events": events, **more}


def sets(**readings):
    return {"host": "h", "sets": readings}


def refusal(name, **parameters):
    return json.dumps({"error": name if "." in name else f"io.perfcount.{name}", "parameters": parameters}).encode()


class Scripted:
    """ANSWERS maps a method to its reply's parameters, to a whole reply as bytes, to a list of those for a stream, or
    to a function from the call's parameters to any of these. A method that is not there gets no answer."""

    client, client_command = Daemon.client, Daemon.client_command

    def __init__(self, programs, path, **answers):
        self.programs, self.socket, self.answers, self.calls = programs, path, answers, []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def stop(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def asked(self, method):
        return [parameters for name, parameters in self.calls if name == method]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self.listener.accept()[0],), daemon=True).start()

    def _serve(self, connection):
        pending = b""
        with connection, contextlib.suppress(OSError):
            while data := connection.recv(1 << 16):
                *requests, pending = (pending + data).split(b"\0")
                if not all(self._answer(connection, json.loads(request)) for request in requests):
                    return

    def _answer(self, connection, call):
        method = call["method"].rpartition(".")[2]
        self.calls.append((method, call["parameters"]))
        answer = self.answers.get(method, [])
        answer = answer(call["parameters"]) if callable(answer) else answer
        for reply in answer if isinstance(answer, list) else [answer]:
            if reply is HANG_UP:
                return False
            if not isinstance(reply, bytes):
                message = {"parameters": reply, "continues": call.get("more", False)}
                reply = json.dumps(message, ensure_ascii=False).encode(errors="surrogateescape")
            connection.sendall(reply + b"\0")
        return True
