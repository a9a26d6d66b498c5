"""Varlink framing, errors, and replies that match the interface."""

import json
import os
import socket
import subprocess
import time

import pytest
from harness import OTHER_USER, SOURCE, USER, as_user, encode, wait_until
from interface import Interface

READ = encode("Read", sets=["system"])


def test_every_reply_matches_the_interface_that_is_served(start):
    daemon = start("[Set system]\nInterval=20ms\nPublicInterval=0\n[Set g]\nEvents=cs,cycles\nCGroups=/\nAccess=everyone")
    description = daemon.call("org.varlink.service.GetInterfaceDescription", interface="io.perfcount")["description"]
    assert description == (SOURCE / "daemon/server/io.perfcount.varlink").read_text()
    interface = Interface(description)
    wait_until(lambda: daemon.call("History", set="system")["time_ns"], "a history")

    calls = [
        ("Read", {"raw": True, "last_ms": 50}),
        ("Read", {"by": "core"}),
        ("Read", {"by": "cgroup", "last_ms": 1}),
        ("History", {"set": "system"}),
        ("Jobs", {}),
        ("Host", {}),
        ("Status", {}),
        ("List", {"all": True, "pattern": "*c*"}),
        ("Explain", {"events": "{cycles,cs},r1,software/config=2/"}),
        ("Measure", {"verbose": True, "detail": 3}),
        ("PauseMeasurement", {"id": 1}),
        ("ResumeMeasurement", {"id": 1}),
        ("ReadMeasurement", {"id": 1, "by": "thread", "raw": True}),
        ("CloseMeasurement", {"id": 1}),
    ]
    streams = [("Watch", {"interval_ms": 10, "raw": True}), ("WatchMeasurement", {"id": 1, "interval_ms": 10}), ("Lease", {})]
    for uid in (0, USER):
        with daemon.connect(uid) as client:
            # This process is root's, whatever ids it connected with.
            for method, parameters in (call for call in calls if uid == 0 or "Measure" not in call[0]):
                interface.check(interface.replies[method], client.call(method, **parameters), method)
    for method, parameters in streams:
        with daemon.connect() as client:
            client.call("Measure")
            interface.check(interface.replies[method], client.call(method, more=True, **parameters), method)
    interface.check(interface.replies["Reload"], daemon.call("Reload"), "Reload")
    # test_bpf_command.py and test_record.py check the replies of the two that are closed by default.
    assert {name for name, _ in calls + streams} | {"Reload", "Bpf", "Sample"} == set(interface.replies)


def test_pipelined_and_split_requests_are_answered_in_order(daemon):
    oneway = json.dumps({"method": "io.perfcount.Host", "oneway": True}).encode() + b"\0"
    oneway += b'{"method":"io.perfcount.Host","upgrade":true,"oneway":true}\0'
    requests = encode("Host") + oneway + READ + encode("Nonsense") + encode("Status")
    for size in (1, 7, len(requests)):
        with daemon.connect(USER) as client:
            for offset in range(0, len(requests), size):
                client.send(requests[offset : offset + size])
            assert "features" in client.result() and "sets" in client.result()
            assert client.receive()["error"] == "org.varlink.service.MethodNotFound"
            assert "version" in client.result()


def test_a_half_closed_watcher_goes_on_and_a_closed_one_is_forgotten(daemon):
    with daemon.connect() as client:
        client.send(encode("Watch", more=True, interval_ms=10))
        client.socket.shutdown(socket.SHUT_WR)
        assert all(client.receive()["continues"] for _ in range(3))
    with daemon.connect() as client:
        client.send(encode("Lease", more=True) + b" " * 30000)
        assert client.result()["active"]
    wait_until(lambda: daemon.call("Status")["clients"] == 1, "both to be forgotten")
    assert daemon.call("Status")["leases"] == []


