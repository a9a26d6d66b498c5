"""perfcount top, as a person sees it in tmux."""

import os
import re
import subprocess
import time

import pytest
from harness import TIMEOUT, USER, need_tool, wait_until
from jobs import GETPPID
from scripted import HANG_UP, HOSTILE, HOSTILE_SHOWN, SECOND, event, reading, refusal, sets
from test_archive import CLOCK, TIMES, next_cut
from test_owners import run_job

NOW = 1000 * SECOND
HOT_CPU, OFFLINE_CPU = 200, 70
SHARES = {"retiring": 50, "bad_speculation": 10, "frontend_bound": 15, "backend_bound": 25}
SHARES |= {"light_operations": 42, "heavy_operations": 8, "memory_bound": 20, "core_bound": 5}


def split(deltas, **more):
    total = sum(delta or 0 for delta in deltas)
    return event(total, delta=total, parts={"value": deltas, "delta": deltas}, **more)


def window(events, by, parts, **more):
    return reading(events, time_ns=NOW, window_ns=SECOND, by=by, parts=parts, **more)


def machine(cpus=256, name="system"):
    """The answers of a server with a hot CPU, an offline one, top-down and four services."""
    online = [cpu for cpu in range(cpus) if cpu != OFFLINE_CPU]
    parts = list(map(str, online))
    events = {
        "cpu-clock": split([SECOND for _ in online]),
        "context-switches": split([8000 if cpu == HOT_CPU else 100 for cpu in online]),
        "page-faults": split([cpu for cpu in online], state="scaled"),
        "cycles": event(None, "unsupported", reason="no PMU here"),
    }
    metrics = {"ipc": {"value": 1.25, "unit": "insn per cycle"}}
    metrics["late"] = {"value": 9, "unit": "%", "over_threshold": True}
    shares = {f"topdown_{key}": {"value": value} for key, value in SHARES.items()}
    by_cpu = {
        name: window(events, "cpu", parts, metrics=metrics),
        "topdown": window({"slots": split([1 for _ in online])}, "cpu", parts, metrics=shares),
    }

    paths = [f"system.slice/{unit}.service" for unit in ("web", "db", "cron", "gone")]
    columns = {"cpu-clock": split([SECOND // 2, 2 * SECOND, 0, 0]), "page-faults": split([700, 30, None, 0])}
    columns |= {f"a-long-event-name-{i}": split([i, 1, 99, 0]) for i in range(4)}
    by_cgroup = {"services": window(columns, "cgroup", paths, ended=paths[3:])}

    def read(parameters):
        return sets(**(by_cpu if parameters["by"] == "cpu" else by_cgroup))

    def history(parameters):
        if parameters["set"] != name:
            return refusal("Failed", message="none kept")
        times = [NOW - SECOND - 10 * SECOND * back for back in reversed(range(30))]
        series = {"context-switches": {"delta": [10**6 * (i % 2) for i in range(30)]}}
        return {"set": name, "time_ns": times, "window_ns": [10 * SECOND] * 30, "events": series}

    status = {key: {"allowed": True} for key in by_cpu} | {"services": {"allowed": True, "max_cgroups": 64}}
    return {"Status": {"sets": status}, "History": history, "Read": read, "Watch": read}


class Terminal:
    def __init__(self, folder, command, size, environment):
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-S", folder / "tmux"]
        self.errors = folder / "errors"
        settings = {"LC_ALL": "C.UTF-8", "TERM": "screen", "NO_COLOR": "", "PERFCOUNT_TIMEOUT": "1h", **environment}
        script = f'"$@" 2>{self.errors}; echo "status $?"; read -r line'
        # readline, which pytest may load, exports a size, and ncurses would keep to it.
        env = ["env", "-u", "COLUMNS", "-u", "LINES", *(f"{key}={value}" for key, value in settings.items())]
        command = [*env, "sh", "-c", script, "sh", *command]
        self.run("new-session", "-d", "-x", size[0], "-y", size[1], *command)

    def run(self, *arguments):
        command = [*self.tmux, *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True, timeout=TIMEOUT).stdout

    def text(self, *options):
        return self.run("capture-pane", "-p", *options)

    def see(self, pattern, *keys):
        """Presses KEYS, and returns the screen once it matches PATTERN and stands still."""
        if keys:
            self.run("send-keys", *keys)

        def settled():
            text = self.text()
            return re.search(pattern, text, re.S) and self.text() == text and text

        try:
            return wait_until(settled, repr(pattern))
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text()}{self.errors.read_text()}") from None

    def quit(self):
        self.see("status 0", "q")
        assert self.errors.read_text() == ""


@pytest.fixture
def top(programs, scratch):
    need_tool("tmux")
    if not (programs / "perfcount-top").exists():
        pytest.skip("built without ncursesw")
    terminals = []

    def start_top(server, *arguments, size=(80, 24), prefix=(), **environment):
        terminals.append(Terminal(scratch, [*prefix, *server.client_command("top", *arguments)], size, environment))
        return terminals[-1]

    yield start_top
    for terminal in terminals:
        terminal.run("kill-server")


def line_with(screen, text):
    return next(line for line in screen.split("\n") if text in line)


def heat_map(screen):
    rows = re.findall(r"^ *(\d+) ((?:\S.{7} ){7}.{8})$", screen, re.M)
    return {int(first): re.sub(r"(.{8}) ?", r"\1", cells) for first, cells in rows}


def test_a_machine_of_256_cpus_fits_80_by_24(scripted, top):
    terminal = top(scripted(**machine()))
    screen = terminal.see("web.service.*q quit")

    assert re.search(r"cpu-clock +255 s/s", screen)
    assert re.search(r"page-faults +~32.6k /s", screen)
    assert re.search(r"cycles +- +no PMU here", screen)
    assert re.search(r"33.4k /s +·+█{10}·{10}█{10}▃ +100k$", line_with(screen, "33.4k"))
    assert re.search(r"1.25 ipc insn per cycle.* 9.00!% late", screen)
    assert "█" * 39 + "▓" * 8 + "▒" * 11 + "░" * 20 in screen
    assert re.search(r"retiring 50.0%.*backend 25.0%\n +light 42 heavy 8 .*memory 20 core 5", screen)

    assert "CPUS  context-switches, most on CPU 200: 8.00k /s" in screen
    cells = "▁" * OFFLINE_CPU + " " + "▁" * (HOT_CPU - OFFLINE_CPU - 1) + "█" + "▁" * (255 - HOT_CPU)
    assert heat_map(screen) == {first: cells[first : first + 64] for first in range(0, 256, 64)}
    terminal.see("CPUS  page-faults, most on CPU 255", "Down")
    assert "\x1b[31m" in terminal.text("-e")
    terminal.quit()


def test_one_hot_cpu_among_1024_still_shows(scripted, top):
    terminal = top(scripted(**machine(1024)))
    assert "".join(heat_map(terminal.see("a cell is the most of 4.*web.service.*q quit")).values()).count("█") == 1
    assert len(heat_map(terminal.see("\n 960 ", "4"))) == 16


def test_services_sort_by_any_column(scripted, top):
    terminal = top(scripted(**machine(4)))
    screen = terminal.see(r"\*cpu-clock.*db.service +2.00.*web.service.*cron.service", "5")
    assert "gone" not in screen
    terminal.see(r"\*page-faults.*web.service.*db.service.*cron.service", "Right")
    terminal.see(r"\^page-faults.*db.service.*web.service.*cron.service", "r")
    terminal.see(r"\*a-long-event-name-3.*cron.service.*web.service.*db.service", "r", *["Right"] * 9)
    terminal.see(r"\*services.*cron.service.*db.service.*web.service", *["Left"] * 9)
    terminal.see("KEYS AND SIGNS", "?")
    terminal.see("METRICS\n +1.25 ipc[^\n]*\n +9", "2")
    terminal.see("TOP-DOWN", "Tab")
    terminal.quit()


def with_jobs(status):
    """The same machine with the set jobs, which refuses to be split by CPU."""
    answers = machine(4)
    user = "user.slice/user-0.slice"
    paths = [f"system.slice/docker-{'ab' * 32}.scope", user, f"{user}/s.scope", "other"]
    events = {"cpu-clock": split([3 * SECOND, 2 * SECOND, SECOND, 0])}
    jobs = sets(jobs=window(events, "cgroup", paths, nested=paths[2:3], owners=[USER, 0, 0, None]))

    def read(parameters):
        if "jobs" not in parameters.get("sets", []):
            return answers["Read"](parameters)
        return jobs if parameters["by"] == "cgroup" else refusal("BadValue", message="by cgroup only")

    return {**answers, "Status": {"sets": answers["Status"]["sets"] | {"jobs": status}}, "Read": read, "Watch": read}


def test_jobs_have_short_names_and_owners_and_a_stream_of_their_own(scripted, top):
    server = scripted(**with_jobs({"allowed": False, "own_jobs": True}))
    terminal = top(server)
    rows = rf"{USER} +docker:(ab){{6}} +3.00.*root +user:root.*s.scope \+.*- +other"
    terminal.see(rf"OWNER +jobs \(4 of yours\).*{rows}", "5")
    terminal.see(r"\^OWNER.*user:root.*s.scope.*docker:.*other", "Left", "Left", "r")
    terminal.see("root +user.slice/user-0.slice ", "p")
    terminal.see("services.*web.service", "s")
    assert [call.get("sets") for call in server.asked("Watch") if call["by"] == "cgroup"][0] == ["jobs"]
    assert "jobs" not in [call["set"] for call in server.asked("History")]
    terminal.quit()


@pytest.mark.parametrize("names", [["jobs"], ["system", "jobs"]])
def test_a_set_that_has_no_cpus_can_be_named(scripted, top, names):
    terminal = top(scripted(**with_jobs({"allowed": True, "method": "bpf", "max_cgroups": 9})), *names)
    assert ("context-switches" in terminal.see("docker:.*q quit")) == ("system" in names)
    terminal.quit()


def test_a_refusal_of_the_jobs_leaves_the_other_panels_live(scripted, top):
    answers = machine(4)
    refused = refusal("LimitExceeded", message="too much")
    server = scripted(**{**answers, "Read": lambda call: answers["Read"](call) if call["by"] == "cpu" else refused})
    top(server).see("context-switches.*too much.*q quit")
    assert len(server.asked("Status")) == 1


@pytest.mark.parametrize("environment", [{"LC_ALL": "C", "NO_COLOR": "1"}, {"LC_ALL": "C", "TERM": "vt100"}])
def test_without_colour_or_utf_8(scripted, top, environment):
    terminal = top(scripted(**machine(name="sÿstem")), **environment)
    screen = terminal.see("web.service.*q quit")
    assert screen.isascii() and "s?stem" in screen
    assert "#" * 39 + "x" * 8 + "=" * 11 + "." * 20 in screen
    assert heat_map(screen)[192] == "." * 8 + "#" + "." * 55
    assert not re.search(r"\x1b\[3[0-7]m", terminal.text("-e"))


def test_it_follows_a_resize(scripted, top):
    terminal = top(scripted(**machine()))
    terminal.see("q quit")
    terminal.run("resize-window", "-x", 160, "-y", 50)
    terminal.see("█{79}▓.*\n 128 (\\S{8} ){15}\\S{8}\n.*system.slice/cron.service")
    for width, height in [(40, 12), (20, 5), (7, 3), (1, 1)]:
        terminal.run("resize-window", "-x", width, "-y", height)
        terminal.run("send-keys", *"12345?0")
    terminal.run("resize-window", "-x", 80, "-y", 24)
    terminal.see("\n █{39}▓.*q quit")
    terminal.quit()


def test_names_cannot_drive_the_terminal(scripted, top):
    events = {HOSTILE: split([1])}
    one = sets(**{HOSTILE: window(events, "cpu", ["0"], metrics={HOSTILE: {"value": 1, "unit": HOSTILE}})})
    two = sets(**{HOSTILE: window(events, "cgroup", ["漢字" + HOSTILE])})
    status = {"sets": {HOSTILE.replace("\udcff", ""): {"allowed": True, "max_cgroups": 1}}}
    server = scripted(Status=status, History={}, Read=lambda call: one if call["by"] == "cpu" else two)
    terminal = top(server, size=(300, 24), NO_COLOR="1")
    screen = terminal.see("漢字.*q quit") + terminal.see("METRICS\n[^\n]*\n\n\n", "2")
    assert screen.count(HOSTILE_SHOWN) == 9
    assert "\x1b[31m" not in terminal.text("-e")


def test_it_says_when_the_picture_is_old_and_recovers(scripted, top):
    server = scripted(**machine())
    terminal = top(server, PERFCOUNT_TIMEOUT="2s")
    terminal.see("q quit")
    server.answers["Status"] = HANG_UP
    terminal.see("context-switches.*Not live, trying again")
    server.answers.update(machine(name="other"))
    terminal.see("other.*q quit")


@pytest.mark.parametrize(
    "answers, arguments, status, message",
    [
        ({}, [], 3, "does not answer"),
        ({"Status": {}, "Read": refusal("NotAllowed", message="closed to you")}, ["x"], 4, "closed to you"),
        ({}, ["-I", "1ms"], 2, "--interval must lie between"),
        ({}, ["-I", "99"], 2, "a bare number is milliseconds"),
    ],
)
def test_a_failure_at_the_start_is_an_ordinary_one(scripted, top, answers, arguments, status, message):
    terminal = top(scripted(**answers), *arguments, PERFCOUNT_TIMEOUT="1h" if answers else "200ms")
    terminal.see(f"status {status}")
    assert message in terminal.errors.read_text()


def test_it_needs_a_terminal_that_can_place_its_cursor(scripted, top):
    assert "perfcount watch" in scripted().client("top", status=2).stderr
    terminal = top(scripted(**machine(2)), TERM="dumb")
    terminal.see("status 2")
    assert "'dumb' cannot show a picture" in terminal.errors.read_text()


def test_an_ordinary_user_watches_the_real_daemon_restart(start, top):
    need_tool("setpriv")
    first = start("[Set system]\nInterval=200ms\n")
    prefix = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    terminal = top(first, "-I", "500ms", prefix=prefix)
    live = r"cpu-clock +\d[\d.]* s/s +[▁-█]+.*context-switches.*CPUS .*most on CPU \d+.*q quit"
    assert f"{os.cpu_count()} CPU" in terminal.see(live)

    first.stop()
    terminal.see("Not live")
    first.socket.symlink_to(start("[Set fresh]\nEvents=faults\nAccess=everyone\n").socket)
    terminal.see("fresh +faults.*q quit")
    terminal.quit()


def test_at_shows_the_past_and_the_keys_step_through_it(start, programs, scratch, cgroups, top):
    config = f"{CLOCK}[Set batch]\nEvents={GETPPID}\nCGroups={cgroups.name}/job_*\n{TIMES}"
    daemon = start(config, arguments=["--state-dir", scratch / "state"])
    next_cut(daemon, "batch")
    run_job(daemon, programs, cgroups / "job_1", 0, 5000)
    next_cut(daemon, "batch")
    next_cut(daemon, "batch")
    steps = daemon.call("History", set="batch", since_ms=0)
    at_s = round(steps["realtime_ms"][[bool(delta) for delta in steps["events"][GETPPID]["delta"]].index(True)] / 1000) - 1

    def clock(seconds):
        return time.strftime("%T", time.gmtime(at_s + seconds))

    terminal = top(daemon, "--at", f"@{at_s}", "-I", "1s", TZ="UTC")
    terminal.see(rf"{clock(0)} to {clock(1)}.*cpu-clock +[\d.]+ s/s.*job_1 +[\d.]+k")
    assert "job_1" not in terminal.see(f"{clock(1)} to {clock(2)}", "]")
    terminal.see(f"{clock(0)} to {clock(1)}.*job_1", "[")
    terminal.see("before the archive", "{", "{")
    terminal.see("every 1s.*cpu-clock", "n")
    terminal.quit()
