"""perfcount compare on files made by hand, and stat --save and --warmup on the real kernel and a scripted daemon."""

import gzip
import html
import json
import os
import re
import resource
import signal
import stat
import subprocess

import pytest
from harness import OTHER_USER, SOURCE, TIMEOUT, USER, as_user, capture, need_root, need_tool, wait_until
from scripted import HANG_UP, HOSTILE, SECOND, event, reading

FULL = bool(os.environ.get("PERFCOUNT_FULL"))
# Written by perfcount 0.1.0, and never to be written again.
VERSION_1 = SOURCE / "tests/system/fixtures/saved-run-version-1.json"
PAGES = "".join((SOURCE / f"man/perfcount-{name}.scd").read_text() for name in ("compare.1", "howto.7"))
MANUAL = re.findall(r"^```\n(.*?)^```$", PAGES, re.M | re.S)
HOST = {"host": "runner", "cpu_model": "Model 1", "online_cpus": "0-3", "features": {"hardware_pmu": True}}


def series(*values, state="counted", **more):
    return {"value": list(values), "state": [state] * len(values) if isinstance(state, str) else state, **more}


def saved(events, **more):
    count = len(next(iter(events.values()))["value"])
    required = {"format": "perfcount-saved-run", "version": 1, "exit_status": [0] * count, "metrics": {}}
    return {**required, "events": events, **more}


def counts(*values, **more):
    return saved({"faults": series(*values)}, **more)