BAD_REQUESTS = [
    (b"", "BadRequest", "not JSON"),
    (b"nonsense", "BadRequest", "not JSON"),
    (b'{"method":"io.perfcount.Read"} x', "BadRequest", "not JSON"),
    (b'{"method":"io.perfcount.Read"', "BadRequest", "ends early"),
    (b'{"method":"\xff"}', "BadRequest", "utf-8"),
    (b"[]", "BadRequest", "an object"),
    (b"{}", "BadRequest", "no method"),
    (b'{"method":7}', "BadRequest", "wrong type"),
    (b'{"method":"io.perfcount.Read","params":{}}', "BadRequest", "'params'"),
    (b"[" + b"{}," * 20000, "LimitExceeded", "MaxRequestEvents="),
    (encode("Read", cgroups=["*[" + "Z" * 300 + "]"]), "LimitExceeded", "wildcards"),
    (encode("Read", cgroups=["a/../b"]), "BadValue", "a/../b"),
    (b"[" * 100, "LimitExceeded", "MaxRequestDepth="),
    (b" " * 300000, "LimitExceeded", "MaxRequestBytes="),
    (encode("Raed"), "MethodNotFound", "io.perfcount.Read"),
    (encode("org.example.Read"), "InterfaceNotFound", "io.perfcount"),
    (encode("org.varlink.service.GetInterfaceDescription"), "InvalidParameter", "interface"),
    (encode("org.varlink.service.GetInterfaceDescription", interface="a.b"), "InterfaceNotFound", "a.b"),
    (encode("Watch"), "ExpectedMore", "more"),
    (encode("Watch", more=True, interval_ms=1), "LimitExceeded", "ShortestInterval="),
    (encode("Read", set=["system"]), "InvalidParameter", "did you mean 'sets'"),
    (encode("Read", sets="system"), "InvalidParameter", "array of strings"),
    (encode("Read", sets=["system\0"]), "InvalidParameter", "array of strings"),
    (encode("Read", last_ms=-1), "InvalidParameter", "0 or more"),
    (encode("Read", by="rack"), "InvalidParameter", "one of"),
    (encode("Read", by="thread"), "BadValue", "measurement"),
    (encode("Read", sets=["system"], by="cgroup"), "BadValue", "CGroups="),
    (encode("Read", cgroups=["a"] * 65), "LimitExceeded", "MaxRequestGlobs"),
    (encode("Read", sets=["sytem"]), "NoSuchSet", "did you mean 'system'"),
    (encode("Read", sets=["cache"]), "NoSuchSet", "Enabled=yes"),
    (encode("Read", events=["cs," * 2000]), "LimitExceeded", "MaxRequestEvents="),
    (encode("History"), "InvalidParameter", "'set'"),
    (encode("Explain"), "InvalidParameter", "'events'"),
    (encode("Measure", events=[",".join(["cs"] * 2000)]), "LimitExceeded", "MaxRequestEvents="),
    (encode("Measure", events=["cs,{"]), "BadEvent", "^"),
    (encode("Measure", filtered_events=[1]), "InvalidParameter", "object"),
    (encode("Measure", pids=[0]), "InvalidParameter", "positive"),
    (encode("Measure", pids=[2**31 - 1]), "NoSuchTarget", "no process"),
    (encode("Measure", pids=[1]), "NotAllowed", "another user"),
    (encode("Measure", uid=0), "NotAllowed", "only root"),
    (encode("Measure", pidfds=1), "BadValue", "SCM_RIGHTS"),
    (encode("Measure", pids=[1], cpus="0"), "BadValue", "not of both"),
    (encode("Measure", cpus="x"), "BadValue", "list of CPUs"),
    (encode("Measure", cpus="8000"), "NoSuchTarget", "no CPU 8000"),
    (encode("Measure", cgroups=["no/such"]), "NoSuchTarget", "no/such"),
    (encode("ReadMeasurement"), "InvalidParameter", "'id'"),
    (encode("ReadMeasurement", id=1), "NoSuchMeasurement", "1"),
]


def test_each_bad_request_gets_its_error_and_the_connection_goes_on(daemon):
    with daemon.connect(USER) as client:
        before = client.call("Status")["usage"]
        for request, error, told in BAD_REQUESTS:
            client.send(request.rstrip(b"\0") + b"\0" + READ)
            reply = client.receive()
            assert reply.get("error", "").endswith(f".{error}") and told in reply["parameters"]["message"], (request[:80], reply)
            assert "system" in client.result()["sets"]
        wait_until(lambda: client.call("Status")["usage"][0]["descriptors"] == before[0]["descriptors"], "the refunds")


