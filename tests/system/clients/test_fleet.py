"""The dashboard's queries and the rules, in a real Prometheus that scrapes real exporters as the manual says to.

Only the times are shortened: the rules' five minutes become WINDOW seconds, and alerts wait for one second.
"""

import contextlib
import http.server
import json
import math
import os
import re
import socket
import subprocess
import threading
import time
import urllib.parse
from pathlib import Path

import pytest
from harness import SOURCE, TIMEOUT, USER, need_tool, wait_until
from jobs import entering, needs_bpf
from scripted import HANG_UP, SECOND, event, reading, sets
from test_exporter import Exporter, get

RULES = [SOURCE / "client/exporter/recording.rules.yml", SOURCE / "client/exporter/alerting.rules.yml"]
DASHBOARD = json.loads((SOURCE / "client/exporter/dashboard.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
WINDOW = 3


def shortened(rules):
    rules = re.sub(r"for: \d+m", "for: 1s", rules)
    return re.sub(r"(\[|offset )5m", rf"\g<1>{WINDOW}s", rules).replace("(5 * 60)", str(WINDOW))


def configuration(folder, hosts, outside):
    """The manual's, for HOSTS, which maps each name to a port."""
    page = (SOURCE / "man/perfcount-exporter.8.scd").read_text()
    text = re.search(r"^rule_files:.*?(?=^```)", page, re.M | re.S)[0]
    targets = [{"targets": [f"127.0.0.1:{port}"], "labels": {"instance": name}} for name, port in hosts.items()]
    text = re.sub(r"(?<=&hosts ).*", json.dumps(targets), text.replace("/usr/share/perfcount/prometheus", str(folder)))
    if outside:
        text += f"  - {{job_name: outside, static_configs: [{{targets: ['127.0.0.1:{outside}']}}]}}\n"
    return text + "global: {scrape_interval: 500ms, evaluation_interval: 500ms}\n"


class Prometheus:
    def __init__(self, stack, folder, hosts, outside=None):
        need_tool("prometheus")
        for path in RULES:
            (folder / path.name).write_text(shortened(path.read_text()))
        (folder / "prometheus.yml").write_text(configuration(folder, hosts, outside))
        log = folder / "prometheus.log"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        command = ["prometheus", f"--web.listen-address=127.0.0.1:{self.port}", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=stack.enter_context(log.open("w"))))
        stack.callback(process.kill)
        wait_until(lambda: process.poll() is not None or "Server is ready" in log.read_text(), "Prometheus")
        assert process.poll() is None, log.read_text()

    def ask(self, path, **parameters):
        status, text, _ = get(self.port, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)["data"]

    def query(self, expression):
        return [(row["metric"], float(row["value"][1])) for row in self.ask("query", query=expression)["result"]]

    def panel(self, title, instance=".+"):
        """What the panel shows now: each value by its legend, or by the other cells of its row."""
        (target,) = PANELS[title]["targets"]

        def name(labels):
            if "legendFormat" in target:
                return re.sub(r"\{\{(\w+)\}\}", lambda match: labels[match[1]], target["legendFormat"])
            return " ".join(labels.values())

        rows = self.query(target["expr"].replace("$job", "perfcount").replace("$instance", instance))
        shown = {name(labels): value for labels, value in rows}
        assert len(shown) == len(rows), f"two lines of '{title}' have one name"
        return shown

    def choices(self, variable):
        (query,) = (entry["query"] for entry in DASHBOARD["templating"]["list"] if entry["name"] == variable)
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query.replace("$job", "perfcount")).groups()
        return set(self.ask(f"label/{label}/values", **{"match[]": selector}))

    def firing(self):
        """The summaries of the alerts that fire, by their names and hosts."""
        alerts = [alert for alert in self.ask("alerts")["alerts"] if alert["state"] == "firing"]
        return {(a["labels"]["alertname"], a["labels"]["instance"]): a["annotations"]["summary"] for a in alerts}

    def rule_errors(self):
        rules = [rule for group in self.ask("rules")["groups"] for rule in group["rules"]]
        assert len(rules) == sum(len(re.findall("- (record|alert):", path.read_text())) for path in RULES)
        return {rule["name"]: rule.get("lastError") for rule in rules if rule["health"] != "ok"}