@pytest.fixture
def client(programs, scratch):
    """Runs perfcount in the scratch folder, with no daemon."""

    def run(*arguments, status=0, uid=0, **options):
        command = [programs / "perfcount", "--socket", scratch / "none", *arguments]
        done = capture(command, cwd=scratch, **as_user(uid), **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def compare(client, scratch):
    def run(old, new, *arguments, **options):
        for name, content in ("old", old), ("new", new):
            (scratch / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return client("compare", "old", "new", *arguments, **options)

    return run


@pytest.fixture
def measuring(scripted):
    """A daemon that gives each of READINGS in turn."""

    def start(*readings):
        queue = [
            each if each is HANG_UP else {"reading": {"window_ns": SECOND, **each}, "ended": False, "notes": []}
            for each in readings
        ]
        return scripted(
            Host=HOST,
            Status={"caller": {"uid": 1001, "trusted": False}},
            Measure={"id": 1, "events": list(readings[0]["events"]), "notes": []},
            ReadMeasurement=lambda _: queue.pop(0),
            CloseMeasurement={},
        )

    return start


def cells(text, name):
    (line,) = [line for line in text.splitlines() if line.startswith(f"{name} ")]
    return re.split(r"  +", line)[1:]


def test_the_table_has_medians_the_change_and_the_noise(compare):
    old = saved({"a": series(1000, 1003, 9000, 1002, 1001), "b": series(1, 2, 3, 4, 5, unit="ns")})
    new = saved({"b": series(1, 2, 3, 4, unit="ns"), "a": series(900, 903, 901, 905)})
    text = compare(old, new).stdout
    # Of the 126 ways to split nine values, one puts the four lowest together.
    assert cells(text, "a") == ["1,002", "902", "-9.98%", f"{2 / 126:.3f}", "exceeded"]
    assert cells(text, "b")[:4] == ["3", "2.5", "ns", "-16.67%"] and cells(text, "b")[5] == "within"
    assert "warning" not in text
    assert json.loads(compare(old, new, "--json").stdout)["events"]["a"] == {
        "old": {"state": "counted", "median": 1002},
        "new": {"state": "counted", "median": 902},
        "change_percent": -10000 / 1002,
        "p_value": 2 / 126,
        "exceeds_noise": True,
        "bound_percent": None,
        "gate": None,
    }


def test_the_gate_does_not_wait_for_the_noise_test(compare):
    done = compare(counts(100, 100, 100), counts(200, 200, 200), "--fail-above", "faults=2%", status=6)
    assert cells(done.stdout, "faults")[2:] == ["+100.00%", "too few runs", "FAILED (2%)"]
    assert done.stderr == "perfcount: faults rose by more than 2%: +100.00%\n"
    done = compare(counts(1, 100, 100, 900), counts(2, 110, 110, 800), "--fail-above", "faults=2%", status=6)
    assert "within the noise" in done.stderr
    done = compare(counts(*[100] * 9), counts(*[101] * 9), "--fail-above", "faults=2%")
    assert cells(done.stdout, "faults")[2:] == ["+1.00%", "<0.001", "exceeded", "passed (2%)"]


@pytest.mark.parametrize(
    "old, new, bound, status, shown",
    [
        (1000, 1007, "0.7%", 0, "+0.70%"),
        (1000, 1023, "2.3%", 0, "+2.30%"),
        (10**6, 1020001, "2%", 6, "+2.0001%"),
        (5, 5, "0%", 0, "0.00%"),
        (0, 0, "0%", 0, "0.00%"),
        (0, 1, "1000%", 6, "up from 0"),
        (9, 0, ".5%", 0, "-100.00%"),
        (-10, -5, "2%", 6, "+50.00%"),
    ],
)
def test_the_edge_of_the_bound(compare, old, new, bound, status, shown):
    done = compare(counts(old), counts(new), "--fail-above", f"faults={bound}", status=status)
    assert cells(done.stdout, "faults")[2] == shown


@pytest.mark.parametrize(
    "flawed, words",
    [
        (saved({"faults": series(9, 9, 9, state=["counted", "partial", "counted"], reason="a hole")}), "a hole"),
        (saved({"faults": series(9, None, 9, state=["counted", "not_counted", "counted"])}), "1 of 3 repetitions"),
        (saved({"faults": series(9, state="unsupported")}), "unsupported"),
        (saved({"faults": series(None, state="failed")}), "failed"),
        (saved({"faults:u": series(9)}), "absent"),
        (saved({"faults": series(9, unit="MiB")}), "different units"),
        (counts(9, 9, exit_status=[0, 1]), "last with status 1"),
    ],
)
def test_the_gate_never_passes_without_a_true_value(compare, flawed, words):
    for pair in (flawed, counts(9, 9)), (counts(9, 9), flawed):
        done = compare(*pair, "--fail-above", "faults=50%", status=5)
        assert "faults cannot be judged" in done.stderr and words in done.stdout + done.stderr


def test_a_command_may_always_fail_alike_but_not_be_killed(compare):
    failing, killed = counts(9, exit_status=[1]), counts(9, exit_status=[128 + signal.SIGSEGV])
    assert "the command failed" in compare(failing, failing, "--fail-above", "faults=0%").stdout
    compare(killed, killed, "--fail-above", "faults=0%", status=5)


def test_several_gates(compare):
    old = saved({"cpu/event=1/u": series(100), "cycles:u": series(100), "gone": series(1)}, metrics={"m": series(1.0)})
    new = saved({"cpu/event=1/u": series(100), "cycles:u": series(103)}, metrics={"m": series(1.5)})
    gates = [f"--fail-above={gate}" for gate in ("cycles=2%", "cycles=9%", "gone=1%", "cpu/event=1/=0%", "m=60%")]
    result = json.loads(compare(old, new, "--json", *gates, status=6).stdout)
    verdicts = {name: row["gate"] for name, row in (result["events"] | result["metrics"]).items()}
    assert verdicts == {"cpu/event=1/u": "passed", "cycles:u": "failed", "gone": "no_value", "m": "passed"}
    assert result["gate"] == "failed"


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--fail-above fualts=2%", "has an event or metric 'fualts'; did you mean 'faults'?"),
        ("--fail-above instructions=2%", "'instructions'; they have faults"),
        ("--fail-above faults", "takes a name and a bound"),
        ("--fail-above =2%", "takes a name and a bound"),
        *((f"--fail-above faults={bound}", "must be a percentage") for bound in "2 % .% -2% 2,5% nan% 2%x".split()),
        ("--json --markdown", "cannot be used together"),
    ],
)
def test_mistakes_on_the_command_line(compare, arguments, words):
    done = compare(counts(1), counts(1), *arguments.split(), status=2)
    assert words in done.stderr and done.stdout == ""