SELF_MEASURING = """
import json, mmap, socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
def call(method, **parameters):
    connection.sendall(json.dumps({"method": "io.perfcount." + method, "parameters": parameters}).encode() + b"\\0")
    return json.loads(connection.recv(65536)[:-1])["parameters"]
def touch(pages):
    memory = mmap.mmap(-1, pages * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    for page in range(pages):
        memory[page * mmap.PAGESIZE] = 1
call("Measure", events=["page-faults"], paused=True)
touch(3000)
call("ResumeMeasurement", id=1)
touch(5000)
call("PauseMeasurement", id=1)
touch(3000)
print(call("ReadMeasurement", id=1)["reading"]["events"]["page-faults"]["value"], call("Measure", pids=[1])["message"])
"""


@pytest.mark.parametrize("prefix", [[], ["unshare", "--pid", "--fork"]], ids=["here", "in a pid namespace"])
def test_a_program_measures_a_phase_of_its_own_work_with_plain_json(daemon, prefix):
    become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    command = [*prefix, *become, "/usr/bin/python3", "-c", SELF_MEASURING, daemon.socket]
    faults, refusal = subprocess.run(command, capture_output=True, text=True, check=True, cwd="/").stdout.split(" ", 1)
    assert int(faults) == pytest.approx(5000, rel=0.01)
    assert ("pid namespace" if prefix else "another user") in refusal


def test_a_stream_ends_with_its_target_and_a_dead_pidfd_measures_nothing(daemon, programs):
    command = [programs / "workload", "wait", "0", "pages", "2000"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **as_user(USER)) as target:
        target.stdout.readline()
        pidfd = os.pidfd_open(target.pid)
        with daemon.connect(OTHER_USER) as stranger:
            assert stranger.refusal("Measure", fds=[pidfd], pidfds=1).error == "NotAllowed"
        with daemon.connect(USER) as client:
            assert client.call("Measure", fds=[pidfd], pidfds=1, pids=[target.pid], events=["faults"])["threads"] == 1
            client.send(encode("WatchMeasurement", more=True, id=1, interval_ms=10, window=True))
            replies = [client.receive()]
            target.communicate()
            while replies[-1].get("continues"):
                replies.append(client.receive())
            assert replies[-1]["parameters"]["ended"]
            faults = sum(reply["parameters"]["reading"]["events"]["faults"]["value"] for reply in replies)
            assert faults == pytest.approx(2000, rel=0.01)
            assert client.refusal("Measure", fds=[pidfd], pidfds=1).error == "NoSuchTarget"
    os.close(pidfd)


@pytest.mark.parametrize("ending", ["pause, then exec", "exit"])
def test_a_command_that_never_ran_while_measured_is_not_counted(daemon, programs, ending):
    script = f"echo; read x; exec {programs}/workload pages 500" if "exec" in ending else "echo; read x"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target, daemon.connect() as client:
        target.stdout.readline()
        client.call("Measure", pids=[target.pid], on_exec=True, events=["faults"])
        if "pause" in ending:
            client.call("PauseMeasurement", id=1)
        target.communicate()
        event = client.call("ReadMeasurement", id=1)["reading"]["events"]["faults"]
    assert (event["state"], event["value"], event["enabled_ns"]) == ("not_counted", None, 0)


def test_a_watcher_is_given_each_interval(daemon):
    with daemon.connect(USER) as client:
        started = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        client.send(encode("Watch", more=True, sets=["system"], interval_ms=200))
        readings = [client.result()["sets"]["system"] for _ in range(3)]
    assert readings[-1]["time_ns"] - started >= 500_000_000
    for before, after in zip(readings, readings[1:]):
        assert after["window_ns"] == after["time_ns"] - before["time_ns"]
        assert after["events"]["cpu-clock"]["delta"] == after["events"]["cpu-clock"]["value"] - before["events"]["cpu-clock"]["value"]


def test_a_request_may_hold_any_utf_8(daemon):
    with daemon.connect(USER) as client:
        client.send('{"method":"io.perfcount.Read","parameters":{"sets":["größe"]}}\0'.encode())
        reply = client.receive()
    assert reply["error"] == "io.perfcount.NoSuchSet" and "größe" in reply["parameters"]["message"]
