"""perfcount-exporter and `perfcount read --prometheus`."""

import contextlib
import http.client
import os
import socket
import subprocess
import sys
import time

import pytest
from harness import TIMEOUT, USER, as_user, capture, need, need_root, need_tool, wait_until
from scripted import HANG_UP, HOSTILE, SECOND, event, reading, refusal, sets

STATUS = {"sets": {"s": {"allowed": True}, "closed": {"allowed": False}}}
# As systemd does it: the socket is descriptor 3, and LISTEN_PID names the program.
ACTIVATE = 'exec 3<&0 </dev/null; LISTEN_PID=$$ LISTEN_FDS=1 exec "$@"'


def get(port, target, method="GET", **options):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)) as connection:
        connection.request(method, target, **options)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def samples(text):
    return dict(line.rsplit(" ", 1) for line in text.split("\n") if line and not line.startswith("#"))


def promtool(*arguments, text=None):
    need_tool("promtool")
    done = capture(["promtool", *arguments], input=text)
    assert done.returncode == 0, done.stdout + done.stderr


def is_closed(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


class Exporter:
    def __init__(self, programs, daemon_socket, *arguments, uid=0, prefix=()):
        command = [*prefix, programs / "perfcount-exporter", "--socket", daemon_socket, *arguments]
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
            options = {"stdin": listener, "stderr": subprocess.PIPE, "text": True, **as_user(uid)}
            self.process = subprocess.Popen(["sh", "-c", ACTIVATE, "sh", *command], **options)
        self.log = None
        assert get(self.port, "/")[0] == 200

    def scrape(self, query=""):
        status, text, headers = get(self.port, f"/metrics{query}")
        assert (status, headers["Content-Type"]) == (200, "text/plain; version=0.0.4; charset=utf-8"), text
        return text

    def connect(self, sent=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), TIMEOUT)
        connection.sendall(sent)
        return connection

    def stop(self):
        if self.log is None:
            self.process.terminate()
            self.log = self.process.communicate(timeout=TIMEOUT)[1]
            assert self.process.returncode == 0 and "runtime error" not in self.log, self.log
        return self.log


@pytest.fixture
def export(programs):
    """export(daemon_socket, arguments...) runs an exporter by socket activation."""
    exporters = []

    def start_exporter(*arguments, **options):
        exporters.append(Exporter(programs, *arguments, **options))
        return exporters[-1]

    yield start_exporter
    for exporter in exporters:
        exporter.stop()