@pytest.mark.parametrize(
    "change, kind, words",
    [
        ({"host": {"kernel": "6.12", "memory_bytes": 2}}, "machine", "kernel was 6.1, and is 6.12"),
        ({"caller": {"uid": 0, "trusted": True}}, "privileges", "of an ordinary user, and the new of root"),
        ({"caller": {"uid": 5, "trusted": True}}, "privileges", "the new of a trusted user"),
        ({"options": ["--all-user"]}, "options", "had none, and the new --all-user"),
        ({"events": {"faults": series(1), "cs": series(1)}}, "events", "cs: only in the new run"),
        ({"events": {"faults": series(1, state="scaled", running=[0.25])}}, "multiplexed", "as little as 25%"),
    ],
)
def test_warnings_are_in_every_view_and_fail_no_gate(compare, change, kind, words):
    old = counts(1, host={"kernel": "6.1", "memory_bytes": 1}, caller={"uid": 5, "trusted": False})
    (warning,) = json.loads(compare(old, old | change, "--json", "--fail-above", "faults=0%").stdout)["warnings"]
    assert warning["kind"] == kind and words in warning["message"]
    assert words in compare(old, old | change).stdout and words in compare(old, old | change, "--markdown").stdout


def test_text_from_the_files_stays_text(compare):
    need_tool("cmark-gfm")
    names = ["a|b", "a\\|b\\", "`a``", "<img src=x>", "[a](b) *c* ~~d~~ &amp;", " @a #1 www.example.org ", "|"]
    run = saved({name: series(1, unit=name) for name in names}, command=["sh", "-c", "a | b `c` '<b>'\n# d"])
    flawed = run | {"metrics": {HOSTILE: series(None, state="failed", reason="</li>\n\n# `")}}
    markdown = compare(run, flawed, "--markdown", "--fail-above", "|=1%").stdout
    page = capture(["cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough"], input=markdown)
    tags = set(re.findall(r"<(\w+)", page.stdout))
    assert tags == {"table", "thead", "tbody", "tr", "th", "td", "code", "ul", "li", "strong"}
    text = [html.unescape(re.sub("<.*?>", "", cell)) for cell in re.findall(r"<(?:td|li).*?>(.*)</", page.stdout)]
    assert text[0:56:8] == text[3:56:8] == names and text[55] == "passed (1%)"
    assert text[64].endswith("""sh -c 'a | b `c` '\\''<b>'\\''\\x0a# d'""")
    for view in markdown, compare(run, flawed).stdout, compare(run, flawed, "--json").stdout:
        assert not re.search("[\x1b\x9b]", view)


def test_version_1_is_read(client):
    result = json.loads(client("compare", VERSION_1, "-", "--json", input=VERSION_1.read_text()).stdout)
    rows = {name: row["new"] for name, row in (result["events"] | result["metrics"]).items() if "_time" not in name}
    assert rows == {
        "page-faults": {"state": "counted", "median": 1002},
        "task-clock": {"state": "counted", "median": 2000000, "unit": "ns"},
        "power/energy-pkg/": {"state": "counted", "median": 1.5, "unit": "Joules"},
        "cycles:u": {"state": "scaled", "median": 5000000000},
        "instructions:u": {"state": "partial", "median": None},
        "branches:u": {"state": "not_counted", "median": None},
        "branch-misses:u": {"state": "failed", "median": None},
        "ref-cycles:u": {"state": "unsupported", "median": None},
        "ghz": {"state": "scaled", "median": 2.5, "unit": "GHz"},
    }
    assert result["old"]["command"] == ["true", "café"] and result["old"]["host"]["cpu_model"] == "Model 1"
    assert [warning["kind"] for warning in result["warnings"]] == ["multiplexed"] * 2 + ["no_value"] * 4


