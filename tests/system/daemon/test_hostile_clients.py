"""
Clients at their worst, while a well-behaved user must be served throughout.

PERFCOUNT_SOAK_SECONDS makes the mixed load run longer, and PERFCOUNT_SEED gives it another course.
"""

import contextlib
import os
import random
import resource
import select
import signal
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import OTHER_USER, TIMEOUT, USER, as_user, encode, need, wait_until

pytestmark = pytest.mark.threaded

READ = encode("Read", sets=["system"])


def resident_kib(pid):
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0])


def is_sanitized(daemon):
    """A sanitizer's own memory dwarfs the daemon's, and grows with each new thread and call stack."""
    return "san.so" in Path(f"/proc/{daemon.pid}/maps").read_text()


def held_by(daemon):
    """Its descriptors, but for the one inotify instance, which it makes for the first cgroup and then keeps."""
    held = []
    for path in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            held.append(os.readlink(path))
    assert held.count("anon_inode:inotify") <= 1
    return [name for name in held if name != "anon_inode:inotify"]


def usage_of(daemon, uid):
    return next((row for row in daemon.call("Status")["usage"] if row["uid"] == uid), None)


@pytest.fixture
def watched(start):
    """start(), with another user reading all the while, and a check at the end that nothing stays charged or open."""
    stop, served, threads = threading.Event(), [], []

    def read_on(client):
        with client:
            while not stop.wait(0.01):
                served.append(None)
                served[-1] = client.call("Read", sets=["system"])["sets"]["system"]["events"]["cpu-clock"]["value"]

    def start_watched(config="", **options):
        # Freed memory and stacks must be used again for the bounds on memory to mean anything.
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1:detect_stack_use_after_return=0"
        daemon = start(config, env={**os.environ, "ASAN_OPTIONS": sanitizer}, **options)
        client = daemon.connect(OTHER_USER)
        client.call("Status")
        with daemon.connect() as root:
            wait_until(lambda: root.call("Status")["clients"] == 2, "the start to settle")
            threads.append((threading.Thread(target=read_on, args=(client,)), daemon, len(held_by(daemon)) - 1))
        threads[0][0].start()
        return daemon

    yield start_watched
    thread, daemon, descriptors = threads[0]
    try:
        wait_until(lambda: usage_of(daemon, USER) is None, "the user's account to empty")
        wait_until(lambda: len(held_by(daemon)) == descriptors, "the descriptors to be closed")
        wait_until(lambda: served or not thread.is_alive(), "a first reading")
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()
    assert served == sorted(served)