def test_values_come_in_base_units_and_absent_ones_not_at_all(scripted, export):
    events = {
        "faults": event(2**63 - 1),
        "cpu-clock": event(2500 * 10**6),
        "energy": event(3 * 2**31, scale=2**-32, unit="Joules"),
        "reads": event(10, scale=2**-14, unit="MiB"),
        "odd": event(4, scale=0.5, unit="flits"),
        "heat": event(41, unit="C", gauge=True),
        "occupancy": event(2, unit="KiB", gauge=True),
        "shared": event(8, "scaled", running_ns=SECOND // 4),
        "holed": event(5, "partial", missing_ns=SECOND // 2),
        "cycles": event(None, "unsupported", enabled_ns=0, running_ns=0),
    }
    metrics = {"ipc": {"value": None}, "rate": {"value": 1.5, "unit": "%"}}
    server = scripted(Status=STATUS, Read=sets(s=reading(events, metrics=metrics)))
    text = export(server.socket).scrape()
    found = samples(text)

    expected = {
        "perfcount_up": "1",
        'perfcount_set_denied{set="s"}': "0",
        'perfcount_set_denied{set="closed"}': "1",
        'perfcount_events_total{set="s",event="faults"}': "9223372036854775807",
        'perfcount_event_seconds_total{set="s",event="cpu-clock"}': "2.5",
        'perfcount_event_joules_total{set="s",event="energy"}': "1.5",
        'perfcount_event_bytes_total{set="s",event="reads"}': "640",
        'perfcount_events_total{set="s",event="odd",unit="flits"}': "2",
        'perfcount_event_level{set="s",event="heat",unit="C"}': "41",
        'perfcount_event_level_bytes{set="s",event="occupancy"}': "2048",
        'perfcount_event_running_ratio{set="s",event="shared"}': "0.25",
        'perfcount_event_running_seconds_total{set="s",event="shared"}': "0.25",
        'perfcount_event_missing_seconds_total{set="s",event="holed"}': "0.5",
        'perfcount_metric_value{set="s",metric="rate",unit="%"}': "1.5",
    }
    assert {key: found.get(key) for key in expected} == expected
    assert [key for key in found if "cycles" in key or "ipc" in key] == [
        'perfcount_event_state{set="s",event="cycles",state="unsupported"}'
    ]
    assert server.client("read", "--prometheus").stdout == text
    promtool("check", "metrics", text=text)


def test_parts_replace_the_total_and_names_stay_text(scripted, export):
    parts = {"by": "cgroup", "parts": [HOSTILE, "a", "a/b"], "nested": ["a/b"]}
    readings = {HOSTILE: reading({HOSTILE: event(3, parts={"value": [1, None, 2]})}, **parts)}
    server = scripted(Status={"sets": {HOSTILE: {"allowed": True}}}, Read=sets(**readings))
    text = export(server.socket).scrape("?by=cgroup")

    shown = r'"a\"b,c\\d\ne\\x1b[31m\\xc2\\x9b\\xff"'
    assert {key: value for key, value in samples(text).items() if key.startswith("perfcount_events_total")} == {
        f"perfcount_events_total{{set={shown},event={shown},cgroup={shown}}}": "1",
        f'perfcount_events_total{{set={shown},event={shown},cgroup="a/b",nested="true"}}': "2",
    }
    promtool("check", "metrics", text=text)


def test_cgroups_are_bounded_and_keep_their_places(scripted, export):
    server = scripted(Status=STATUS)
    exporter = export(server.socket, "--max-cgroups", "2")

    def exported(counts, query="", **marks):
        parts = {"parts": {"value": list(counts.values())}}
        figures = reading({"a": event(1, **parts)}, metrics={"m": parts}, by="cgroup", parts=list(counts), **marks)
        server.answers["Read"] = sets(s=figures)
        found = samples(exporter.scrape("?by=cgroup" + query))
        kept = [(key.split('cgroup="')[1].split('"')[0], int(found[key])) for key in found if "cgroup=" in key]
        assert len(kept) == 6 and set(kept) <= set(counts.items())
        assert found['perfcount_exporter_cgroups_left_out{set="s"}'] == str(len(counts) - 3)
        return {name for name, _ in kept} - {"other"}

    counts = {"gone": 90, "a/in": 80, "c": 1, "a": 3, "b": 2, "other": 0}
    assert exported(counts, ended=["gone"], nested=["a/in"]) == {"a", "b"}
    counts["c"] = 70
    assert exported(counts, "&cgroup=*", ended=["gone"], nested=["a/in"]) == {"a", "c"}
    assert exported(counts, ended=["gone"], nested=["a/in"]) == {"a", "b"}
    assert exported(counts, ended=["gone", "b"], nested=["a/in"]) == {"a", "c"}
    assert exported(counts, ended=["gone", "b", "c"], nested=["a/in"]) == {"a", "a/in"}
    promtool("check", "metrics", text=exporter.scrape("?by=cgroup"))


def test_500_cgroups_are_exported_by_default_also_to_an_owner(scripted, export):
    names = [f"job_{i}" for i in range(8000)]
    figures = reading({"a": event(1, parts={"value": [1] * 8000})}, by="cgroup", parts=names, ended=names[:4000])
    server = scripted(Status={"sets": {"jobs": {"allowed": False, "own_jobs": True}}}, Read=sets(jobs=figures))
    text = export(server.socket).scrape("?set=jobs&by=cgroup")
    assert text.count('cgroup="job_') == 500 and 'left_out{set="jobs"} 7500' in text


def test_the_query_reaches_the_daemon_without_the_denied_sets(scripted, export):
    server = scripted(Status=STATUS, Read=sets(s=reading({})))
    exporter = export(server.socket)
    exporter.scrape("?set=s&set=closed&by=cpu&event=a%22b&event=c&cgroup=x%2F*&last=1m")
    assert samples(exporter.scrape("?set=closed")) == {"perfcount_up": "1", 'perfcount_set_denied{set="closed"}': "1"}
    assert server.asked("Read") == [
        {"sets": ["s"], "by": "cpu", "events": ['a"b', "c"], "cgroups": ["x/*"], "last_ms": 60000}
    ]


def test_bad_requests_are_refused_with_the_cause(scripted, export):
    exporter = export(scripted(Status=STATUS, Read=refusal("NoSuchSet", message="no set 'x\x1b'")).socket)
    for target, status, message in [
        ("/metrics?set=x", 400, "no set 'x\\x1b'"),
        ("/metrics?sets=x", 400, "no parameter 'sets'"),
        ("/metrics?last=soon", 400, "last is 'soon'"),
        ("/metrics?set", 400, "NAME=VALUE"),
        ("/other", 404, "/metrics"),
    ]:
        answer = get(exporter.port, target)
        assert answer[0] == status and message in answer[1]
    assert get(exporter.port, "/", body="x")[0] == 413
    assert get(exporter.port, "/", headers={"X": "x" * 9000})[0] == 431
    with exporter.connect(b"HEAD / HTTP/1.1\r\n\r\n") as connection:
        assert connection.makefile("rb").read().endswith(b"\r\n\r\n")


def test_only_get_and_head_are_allowed(scripted, export):
    server = scripted(Status=STATUS, Read=sets())
    exporter = export(server.socket)
    for method in ["POST", "PUT", "DELETE", "OPTIONS", "PATCH", "TRACE", "PROPFIND", "GETS", "HEA", "get"]:
        for body in [None, "a=b", "x" * 10_000]:
            status, text, headers = get(exporter.port, "/metrics", method, body=body)
            assert (status, headers["Allow"]) == (405, "GET, HEAD") and "only GET and HEAD" in text, method
    assert server.calls == []

    for first, rest, status in [(b"GE", b"T", 200), (b"HEAD", b"", 200), (b"GET", b"S", 405)]:
        with exporter.connect(first) as connection:
            assert get(exporter.port, "/")[0] == 200
            connection.sendall(rest + b" / HTTP/1.1\r\nPOST: x\r\n\r\n")
            assert connection.recv(100).startswith(b"HTTP/1.1 %d " % status)


@pytest.mark.parametrize(
    "answers",
    [{}, {"Status": STATUS}, {"Status": HANG_UP}, {"Status": b"junk"}, {"Status": {}}],
    ids=["silent", "silent later", "hangs up", "not varlink", "another service"],
)
def test_a_daemon_that_does_not_serve_is_down(scripted, export, answers):
    assert samples(export(scripted(**answers).socket, "--timeout", "300ms").scrape()) == {"perfcount_up": "0"}


def test_an_outage_is_logged_once_and_ends(scripted, scratch, export):
    exporter = export(scratch / "scripted0")
    assert [samples(exporter.scrape())["perfcount_up"] for _ in range(2)] == ["0", "0"]
    scripted(Status=STATUS, Read=sets())
    assert samples(exporter.scrape())["perfcount_up"] == "1"
    log = exporter.stop()
    assert log.count("cannot reach the daemon") == 1 and "answers again" in log


def test_a_full_backlog_at_the_daemon_does_not_block(scratch, export):
    with socket.socket(socket.AF_UNIX) as stopped, socket.socket(socket.AF_UNIX) as waiting:
        stopped.bind(str(scratch / "full"))
        stopped.listen(0)
        waiting.connect(str(scratch / "full"))
        assert samples(export(scratch / "full", "--timeout", "1h").scrape()) == {"perfcount_up": "0"}


def status_with(**limits):
    return {**STATUS, "limits": limits}


def answer_on(connection):
    with contextlib.closing(http.client.HTTPResponse(connection)) as response:
        response.begin()
        return response.status, response.read().decode()


def test_waiting_scrapes_are_bounded_and_hold_up_nothing(scripted, export):
    server = scripted(Status=status_with(MaxExporterScrapes=2), Read=[])
    exporter = export(server.socket, "--timeout", "1h")
    request = b"GET /metrics HTTP/1.1\r\n\r\n"
    with exporter.connect(request):
        with exporter.connect(request):
            wait_until(lambda: len(server.asked("Read")) == 2, "two scrapes")
        status, text, _ = get(exporter.port, "/metrics")
        assert status == 503 and "MaxExporterScrapes=" in text
        exporter.stop()


def test_idle_connections_cannot_keep_a_scraper_out(start, export):
    exporter = export(start("[Daemon]\nMaxExporterConnections=4").socket, "--timeout", "1h")
    exporter.scrape()
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(exporter.connect(b"GET /met")) for _ in range(50)]
        assert samples(exporter.scrape())["perfcount_up"] == "1"
        for connection in idle[:47]:
            status, text = answer_on(connection)
            assert status == 503 and "MaxExporterConnections=4" in text and is_closed(connection)
        idle[-1].sendall(b" HTTP/1.0\r\n\r\n")
        assert b" 404 " in idle[-1].recv(100)


def test_a_long_request_is_refused_by_name_until_the_limit_is_raised(start, export):
    daemon = start()
    exporter = export(daemon.socket)
    request = b"GET /metrics HTTP/1.1\r\nCookie: " + b"x" * 10_000 + b"\r\n\r\n"
    with exporter.connect(request) as connection:
        status, text = answer_on(connection)
        assert status == 431 and "MaxExporterRequestBytes=8192" in text

    daemon.config.write_text("[Daemon]\nMaxExporterRequestBytes=16K")
    daemon.call("Reload")

    def is_served():
        with exporter.connect(request) as connection:
            return answer_on(connection)[0] == 200

    wait_until(is_served, "the new limit to be learnt")


@pytest.mark.parametrize("answered", [False, True])
def test_bytes_after_a_request_are_not_hoarded(scripted, export, answered):
    too_much_to_send = sets(s=reading({f"{i:020000}": event(1) for i in range(100)}))
    server = scripted(Status=STATUS, Read=too_much_to_send if answered else [])
    exporter = export(server.socket, "--timeout", "1h")
    with exporter.connect(b"GET /metrics HTTP/1.1\r\n\r\n") as connection:
        wait_until(lambda: connection.recv(1) if answered else server.asked("Read"), "the scrape")
        connection.settimeout(1)
        # libevent reads on only while it writes. Otherwise the kernel holds the sender back.
        with pytest.raises((ConnectionError, TimeoutError)):
            connection.sendall(bytes(256 << 20))
        assert get(exporter.port, "/")[0] == 200


def test_a_request_that_never_ends_is_cut(scripted, export):
    with export(scripted().socket, "--timeout", "50ms").connect(b"GET /") as connection:
        with pytest.raises(ConnectionError):
            for _ in range(TIMEOUT * 20):
                connection.sendall(b"x")
                time.sleep(0.05)
        status, text = answer_on(connection)
        assert status == 408 and "--timeout" in text


def test_it_recovers_from_running_out_of_descriptors(scripted, export):
    need_tool("prlimit")
    exporter = export(scripted(Status=STATUS, Read=sets()).socket, prefix=["prlimit", "--nofile=20"])
    with contextlib.ExitStack() as stack:
        for _ in range(30):
            stack.enter_context(exporter.connect())
        wait_until(lambda: len(os.listdir(f"/proc/{exporter.process.pid}/fd")) == 20, "no descriptor to be left")
    wait_until(lambda: samples(exporter.scrape())["perfcount_up"] == "1", "a good scrape")


def test_by_default_it_listens_on_loopback_only(programs, scratch):
    need_root()
    need(subprocess.run(["unshare", "-n", "true"], check=False).returncode == 0, "needs a network namespace")
    need_tool("ip")
    command = [programs / "perfcount-exporter", "--socket", scratch / "none"]
    with subprocess.Popen(["unshare", "-n", "sh", "-c", 'ip link set lo up; exec "$@"', "sh", *command]) as process:

        def listening():
            if not os.readlink(f"/proc/{process.pid}/exe").endswith("perfcount-exporter"):
                return []
            with open(f"/proc/{process.pid}/net/tcp") as table:
                return [line.split()[1] for line in table.readlines()[1:]]

        try:
            address = int.from_bytes(socket.inet_aton("127.0.0.1"), sys.byteorder)
            assert wait_until(listening, "a listening socket") == [f"{address:08X}:{9767:04X}"]
        finally:
            process.terminate()


def test_mistakes_on_the_command_line(programs, scratch):
    def run(*arguments):
        done = capture([programs / "perfcount-exporter", "--socket", scratch / "none", *arguments])
        return done.returncode, done.stdout + done.stderr

    for address in ["9767", "localhost:9767", "127.0.0.1", "127.0.0.1:1x", "::1", ""]:
        status, text = run("--listen", address)
        assert status == 2 and "127.0.0.1:9767" in text, address
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, text = run("--listen", f"127.0.0.1:{taken.getsockname()[1]}")
        assert status == 1 and "Address already in use" in text
    assert run("--timeout", "2h")[0] == run("extra")[0] == run("--max-cgroups", "0")[0] == 2
    assert "--timeout" in run("--help")[1]
    assert run("--version")[1].startswith("perfcount-exporter ")


def test_the_real_daemon_admits_the_exporter_by_access(start, export):
    daemon = start(f"[Set mine]\nEvents=page-faults\nAccess={USER}\n[Set secret]\nEvents=cs\n")
    exporter = export(daemon.socket, uid=USER)
    text = exporter.scrape()
    found = samples(text)
    assert (found['perfcount_set_denied{set="mine"}'], found['perfcount_set_denied{set="secret"}']) == ("0", "1")
    assert 'perfcount_events_total{set="mine",event="page-faults"}' in found
    assert [key for key in found if "secret" in key] == ['perfcount_set_denied{set="secret"}']
    assert samples(daemon.client("read", "--prometheus", uid=USER).stdout).keys() == found.keys()
    promtool("check", "metrics", text=text)

    by_cpu = samples(exporter.scrape("?set=system&event=cpu-clock&by=cpu"))
    assert sum(key.startswith("perfcount_event_seconds_total") for key in by_cpu) == os.cpu_count()
    assert get(exporter.port, "/metrics?set=sistem")[0] == 400