def test_the_manuals_example_is_a_saved_run(compare):
    (example,) = [text.encode() for text in MANUAL if '"format"' in text]
    assert cells(compare(example, example).stdout, "page-faults")[0] == "10,063"


def test_a_file_as_editors_and_tools_save_it_reads_the_same(compare):
    clean = VERSION_1.read_bytes()
    # With every whole number as a float, and a key from some later version.
    tidied = json.dumps(json.loads(clean, parse_int=float) | {"later": [{}]}, indent=4, sort_keys=True).encode()
    expected = compare(clean, clean).stdout.splitlines()
    for variant in b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n"), b"\n" + clean.strip(), tidied:
        assert sorted(compare(clean, variant).stdout.splitlines()) == sorted(expected)


BAD_FILES = {
    "empty": (b" \n", "is empty"),
    "half": (VERSION_1.read_bytes()[:700], "is cut short"),
    "last_brace": (VERSION_1.read_bytes().rstrip()[:-1], "is cut short"),
    "newer": ({"format": "perfcount-saved-run", "version": 2}, "of version 2, and this perfcount reads none newer"),
    "no_version": (counts(1, version="1"), '"version" is not'),
    "hyperfine": ({"results": [{"command": "true"}]}, "JSON of another kind"),
    "perf_json": (b'{"counter-value" : "1.0"}\n{"counter-value" : "2.0"}\n', "JSON of another kind"),
    "perf_csv": (b"# started on Thu\n\n50,,page-faults,1,100.00,,\n", "not a JSON object"),
    "perf_data": (b"PERFILE2h\0\0\0", "is not a saved run"),
    "gzip": (gzip.compress(b"{}"), "unpack it"),
    "utf16": ("{}".encode("utf-16"), "save it as UTF-8"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "twice": (VERSION_1.read_bytes() * 2, "keep one run in a file"),
    "conflict": (b'{"version":1,\n<<<<<<< HEAD\n', "not valid JSON: line 2"),
    "deep": (b'{"a":' + b"[" * 1000, "not valid JSON"),
    "no_runs": (counts(), "lists no repetition"),
    "lengths": (counts(1, 2, exit_status=[0]), "'faults' has not one value and one state for each"),
    "state": (saved({"faults": series(1, state="fine")}), "unknown state in repetition 1"),
    **{f"value_{bad}": (counts(1, bad), "in repetition 2") for bad in (None, "2", float("nan"), 10**30)},
    "status": (counts(1, exit_status=[None]), "no exit status"),
    "command": (counts(1, command="ls"), '"command" is not a list of strings'),
    "repetitions": (counts(*[1] * 10001), "more than 10000 repetitions"),
    "names": (saved({str(name): series(1) for name in range(4097)}), "more than 4096 events"),
    "brackets": (b'{"a":[' + b"{}," * 70000, "brackets"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_by_name(compare, name):
    content, words = BAD_FILES[name]
    done = compare(counts(1), content, "--fail-above", "faults=2%", status=1)
    assert done.stderr.startswith("perfcount: 'new' ") and words in done.stderr and done.stdout == ""


def test_a_file_that_is_absent_or_endless(client):
    assert "cannot read 'absent': No such file" in client("compare", "absent", VERSION_1, status=1).stderr
    assert "larger than 32 MiB" in client("compare", "/dev/zero", VERSION_1, status=1).stderr


def test_what_is_saved_of_each_repetition(measuring, scratch):
    def run(faults, cycles, **more):
        events = {"faults": event(faults), "cycles": cycles, "energy": event(3, scale=0.5, unit="Joules")}
        return reading(events, **more)

    server = measuring(
        run(999, event(None, "failed"), metrics={"cold": {"value": 1}}),
        run(1, event(10), metrics={"m": {"value": 0.5, "estimate": True}}),
        run(2, event(20, "scaled", running_ns=SECOND // 4), metrics={"m": {"value": 1, "coverage": 0.5}}),
        run(3, event(30, "partial", reason="setuid"), metrics={"m": {"value": 2, "pmus": ["cpu_core"]}}),
        run(4, event(40), omitted_cpus="3"),
        run(0, event(0), window_ns=0),
    )
    options = "--warmup 1 -r 5 --all-user --save run".split()
    server.client("stat", *options, "sh", "-c", "exit 3", cwd=scratch, status=3)
    file = json.loads((scratch / "run").read_text())
    assert file["events"]["faults"]["value"] == [1, 2, 3, 4, None]
    assert file["events"]["faults"]["state"] == ["counted"] * 3 + ["partial", "not_counted"]
    assert file["events"]["cycles"]["state"] == ["counted", "scaled", "partial", "partial", "not_counted"]
    assert file["events"]["cycles"]["running"] == [1, 0.25, 1, 1, None]
    assert (file["events"]["energy"]["value"][0], file["events"]["energy"]["unit"]) == (1.5, "Joules")
    assert list(file["metrics"]) == ["m"]
    assert file["metrics"]["m"]["state"] == ["scaled", "partial", "partial", "not_counted", "not_counted"]
    assert (file["command"], file["options"]) == (["sh", "-c", "exit 3"], ["--all-user"])
    assert (file["exit_status"], file["warmup"], file["caller"]) == ([3] * 5, 1, {"uid": 1001, "trusted": False})
    assert (file["host"]["name"], file["host"]["kernel"]) == ("runner", os.uname().release)
    assert file.keys() >= json.loads(VERSION_1.read_text()).keys()


def test_warm_ups_run_and_are_not_reported(measuring, scratch):
    server = measuring(*(reading({"faults": event(value)}) for value in (900, 800, 7)))
    done = server.client("stat", "-x,", "--warmup", 2, "sh", "-c", "echo run")
    assert done.stdout == "run\n" * 3 and done.stderr.startswith("7,,faults,")
    assert len(server.asked("CloseMeasurement")) >= 2


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--save absent/run", "cannot save to 'absent/run': its folder does not exist"),
        ("--save .", "Is a directory"),
        ("--save=", "not the name of a file"),
        ("--save run/below", "Not a directory"),
        ("--save " + "n" * 300, "too long"),
        ("--save /proc/run", "cannot save to '/proc/run'"),
        ("--save run -o ./run", "both name"),
        ("--save run -I 100", "--save and -I"),
        ("--save run -r 0", "from 1 to 10000"),
        ("--save run -r 10001", "from 1 to 10000"),
        ("--save run --warmup -1", "--warmup"),
        ("--warmup 1 -I 100", "--warmup"),
    ],
    ids=lambda value: value[:24],
)
def test_what_cannot_be_saved_is_refused_before_the_runs(client, scratch, arguments, words):
    (scratch / "run").write_text("earlier")
    assert words in client("stat", "-n", *arguments.split(), "touch", "ran", status=125).stderr
    assert os.listdir(scratch) == ["run"] and (scratch / "run").read_text() == "earlier"


@pytest.mark.parametrize(
    "folder_mode, owner, mode, words",
    [(0o755, USER, 0o644, "in its folder"), (0o777, USER, 0o444, "denied"), (0o1777, OTHER_USER, 0o666, "another")],
)
def test_a_file_that_the_user_may_not_replace(client, scratch, folder_mode, owner, mode, words):
    need_root()
    (scratch / "run").write_text("earlier")
    os.chown(scratch / "run", owner, owner)
    (scratch / "run").chmod(mode)
    scratch.chmod(folder_mode)
    done = client("stat", "-n", "--save", "run", "echo", "ran", uid=USER, status=125)
    assert words in done.stderr and done.stdout == "" and (scratch / "run").read_text() == "earlier"


def test_a_save_keeps_the_mode_and_the_link(client, scratch):
    client("stat", "-n", "--save", "run", "true", umask=0o027)
    (scratch / "link").symlink_to("run")
    client("stat", "-n", "-r", "2", "--save", "link", "true", umask=0)
    assert (scratch / "link").is_symlink() and stat.S_IMODE((scratch / "run").stat().st_mode) == 0o640
    assert json.loads((scratch / "run").read_text())["exit_status"] == [0, 0]
    assert sorted(os.listdir(scratch)) == ["link", "run"]


def test_a_stream_is_written_to_and_not_replaced(client, programs, scratch):
    assert json.loads(client("stat", "-n", "--save", "-", "true").stdout)["version"] == 1
    assert "No space" in client("stat", "-n", "--save", "/dev/full", "true", status=125).stderr
    (scratch / "log").write_text("earlier\n")
    capture(["sh", "-c", f"{programs}/perfcount stat -n --save /dev/stdout true >> log"], cwd=scratch)
    assert (scratch / "log").read_text().startswith('earlier\n{"format"')


@pytest.fixture
def earlier(scratch):
    """A folder with a file that must be all that is in it, and unchanged, at the end of the test."""
    folder = scratch / "earlier"
    folder.mkdir()
    (folder / "run").write_text("earlier")
    yield folder / "run"
    assert os.listdir(folder) == ["run"] and (folder / "run").read_text() == "earlier"


@pytest.mark.parametrize("options", ["-r 1", "-r 3", "--warmup 1"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_is_not_saved(programs, scratch, earlier, options, number):
    script = "trap 'exit 0' TERM; touch started; for i in $(seq 600); do [ -e started ] && sleep 0.05; done"
    command = [programs / "perfcount", "stat", "-n", *options.split(), "--save", earlier, "sh", "-c", script]
    with subprocess.Popen(command, cwd=scratch, stderr=subprocess.PIPE, text=True) as process:
        wait_until((scratch / "started").exists, "the command")
        process.send_signal(number)
        process.wait(TIMEOUT)
        (scratch / "started").unlink()
        assert number == signal.SIGKILL or (process.returncode == 125 and "nothing was saved" in process.stderr.read())


def test_a_write_that_fails_loses_nothing(client, earlier):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    done = client("stat", "-n", "--save", earlier, "true", preexec_fn=limit, status=125)
    assert "File too large" in done.stderr and "seconds time elapsed" in done.stderr


def test_runs_that_cannot_be_finished_are_not_saved(client, measuring, earlier):
    assert "nothing was saved" in client("stat", "-n", "--save", earlier, "/absent", status=127).stderr
    assert "cannot reach the daemon" in client("stat", "--save", earlier, "true", status=125).stderr
    for options in ["-r", 2], ["--warmup", 2]:
        server = measuring(reading({"faults": event(1)}), HANG_UP)
        assert "cut short" in server.client("stat", *options, "--save", earlier, "true", status=125).stderr

    server = measuring(reading({f"event{i}": event(1) for i in range(30)}))
    done = server.client("stat", "-r", 10000, "--save", earlier, "echo", status=125)
    assert "250000 values" in done.stderr and done.stdout == "\n"


def test_saved_counts_are_exact(daemon, programs, scratch):
    name = "syscalls:sys_enter_getppid"
    for file, calls in ("old", 1000), ("new", 1021):
        command = [programs / "workload", "getppid", calls]
        daemon.client("stat", "-e", name, "-r", 4, "--warmup", 1, "--save", scratch / file, *command)
        assert json.loads((scratch / file).read_text())["events"][name] == series(*[calls] * 4)
    done = daemon.client("compare", scratch / "old", scratch / "new", "--fail-above", f"{name}=2%", status=6)
    assert cells(done.stdout, name) == ["1,000", "1,021", "+2.10%", "0.029", "exceeded", "FAILED (2%)"]


def test_a_measurement_with_no_command_is_saved_when_it_is_ended(daemon, scratch):
    command = daemon.client_command("stat", "-a", "-A", "-e", "cs", "--control", "fd:0,1", "--save", scratch / "run")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        process.stdin.write(b"ping\n")
        assert process.stdout.read(3) == b"ack"
        process.terminate()
        assert process.wait(TIMEOUT) == 0
    file = json.loads((scratch / "run").read_text())
    assert (file["command"], file["options"], file["events"]["cs"]["state"]) == ([], ["--all-cpus"], ["counted"])


def test_three_percent_more_faults_always_fail_a_gate_of_two_and_no_change_never(daemon, programs, scratch):
    def save(file, pages):
        options = ["-e", "page-faults", "-r", 5 if FULL else 3, "--save", scratch / file]
        daemon.client("stat", *options, programs / "workload", "pages", pages, uid=USER)
        return scratch / file

    # The program has faults of its own, and the 3% are of all.
    pages = 5000
    more = round(0.03 * json.loads(save("old", pages).read_text())["events"]["page-faults"]["value"][0])
    for _ in range(100 if FULL else 2):
        for added, status in (more, 6), (0, 0):
            pair = save("old", pages), save("new", pages + added)
            daemon.client("compare", *pair, "--fail-above", "page-faults=2%", uid=USER, status=status)


def run_the_how_to(server, folder, base, head, uid=0):
    (script,) = [text for text in MANUAL if "--fail-above" in text and text.startswith("#!")]
    files = {"gate": script, "base/benchmark": f"#!/bin/sh\n{base}\n", "head/benchmark": f"#!/bin/sh\n{head}\n"}
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    environment = {"PATH": f"{server.programs}:{os.environ['PATH']}", "PERFCOUNT_SOCKET": str(server.socket)}
    done = capture([folder / "gate"], cwd=folder, env=os.environ | environment, **as_user(uid))
    return done.returncode, (folder / "summary.md").read_text()


def test_the_how_to_on_this_machine(daemon, scratch):
    small, large = "workload pages 2000 getppid 2000", "workload pages 3000 getppid 300000"
    assert run_the_how_to(daemon, scratch, small, small, USER)[0] == 0
    status, summary = run_the_how_to(daemon, scratch, small, large, USER)
    name = "instructions:u" if daemon.call("Host")["features"]["hardware_pmu"] else "page-faults"
    assert status == 6 and re.search(rf"^\| `{name}` .*FAILED", summary, re.M)


def test_the_how_to_with_a_pmu(measuring, scratch):
    server = measuring(*(reading({"instructions:u": event(value)}) for value in [1] + [1000] * 11 + [1030] * 11))
    status, summary = run_the_how_to(server, scratch, "", "")
    assert status == 6 and "| `instructions:u` | 1,000 | 1,030 |  | +3.00% | \\<0.001 | exceeded | **FAILED" in summary
    assert {call["filtered_events"][0]["events"] for call in server.asked("Measure")} == {"instructions:u"}


def test_the_manual_has_every_option(client):
    options = re.findall(r"^ +(--[a-z-]+)", client("compare", "--help").stdout, re.M)
    manual = (SOURCE / "man/perfcount-compare.1.scd").read_text()
    assert len(options) >= 3 and all(f"\n*{option}*" in manual for option in options)


def test_the_statistics_load_no_libm(programs):
    need_tool("readelf")
    needed = re.findall(r"NEEDED.*\[(lib[\w-]+)", capture(["readelf", "-d", programs / "perfcount"]).stdout)
    assert "libc" in needed and "libm" not in needed