@pytest.fixture
def many_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    need(before[1] >= 12000, "needs a hard limit of 12,000 descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def send_until_full(client, data):
    client.socket.setblocking(False)
    with contextlib.suppress(BlockingIOError, BrokenPipeError, ConnectionResetError):
        while True:
            client.socket.send(data)


def test_clients_that_never_read_are_held_back_and_then_refused(watched):
    daemon = watched("[Daemon]\nMaxQueuedBytes=256K")
    with contextlib.ExitStack() as stack:
        for _ in range(30):
            send_until_full(stack.enter_context(daemon.connect(USER)), encode("Read", raw=True) * 100)
        wait_until(lambda: "MaxQueuedBytes=" in daemon.log.read_text(), "a refusal")
        assert usage_of(daemon, USER)["queued_bytes"] < 256 * 1024 + 30 * 32 * 1024
    assert daemon.log.read_text().count("dropped a client") <= 10


def test_a_request_that_is_never_finished_times_out_even_a_byte_at_a_time(watched):
    daemon = watched("[Daemon]\nRequestTimeout=300ms")
    with daemon.connect(USER) as idle, daemon.connect(USER) as client:
        while not select.select([client.socket], [], [], 0.02)[0]:
            with contextlib.suppress(BrokenPipeError):
                client.send(b" ")
        assert client.receive()["parameters"]["limit"] == "RequestTimeout" and client.receive() is None
        assert idle.call("Status")


def test_a_hundred_thousand_pipelined_calls_are_all_answered(watched):
    daemon, count = watched(), 100_000
    with daemon.connect(USER) as client:
        sender = threading.Thread(target=lambda: [client.send(READ * 1000) for _ in range(count // 1000)])
        sender.start()
        answered = 0
        while answered < count:
            data = client.socket.recv(1 << 20)
            assert data and b'"error"' not in data
            answered += data.count(0)
        sender.join()
    assert answered == count


def lingering_socket(stack):
    """A loopback connection whose last close waits for an hour."""
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    sender = socket.create_connection(listener.getsockname())
    stack.enter_context(listener.accept()[0])
    sender.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            sender.send(bytes(1 << 16))
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
    return sender


@pytest.mark.parametrize("way", ["with a call", "as a pidfd", "out of band", "never read"])
def test_descriptors_that_are_slow_to_close_stall_nobody(watched, way):
    daemon = watched()
    with contextlib.ExitStack() as stack:
        with daemon.connect(USER) as client:
            # Behind a stream and a full buffer, the daemon does not look at it before we have let go of it.
            if way == "never read":
                client.send(encode("Watch", more=True) + READ * 200)
                wait_until(lambda: usage_of(daemon, USER) and usage_of(daemon, USER)["queued_bytes"], "the requests")
            request = encode("Measure", pidfds=1) if way == "as a pidfd" else READ
            with lingering_socket(stack) as slow:
                control = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", slow.fileno()))]
                client.socket.sendmsg([request[:1]], control, socket.MSG_OOB if way == "out of band" else 0)
            client.send(request[1:])
            if way != "never read":
                assert ("error" in client.receive()) == (way == "as a pidfd")
                assert client.call("Host")
        wait_until(lambda: usage_of(daemon, USER) is None, "the close")


def test_descriptors_beyond_the_quota_end_the_connection_and_are_refunded(watched):
    daemon = watched("[Daemon]\nMaxDescriptors=20")
    with daemon.connect(USER) as client, open(os.devnull) as null:
        client.send(READ, [null.fileno()] * 100)
        assert client.receive()["parameters"]["limit"] == "MaxDescriptors"
    wait_until(lambda: usage_of(daemon, USER) is None, "the refund")
    assert daemon.call("Read", USER)["sets"]


def test_a_flood_of_descriptors_ends_the_connection(watched):
    daemon = watched()
    with daemon.connect(USER) as client, open(os.devnull) as null:
        for _ in range(2):
            client.send(b" ", [null.fileno()] * 253)
        assert client.receive()["parameters"]["limit"] == "MaxDescriptors"


@pytest.mark.release
def test_five_thousand_connections_fit_in_bounded_memory_and_the_surplus_is_refused(watched, many_descriptors):
    daemon = watched("[Daemon]\nMaxConnections=5000")
    before = resident_kib(daemon.pid)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(daemon.connect(USER)) for _ in range(5000)]
        for client in clients:
            client.send(READ)
        assert all("sets" in client.result() for client in clients)
        assert resident_kib(daemon.pid) - before < 5000 * (8 if is_sanitized(daemon) else 2)
        with daemon.connect(USER) as surplus:
            assert surplus.receive()["parameters"]["limit"] == "MaxConnections"
        assert daemon.call("Status")["clients"] >= 5002


def test_running_out_of_descriptors_at_accept_neither_spins_nor_lasts(start):
    daemon = start(uid=USER)

    def limit_to(soft):
        subprocess.run(["prlimit", f"--pid={daemon.pid}", f"--nofile={soft}:"], check=True, **as_user(USER))

    with daemon.connect() as earlier:
        cpu_ms = earlier.call("Status")["cost"]["cpu_ms"]
        limit_to(3)
        with daemon.connect() as waiting:
            waiting.send(READ)
            wait_until(lambda: "cannot accept a client" in daemon.log.read_text(), "the complaint")
            time.sleep(0.5)
            assert earlier.call("Status")["cost"]["cpu_ms"] - cpu_ms < 250
            limit_to(1000)
            assert "sets" in waiting.result()


def test_measurements_are_refused_by_name_past_the_quota(watched, programs):
    daemon = watched("[Daemon]\nMaxMeasurements=2\nMaxDescriptors=40")
    command = [programs / "workload", "threads", "50", "wait", "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **as_user(USER)) as target:
        target.stdout.readline()
        with daemon.connect(USER) as client:
            assert client.refusal("Measure", pids=[target.pid]).parameters["limit"] == "MaxDescriptors"
            wait_until(lambda: usage_of(daemon, USER)["measurements"] == 0, "the refund")
            for _ in range(2):
                client.call("Measure", pids=[target.pid], threads=[target.pid])
            assert client.refusal("Measure", pids=[target.pid], threads=[target.pid]).parameters["limit"] == "MaxMeasurements"
        assert daemon.call("Measure", pids=[target.pid])["threads"] == 51


def test_counters_that_do_not_open_are_paid_for_too(watched):
    daemon = watched("[Daemon]\nMaxHeldBytes=4M\nMaxDescriptors=1500")
    unknown = ",".join(["software/config=99/"] * 1000)
    command = {"args": ["cat"], "stdin": subprocess.PIPE, **as_user(USER)}
    with subprocess.Popen(**command) as first, subprocess.Popen(**command) as second, daemon.connect(USER) as client:
        assert client.refusal("Measure", pids=[first.pid, second.pid], events=[unknown]).parameters["limit"] == "MaxDescriptors"
        wait_until(lambda: usage_of(daemon, USER)["held_bytes"] == 0, "the refund")
        for _ in range(2):
            client.call("Measure", pids=[first.pid], events=[unknown])
        assert client.refusal("Measure", pids=[first.pid], events=[unknown]).parameters["limit"] == "MaxHeldBytes"


@pytest.mark.release
def test_one_users_heaviest_streams_fit_in_the_default_limits(watched, many_descriptors):
    # On a loaded machine, a sanitized daemon may take more than the usual 10 s to read all these requests.
    daemon = watched("[Daemon]\nRequestTimeout=5min\n")
    before = resident_kib(daemon.pid)
    heavy = [{"sets": ["system"] * 6000}, {"events": ["{" + ",".join(["cs"] * 1000) + "}"]}]
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(daemon.connect(USER)) for _ in range(400)]
        for number, client in enumerate(clients):
            client.send(encode("Watch", more=True, interval_ms=2000, **heavy[number % 2]))
        limits = {client.receive()["parameters"].get("limit") for client in clients}
        assert limits == {None, "MaxHeldBytes"}
        assert is_sanitized(daemon) or resident_kib(daemon.pid) - before < (128 + 16) * 1024


def test_work_that_waits_for_a_client_who_has_gone_is_never_done(watched):
    daemon = watched()
    opener = daemon.call("Status")["opener_pid"]
    os.kill(opener, signal.SIGSTOP)
    try:
        with contextlib.ExitStack() as stack:
            for _ in range(50):
                stack.enter_context(daemon.connect(USER)).send(encode("Explain", events="cs"))
            wait_until(lambda: daemon.call("Status")["clients"] == 52, "the calls")
        wait_until(lambda: usage_of(daemon, USER)["connections"] == 1, "all but the one that has started to be dropped", 10)
    finally:
        os.kill(opener, signal.SIGCONT)


@contextlib.contextmanager
def being(uid):
    """Children get the user's ids without as_user(), which makes subprocess copy all of Python for each."""
    groups = os.getgroups()
    os.setgroups([])
    os.setresgid(uid, uid, 0)
    os.setresuid(uid, uid, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups(groups)


def test_a_thousand_clients_killed_in_mid_measurement_leave_nothing_open(watched, programs):
    daemon, chance = watched(), random.Random(4)
    command = {"args": [programs / "workload", "wait", "0"], "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with being(USER):
        for _ in range(1000):
            # The process is the target, and holds the last copy of the socket. It dies before the open, during it, or after.
            with daemon.connect() as client:
                victim = subprocess.Popen(**command, pass_fds=[client.socket.fileno()])
                # Until its exec is over, it has root's saved uid.
                assert victim.stdout.readline() == b"ready\n"
                client.send(encode("Measure", pids=[victim.pid], events=["{cs,faults},task-clock"]))
                if chance.random() < 0.5:
                    assert client.result()["threads"] == 1
                    client.send(encode("WatchMeasurement", more=True, id=1))
            time.sleep(chance.uniform(0, 0.001))
            with victim:
                victim.kill()
    wait_until(lambda: daemon.call("Status")["measurements"] == 0, "the measurements to close")


@pytest.mark.release
def test_mixed_load_with_reloads_leaves_memory_and_descriptors_flat(watched, programs):
    seconds = float(os.environ.get("PERFCOUNT_SOAK_SECONDS", "6"))
    chance = random.Random(int(os.environ.get("PERFCOUNT_SEED", "1")))
    base = "[Set system]\nPublicInterval=10ms\nInterval=50ms\nHistory=1s\n"
    configs = [base, base + "[Set a]\nEvents=cs,faults,migrations,cpu-clock,minor-faults\nAccess=everyone", base + "[Set a]\nEvents=cs\nCGroups=/", "[Bad"]
    daemon = watched(base)
    command = [programs / "workload", "threads", "3", "wait", "0"]

    def load(requests, duration):
        clients, end = [], time.monotonic() + duration
        while time.monotonic() < end:
            if len(clients) < 20:
                clients.append(daemon.connect(chance.choice([0, USER])))
            client = chance.choice(clients)
            request = chance.choice(requests)
            roll = chance.random()
            with contextlib.suppress(BlockingIOError, BrokenPipeError, ConnectionResetError):
                client.socket.setblocking(False)
                client.socket.send(request[: chance.randrange(len(request))] if roll < 0.03 else request)
                client.socket.recv(1 << 20)
            if roll < 0.15:
                clients.remove(client)
                client.close()
            if roll > 0.99:
                daemon.config.write_text(chance.choice(configs))
            time.sleep(0.0005)
        for client in clients:
            client.close()
        daemon.config.write_text(base)
        daemon.call("Reload")
        wait_until(lambda: daemon.call("Status")["clients"] == 2, "the clients to be gone", 2 * TIMEOUT)
        # A long run rests until the daemon has given back what the burst took, which is within 20 s.
        time.sleep(21 if seconds >= 60 else 0)
        return resident_kib(daemon.pid), len(held_by(daemon))

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **as_user(USER)) as target:
        target.stdout.readline()
        requests = [
            *(encode(method) for method in ("Status", "Host", "Reload", "Read")),
            encode("Read", raw=True, last_ms=200, max_age_ms=0),
            encode("Read", events=["faults"], by="core"),
            encode("History", set="system"),
            encode("Watch", more=True, interval_ms=10),
            encode("Watch", more=True, sets=["a"], interval_ms=15, by="cpu"),
            encode("Lease", more=True, for_ms=20),
            encode("List", pattern="software"),
            encode("Explain", events="{cs,cycles}"),
            encode("Measure", pids=[target.pid]),
            encode("Measure", cpus="all", events=["cs"]),
            encode("WatchMeasurement", more=True, id=1, interval_ms=10, window=True),
            *(encode(f"{verb}Measurement", id=1) for verb in ("Read", "Pause", "Resume", "Close")),
        ]
        memory, descriptors = zip(*(load(requests, seconds / 6) for _ in range(6)))
    requests = daemon.call("Status")["cost"]["requests"]
    print(f"{requests} requests; after each sixth, {memory} KiB anonymous and {descriptors} descriptors")
    assert is_sanitized(daemon) or memory[-1] - memory[1] < (256 if seconds >= 60 else 2048)