def settle(found, expected):
    """A busy machine delays a scrape or loses it, which spoils the windows around it. A wrong query never agrees."""
    deadline = time.monotonic() + 2 * TIMEOUT
    while True:
        now, truth = found(), expected() if callable(expected) else expected
        if now == truth:
            return
        assert time.monotonic() < deadline, f"{now} is not {truth}"
        time.sleep(0.2)


@pytest.fixture
def stack():
    with contextlib.ExitStack() as resources:
        yield resources


def export(stack, *arguments, **options):
    exporter = Exporter(*arguments, **options)
    stack.callback(exporter.stop)
    return exporter.port


# What a scripted host counts in a second. The events of jobs have a figure for each of JOBS.
JOBS = ["a.service", "a.service/in.scope", "other"]
RATES = {
    "system": {"cpu-clock": 4e9, "context-switches": 7000, "page-faults": 9000, "major-faults": 20},
    "cpu": {"cycles": 2e9, "instructions": 3e9},
    "topdown": {"topdown-retiring": 4e8, "topdown-bad-spec": 1e8, "topdown-fe-bound": 2e8, "topdown-be-bound": 3e8},
    "branches": {"branches": 1e8, "branch-misses": 2e6},
    "cache": {"cache-references": 1e7, "cache-misses": 3e6},
    "energy": {"power/energy-pkg/": 65 << 32},
    "memory": {"uncore_imc/cas_count_read/": 1e7},
    "jobs": {
        "cpu-clock": [2e9, 5e8, 1e9],
        "context-switches": [4000, 1000, 3000],
        "page-faults": [8000, 6000, 1000],
        "cycles": [1e9, 2e8, 1e9],
        "instructions": [2e9, 1e8, 1e9],
    },
}
UNITS = {"energy": {"unit": "Joules", "scale": 2**-32}, "memory": {"unit": "MiB", "scale": 2**-14}}


class Host:
    """The answers of a daemon that counts at RATES, but for CHANGES. FLAWS maps (set, event) to a state."""

    def __init__(self, changes=None, flaws=None, default="counted"):
        self.rates = {name: {**events, **(changes or {}).get(name, {})} for name, events in RATES.items()}
        self.flaws, self.default, self.denied, self.start = flaws or {}, default, set(), time.monotonic()

    def status(self, _):
        return {"sets": {name: {"allowed": name not in self.denied} for name in RATES}}

    def event(self, set_name, name, seconds):
        state, rate = self.flaws.get((set_name, name), self.default), self.rates[set_name][name]
        if state in ("unsupported", "failed"):
            return event(None, state, enabled_ns=0, running_ns=0)
        enabled = int(seconds * SECOND)
        share = 0.05 if state == "scaled" else 0.1 if set_name == "topdown" else 1
        more = {"enabled_ns": enabled, "running_ns": int(enabled * share), **UNITS.get(set_name, {})}
        if state == "partial":
            more["missing_ns"] = enabled // 2
        if set_name == "jobs":
            more["parts"] = {"value": [int(part * seconds) for part in rate]}
            rate = rate[0] + rate[2]
        return event(int(rate * seconds), "scaled" if state == "counted" and share < 1 else state, **more)

    def read(self, asked):
        seconds = time.monotonic() - self.start
        parts = {"by": "cgroup", "parts": JOBS, "nested": JOBS[1:2]} if asked.get("by") else {}
        chosen = {s: asked.get("events", RATES[s]) for s in asked.get("sets", RATES.keys() - {"jobs"} - self.denied)}
        return sets(**{s: reading({name: self.event(s, name, seconds) for name in chosen[s]}, **parts) for s in chosen})


def by_job(*values):
    return {f"well {name}": value for name, value in zip(JOBS, values)}


