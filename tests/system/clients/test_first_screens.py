"""What a newcomer sees on a terminal, and that programs see what they did before."""

import os
import pty
import re
import subprocess
import termios

from harness import TIMEOUT, USER, as_user, wait_until
from scripted import HOSTILE, SECOND, event, reading, sets

NO_PMU = event(None, "unsupported", reason="there is no PMU")
WINDOW = {"window_ns": 10 * SECOND}


def on_terminal(server, *arguments, uid=0, status=0):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with open(screen, "rb", buffering=0) as output, open(terminal, "rb"):
        streams = {"stdout": terminal, "stderr": terminal, "timeout": TIMEOUT, "cwd": "/"}
        done = subprocess.run(server.client_command(*arguments), check=False, **streams, **as_user(uid))
        os.write(terminal, b"\0")
        text = b"".join(iter(lambda: output.read(1), b"\0")).decode().replace("\r", "")
    assert done.returncode == status, text
    return text


def fits_one_screen(text):
    return len(text.splitlines()) < 24 and max(map(len, text.splitlines())) <= 80


def machine(**more):
    system = {"cpu-clock": event(8, delta=80 * SECOND), "page-faults": event(900_000, delta=12_340)}
    busy = {"cpus_utilized": {"value": 2.5, "unit": "CPUs utilized"}}
    cpu = reading({"cycles": NO_PMU, "instructions": NO_PMU}, **WINDOW)
    return sets(system=reading(system, metrics=busy, **WINDOW), cpu=cpu, again=cpu, **more)


def jobs(seconds, nested=()):
    used = [int(amount * SECOND) for amount in seconds.values()]
    clock = event(sum(used), delta=sum(used), parts={"value": used, "delta": used})
    busy = {"cpus_utilized": {"value": 1, "parts": {"value": [amount / 10 for amount in seconds.values()]}}}
    return sets(jobs=reading({"cpu-clock": clock}, metrics=busy, by="cgroup", parts=list(seconds), nested=list(nested), **WINDOW))


def test_the_overview_answers_how_busy_with_what_and_what_next(scripted):
    many = {f"system.slice/s{index}.service": index / 10 for index in range(9)}
    seconds = {**many, f"a/{HOSTILE}": 9, "a/inner": 8, "x" * 200: 5}
    metrics = {f"metric_number_{index}": {"value": index, "unit": "%"} for index in range(30)}
    server = scripted(
        Status={"sets": {"jobs": {"allowed": True, "method": "bpf"}}},
        Read=lambda asked: jobs(seconds, ["a/inner"]) if asked.get("by") else machine(wide=reading({}, metrics=metrics)),
    )
    text = on_terminal(server)
    assert text.startswith("h: 2.50 of 8 CPUs busy over the last 10s\n") and re.search(r"1,234 +page-faults/s", text)
    assert re.search(r"a/a.* 0\.9.*\n  x+\.\.x+ +0\.5.*\n  s8.service .*\n  s7.service .*\n\n", text) and "\x1b" not in text
    assert text.count("there is no PMU") == 1 and "perfcount stat -- COMMAND" in text and fits_one_screen(text)


def test_the_overview_of_a_real_daemon_fits_for_any_user(daemon):
    wait_until(lambda: "CPUs busy" in on_terminal(daemon, uid=USER), "a window")
    for uid in (0, USER):
        text = on_terminal(daemon, uid=uid)
        assert f"of {os.sysconf('SC_NPROCESSORS_ONLN')} CPUs busy" in text and fits_one_screen(text)


def test_without_a_daemon_it_says_how_to_go_on(scripted):
    server = scripted()
    server.socket.unlink()
    assert re.search("cannot reach the daemon.*--help", on_terminal(server, status=3), re.S)


def test_read_leads_with_rates_and_tells_a_lack_once(scripted):
    text = on_terminal(scripted(Read=machine()), "read")
    assert re.search(r"PER SECOND +TOTAL.*\n.*\n  page-faults +1,234 +900,000", text)
    assert "unsupported" not in text and text.count("there is no PMU") == 1


def test_the_help_groups_every_command_by_task(scripted):
    text = on_terminal(scripted(), "--help")
    groups = dict(re.findall(r"^ (\w.*)\n((?:  [a-z]+  .*\n)+)", text, re.M))
    assert len(groups) == 5 and max(map(len, text.splitlines())) <= 80
    assert re.findall(r"^  (\w+)", groups["Measure and profile a program"], re.M) == ["stat", "compare", "record", "report"]


def test_programs_get_the_usage_and_every_row(scripted):
    server = scripted(Read=machine())
    bare = server.client(status=2)
    assert bare.stdout == "" and bare.stderr.startswith("Usage:") and not server.calls
    text = server.client("read").stdout
    assert re.search(r"page-faults +900,000 +1,234", text) and text.count("unsupported") == 4
