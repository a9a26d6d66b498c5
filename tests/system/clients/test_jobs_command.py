"""perfcount jobs, against a stand-in for the daemon."""

import contextlib
import csv
import json
import os
import pty
import re
import subprocess
import termios
import time

import pytest
from harness import USER
from scripted import HOSTILE, HOSTILE_SHOWN, SECOND, refusal

START_MS = 1_700_000_000_250
UTC = {**os.environ, "TZ": "UTC"}
NO_PMU = {"state": "unsupported", "reason": "no PMU here"}


def counted(value, state="counted", **more):
    return {"state": state, "value": value, **more}


def job(cgroup, cpu_s=1, faults=2196, ipc=1.4, events=None, **more):
    usual = {"cpu-clock": counted(cpu_s * SECOND), "context-switches": counted(1234567), "page-faults": counted(faults)}
    usual |= {"cycles": counted(10**10), "instructions": counted(14 * 10**9)}
    metrics = {"cpus_utilized": {"value": 0.5}, "ghz": {"value": 3.1}, "ipc": {"value": ipc}}
    record = {"set": "jobs", "cgroup": cgroup, "uid": USER, "start_ms": START_MS, "end_ms": None}
    return {**record, "events": usual | (events or {}), "metrics": metrics, **more}


JOBS = [
    job("system.slice/slurmstepd.scope/job_10", 5, 1, None, end_ms=START_MS + 90_000),
    job("system.slice/web.service", 7200, 3, 0.5, uid=0, start_ms=START_MS + 1, found_running=True),
    job("system.slice/slurmstepd.scope/job_9", 9, 2, 2.0, start_ms=START_MS + 2, end_ms=START_MS + 7, nested=True),
]


@pytest.fixture
def serve(scripted):
    return lambda jobs, **more: scripted(Jobs={"host": "h", "jobs": jobs}, **more)


def cells(text):
    return [re.split(r"  +", line.strip()) for line in text.split("\n\n")[0].splitlines()]


def on_terminal(server, width, *arguments):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, width))
    server.client(*arguments, capture_output=False, stdout=terminal, stderr=subprocess.DEVNULL)
    os.close(terminal)
    text = b""
    with open(screen, "rb", 0) as stream, contextlib.suppress(OSError):
        while data := stream.read(4096):
            text += data
    return text.decode().replace("\r", "")


def test_the_table_says_what_ran_whose_it_was_and_when(serve):
    server = serve(JOBS)
    text = server.client("jobs", env=UTC).stdout
    assert cells(text) == [
        "JOB USER START DURATION cpu-time cs faults cycles insns cpus ghz ipc".split(),
        ["job_10", str(USER), "2023-11-14", "1m 30s", *"5s 1.23M 1 10.0G 14.0G 0.500 3.10 -".split()],
        ["web.service", "root", "<2023-11-14", "running", *"2h 1.23M 3 10.0G 14.0G 0.500 3.10 0.500".split()],
        ["job_9 +", str(USER), "2023-11-14", "5ms", *"9s 1.23M 2 10.0G 14.0G 0.500 3.10 2.00".split()],
    ]
    assert "+ lies inside another job" in text and "< ran before counting began" in text
    assert cells(server.client("jobs", "--full-paths").stdout)[1][0] == JOBS[0]["cgroup"]


def test_flaws_are_marked_and_what_is_not_counted_is_said_once(serve):
    events = {"cycles": NO_PMU, "instructions": NO_PMU, "page-faults": counted(7, "partial", reason="it was lent")}
    events["context-switches"] = counted(8, "scaled")
    text = serve([job(name, ipc=None, events=events) for name in "ab"]).client("jobs").stdout
    assert cells(text)[0][4:] == ["cpu-time", "cs", "faults", "cpus", "ghz"] and cells(text)[1][5:7] == ["~8", ">7"]
    assert text.count("no PMU here") == 1 and "cycles, instructions: not supported: no PMU here" in text
    assert "page-faults: too low: it was lent" in text


def test_it_fits_a_terminal_and_keeps_the_column_that_sorts(serve):
    server = serve([*JOBS, job("a/" + "long-" * 30 + "end.service")])
    text = on_terminal(server, 80, "jobs", "--sort", "cycles")
    assert max(map(len, text.splitlines())) <= 80 and re.search(r"^long.*\.\..*end.service ", text, re.M)
    assert {"cpu-time", "cycles", "ipc"} <= set(cells(text)[0]) and re.search(r"instructions.*: no room", text)
    assert "no room" not in on_terminal(server, 132, "jobs")