# Each panel, for the host that is well.
WELL = {
    "Hosts that answer": {"": 1},
    "Hosts that do not": {"": 0},
    "What is not shown, and why": {},
    "CPUs busy": {"well": 0.75},
    "Context switches": {"well": 7000},
    "Page faults": {"well": 9000},
    "Major faults": {"well": 20},
    "CPUs used by job": by_job(2, 0.5, 1),
    "Context switches by job": by_job(4000, 1000, 3000),
    "Page faults by job": by_job(8000, 6000, 1000),
    "Instructions per cycle by job": by_job(2, 0.5, 1),
    "Jobs left out": {},
    "Instructions per cycle": {"well": 1.5},
    "Top-down (estimate)": {f"well {name}": rate / 1e9 for name, rate in RATES["topdown"].items()},
    "Estimates: time on a counter": {f"well topdown {name}": 0.1 for name in RATES["topdown"]},
    "Branch misses": {"well": 0.02},
    "Cache misses": {"well": 0.3},
    "Power": {"well power/energy-pkg/": 65},
    "Memory traffic": {"well uncore_imc/cas_count_read/": 64e7},
}


def test_every_panel_and_alert_on_a_scripted_fleet(stack, programs, scripted, scratch):
    assert WELL.keys() == PANELS.keys()
    excesses = {"system": {"major-faults": 900}, "topdown": {"topdown-be-bound": 7e9}, "jobs": {"cpu-clock": [3.9e9, 0, 0]}}
    flaws = {("cpu", "cycles"): "scaled", ("cache", "cache-misses"): "failed", ("branches", "branches"): "unsupported"}
    hosts = {
        "well": Host(),
        "holed": Host(default="partial"),
        "strained": Host(excesses),
        "flawed": Host(flaws={**flaws, ("topdown", "topdown-retiring"): "partial"}),
    }
    ports = {}
    for name, host in hosts.items():
        limit = ["--max-cgroups", "1"] if name == "flawed" else []
        ports[name] = export(stack, programs, scripted(Status=host.status, Read=host.read).socket, *limit)
    ports["no-daemon"] = export(stack, programs, scripted(Status=HANG_UP).socket)
    deaf = stack.enter_context(socket.socket())
    deaf.bind(("127.0.0.1", 0))
    ports["no-exporter"] = deaf.getsockname()[1]

    prometheus = Prometheus(stack, scratch, ports)
    settle(lambda: bool(prometheus.query('perfcount_set_denied{instance="flawed",set="energy"}')), True)
    hosts["flawed"].denied.add("energy")

    def expect(title, instance, shown):
        settle(lambda: prometheus.panel(title, instance), pytest.approx(shown, rel=0.03))

    for title, shown in WELL.items():
        expect(title, "well", shown)
    for title in PANELS:
        if PANELS[title]["type"] == "timeseries" and not title.startswith("Estimates"):
            expect(title, "(well|holed|no-daemon|no-exporter)", WELL[title])
    for title in ("Top-down (estimate)", "Branch misses", "Cache misses", "Power"):
        expect(title, "(well|flawed)", WELL[title])
    estimates = {"flawed cpu cycles": 0.05, **{f"flawed topdown {name}": 0.1 for name in RATES["topdown"]}}
    expect("Estimates: time on a counter", "flawed", estimates)
    reasons = ["cache-misses cache failed", "branches branches unsupported", "topdown-retiring topdown hole", "energy denied"]
    expect("What is not shown, and why", "flawed", dict.fromkeys(reasons, 1))
    holes = {f"{name} {set_name} hole": 1 for set_name, events in RATES.items() for name in events}
    expect("What is not shown, and why", "holed", holes)
    expect("Jobs left out", ".+", {"flawed": 1})
    expect("CPUs busy", "flawed", {"flawed": 0.75})
    expect("Hosts that answer", ".+", {"": 4})
    expect("Hosts that do not", ".+", {"": 2})
    assert (prometheus.choices("job"), prometheus.choices("instance")) == ({"perfcount"}, ports.keys())

    alerts = {
        "no-exporter": ["ExporterDown"],
        "no-daemon": ["DaemonDown"],
        "holed": ["EventLosesTime"],
        "strained": ["MajorFaults", "BackendBound", "JobTakesMachine"],
        "flawed": ["SetDenied", "EventFailed", "EventLosesTime", "CountersStarved", "JobsLeftOut"],
    }
    # Each summary names its host.
    expected = {(f"Perfcount{name}", host): True for host, names in alerts.items() for name in names}
    settle(lambda: {key: key[1] in summary for key, summary in prometheus.firing().items()}, expected)
    assert prometheus.rule_errors() == {}