@pytest.mark.parametrize(
    "arguments, order",
    [
        ("", [0, 1, 2]),
        ("--sort ipc", [2, 1, 0]),
        ("--sort page-faults --top 2", [1, 2]),
        ("--sort faults", [1, 2, 0]),
        ("--sort start", [2, 1, 0]),
        ("--sort end", [0, 2, 1]),
        ("--sort duration", [1, 0, 2]),
        ("--sort name --top 9", [2, 0, 1]),
        ("--top 1", [1]),
    ],
)
def test_order_and_number_apply_to_json(serve, arguments, order):
    printed = serve(JOBS).client("jobs", "--json", *arguments.split()).stdout
    assert json.loads(printed) == {"jobs": [JOBS[i] for i in order]}


def test_json_has_the_nulls_that_the_daemon_leaves_out(serve):
    (printed,) = json.loads(serve([{"cgroup": "a"}, None, 7]).client("jobs", "--json").stdout)["jobs"]
    assert printed == {"cgroup": "a", "uid": None, "end_ms": None}


def test_csv_has_exact_numbers(serve):
    rows = list(csv.reader(serve(JOBS[:1]).client("jobs", "--csv").stdout.splitlines()))
    assert rows[0] == "set cgroup uid start end nested found_running kind name state value unit".split()
    life = ["jobs", JOBS[0]["cgroup"], str(USER), "1700000000.250", "1700000090.250", "0", "0"]
    assert rows[1] == [*life, "count", "cpu-clock", "counted", "5000000000", "ns"]
    assert rows[-1] == [*life, "metric", "ipc", "not_counted", "", ""]


def test_each_set_has_its_own_table(serve):
    text = serve([job("a"), job("b", set="batch", events={"own": counted(1)})]).client("jobs").stdout
    assert re.fullmatch(r"jobs:\nJOB .*insns +cpus.*\na .*\n\nbatch:\nJOB .* own .*\nb .*\n", text)


def test_the_selection_reaches_the_daemon(serve):
    server = serve(JOBS)
    server.client("jobs", "s", "--cgroup", "a,*", "--cgroup=b", "--uid", "root", "--since", "2026-12-25 12:00", env=UTC)
    server.client("jobs", "--uid", USER, "--since", "-2h")
    first, second = server.asked("Jobs")
    assert first == {"set": "s", "cgroups": ["a,*", "b"], "uid": 0, "since_ms": 1798200000000}
    assert second == {"uid": USER, "since_ms": pytest.approx((time.time() - 7200) * 1000, abs=60_000)}


def test_mistakes_say_what_would_be_right(serve):
    server = serve(JOBS)
    for arguments, status, message in [
        ("--sort page-fault", 2, "did you mean 'page-faults'?"),
        ("--sort zzz --json", 2, "start, end, duration, name, cpu-clock"),
        ("--since soon", 2, "yesterday"),
        ("--top 0", 2, "from 1 to"),
        ("--json --csv", 2, "together"),
        ("--uid no-such-user", 1, "there is no user"),
    ]:
        done = server.client("jobs", *arguments.split(), status=status)
        assert message in done.stderr and done.stdout == ""
    server.answers["Jobs"] = refusal("NotAllowed", message="closed to you")
    assert "closed to you" in server.client("jobs", "s", status=4).stderr


@pytest.mark.parametrize(
    "status, arguments, message",
    [
        ({"inactive_sets": {"jobs": "no BTF"}}, [], "the set jobs is not open: no BTF"),
        ({"sets": {"s": {"allowed": False}}}, [], "no set that you may read counts jobs"),
        ({"sets": {"s": {"own_jobs": True}}}, [], "no job of yours is running"),
        ({"sets": {"s": {"allowed": True, "max_cgroups": 1}}}, ["--since", "now"], "no job matches"),
    ],
)
def test_no_jobs_is_no_failure_and_has_a_reason(serve, status, arguments, message):
    server = serve([], Status=status)
    done = server.client("jobs", *arguments)
    assert done.stdout == "" and message in done.stderr
    assert server.client("jobs", "--json", "--sort", "ipc").stdout == '{"jobs":[]}\n'


def test_names_stay_text_also_once_unescaped(serve):
    server = serve([job(HOSTILE), job(r"a/\x1b[2J\x0a\xc2\x9b\xff.service"), job("=1+1")])
    names = [row[0] for row in cells(server.client("jobs").stdout)]
    assert names[1:3] == [HOSTILE_SHOWN, r"\x1b[2J\x0a\xc2\x9b\xff.service"]
    rows = list(csv.DictReader(server.client("jobs", "--csv").stdout.splitlines()))
    assert (rows[0]["cgroup"], rows[-1]["cgroup"]) == (HOSTILE_SHOWN, "'=1+1")
    assert server.client("jobs", "--json").stdout.rstrip("\n").isprintable()


def test_8000_jobs_with_reasons_of_their_own_get_few_notes(serve):
    jobs = [job(f"s/job_{i}", events={"cycles": counted(i, "partial", reason=f"hole {i}")}) for i in range(8000)]
    text = serve(jobs).client("jobs", "--sort", "cycles").stdout
    assert cells(text)[1][0] == "job_7999" and 8000 < len(text.splitlines()) < 8020