def serve_kernel_figures(stack, pid):
    """Serves what /proc says of the machine and of PID, so that Prometheus takes their rates over the same time."""

    def number(path, key):
        return int(re.search(rf"^{key}:?\s+(\d+)", Path(path).read_text(), re.M)[1])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            ticks = Path("/proc/stat").read_text().split()
            figures = {
                "idle": (int(ticks[4]) + int(ticks[5])) / os.sysconf("SC_CLK_TCK"),
                "switches": number("/proc/stat", "ctxt"),
                "faults": number("/proc/vmstat", "pgfault"),
                "major_faults": number("/proc/vmstat", "pgmajfault"),
                "job_cpu": int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / SECOND,
                "job_switches": sum(number(f"/proc/{pid}/status", f"{no}voluntary_ctxt_switches") for no in ("", "non")),
                "job_faults": int(Path(f"/proc/{pid}/stat").read_text().split()[9]),
            }
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write("".join(f"{name} {value}\n" for name, value in figures.items()).encode())

        def log_message(self, *_):
            pass

    server = stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    stack.callback(server.shutdown)
    return server.server_port


@needs_bpf
def test_the_panels_agree_with_the_kernel(start, programs, cgroups, scratch, stack):
    daemon = start(f"[Daemon]\nPublicInterval=10ms\n[Set jobs]\nAccess={USER}\nPublicInterval=10ms\n")
    (cgroups / "work.service").mkdir()
    command = [programs / "workload", *"spin 5 pages 500 sleep 20".split() * 10_000]
    work = stack.enter_context(subprocess.Popen(command, preexec_fn=entering(cgroups / "work.service")))
    stack.callback(work.kill)
    hosts = {"here": export(stack, programs, daemon.socket, uid=USER)}
    prometheus = Prometheus(stack, scratch, hosts, serve_kernel_figures(stack, work.pid))

    job = f"here {cgroups.name}/work.service"
    for title, line, truth, slack in [
        ("CPUs busy", "here", f"1 - rate(idle[{WINDOW}s]) / {os.cpu_count()}", 0.03),
        ("Context switches", "here", f"rate(switches[{WINDOW}s])", 0),
        ("Page faults", "here", f"rate(faults[{WINDOW}s])", 0),
        ("Major faults", "here", f"rate(major_faults[{WINDOW}s])", 1),
        ("CPUs used by job", job, f"rate(job_cpu[{WINDOW}s])", 0),
        ("Context switches by job", job, f"rate(job_switches[{WINDOW}s])", 0),
        ("Page faults by job", job, f"rate(job_faults[{WINDOW}s])", 0),
    ]:
        settle(
            lambda: [prometheus.panel(title).get(line, math.nan)],
            lambda: pytest.approx([value for _, value in prometheus.query(truth)], rel=0.1, abs=slack),
        )
    settle(lambda: [cpus for _, cpus in prometheus.query("instance:perfcount_cpus:rate5m")], [pytest.approx(os.cpu_count(), rel=0.03)])

    if daemon.read("cpu")["events"]["cycles"]["state"] == "unsupported":
        assert prometheus.panel("Instructions per cycle") == prometheus.panel("Instructions per cycle by job") == {}
        settle(lambda: prometheus.panel("What is not shown, and why").get("cycles cpu unsupported"), 1)
    assert prometheus.rule_errors() == {}
