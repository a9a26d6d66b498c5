"""The archive with the real programs, on real disks, under real kills."""

import csv
import json
import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from harness import OTHER_USER, SOURCE, USER, capture, need_tool, wait_until
from jobs import GETPPID, call_getppid, listed, needs_bpf
from test_manual import blocks
from test_owners import make_job, run_job

FIXTURE = SOURCE / "tests/system/fixtures/archive-version-1.db"
DAEMON = "[Daemon]\nDefaultSets=no\nPublicInterval=0\n"
# With so short a history, the answers come from the disk.
TIMES = "Interval=1s\nHistory=1s\nArchive=1d\nArchiveInterval=1s\n"
CLOCK = f"{DAEMON}[Set m]\nAccess=everyone\nEvents=cpu-clock\n{TIMES}"
N_KILLS = 200 if os.environ.get("PERFCOUNT_FULL") else 6


@pytest.fixture
def state(scratch):
    return scratch / "state"


@pytest.fixture
def archiving(start, state):
    return lambda config, folder=state, **options: start(config, arguments=["--state-dir", folder], **options)


@pytest.fixture(params=["kernel", pytest.param("bpf", marks=needs_bpf)])
def batch(request, cgroups):
    return f"{DAEMON}[Set batch]\nEvents={GETPPID}\nCGroups={cgroups.name}/job_*\nMethod={request.param}\nOwner=directory\n{TIMES}"


def now_ms():
    return time.time_ns() // 10**6


def archive_of(daemon):
    return daemon.call("Status")["archive"]


def next_cut(daemon, name="m"):
    """Waits until an interval that ends after this call is on the disk, and returns its end."""
    after_ms = now_ms()
    return wait_until(lambda: (ms := archive_of(daemon)["sets"].get(name, {}).get("until_ms", 0)) > after_ms and ms, "a cut")


def between(since_ms, until_ms):
    return "--since", f"@{since_ms / 1000:.3f}", "--until", f"@{until_ms / 1000:.3f}"


def select(path, query):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        return database.execute(query).fetchall()


def test_a_known_count_is_exact_across_a_stop_and_a_changed_set(archiving, programs, state):
    config = f'{DAEMON}[Set m]\nAccess=everyone\n{TIMES}Events={GETPPID}\nFilter=comm == "archived"\n'
    shutil.copy(programs / "workload", state.with_name("archived"))
    daemon = archiving(config)
    cuts = [next_cut(daemon)]
    for count, more in ((1000, None), (200, ""), (30, "Events=cs\n"), (4, None)):
        subprocess.run([state.with_name("archived"), "getppid", str(count)], check=True)
        if more == "":
            daemon.stop()
            daemon = archiving(config)
        elif more:
            daemon.config.write_text(config + more)
            daemon.call("Reload")
        cuts.append(next_cut(daemon))

    def get(first, last, *options, **more):
        return daemon.client("get", "m", GETPPID, *between(cuts[first], cuts[last]), *options, uid=USER, **more)

    assert (get(0, 1).stdout, get(0, 1).stderr, get(3, 4).stdout) == ("1000\n", "", "4\n")
    whole = get(0, 4, "--min-coverage", "0")
    assert whole.stdout == "1234\n" and re.search(r"covers [\d.]+% of .* to ", whole.stderr)
    rows = csv.DictReader(daemon.client("history", "m", "-e", GETPPID, "--since", "-1h", "--csv").stdout.splitlines())
    assert sum(int(row["delta"] or 0) for row in rows) == 1234
    assert "totals, and rates from" in daemon.client("read", "--since", "-1h", uid=USER).stdout
    assert "begins, at" in daemon.client("get", "m", "cs", "--until", "yesterday", status=5).stderr
    assert state.stat().st_mode & 0o77 == 0 and all(file.stat().st_mode & 0o77 == 0 for file in state.iterdir())


@pytest.mark.threaded
def test_jobs_outlast_the_daemon_and_each_owner_sees_their_own(archiving, programs, cgroups, batch):
    daemon = archiving(batch + "[Daemon]\nMaxEndedCGroups=1\n")
    first = next_cut(daemon, "batch")
    for name, uid, count in (("job_1", USER, 1), ("job_2", OTHER_USER, 20), ("job_3", USER, 300)):
        run_job(daemon, programs, cgroups / name, uid, count)
    call_getppid(programs, 4000, make_job(daemon, cgroups / "job_'; DROP TABLE jobs; --", OTHER_USER))
    last = next_cut(daemon, "batch")
    daemon.stop()
    daemon = archiving(batch)
    span = {"since_ms": first, "until_ms": last}

    assert listed(daemon.call("Jobs", USER, **span)) == [("job_1", USER, "counted", 1), ("job_3", USER, "counted", 300)]
    others = daemon.call("Jobs", OTHER_USER, **span)
    assert [(job[3], job[2]) for job in listed(others)] == [(20, "counted"), (4000, "counted")] and others["jobs"][1]["cut_off"]
    for uid, total in ((USER, 301), (OTHER_USER, 4020), (0, 4321)):
        event = daemon.read("batch", uid, **span)["events"][GETPPID]
        assert (event["state"], event["value"]) == ("counted", total)
    assert daemon.client("get", "batch", GETPPID, "--cgroup", "*/job_2", *between(first, last)).stdout == "20\n"
    daemon.client("get", "batch", GETPPID, "--cgroup", "*/job_2", *between(first, last), uid=USER, status=1)

    top = ["history", "batch", "--by", "cgroup", "--top", "2", "--step", "1h", *between(first, last)]
    (window,) = json.loads(daemon.client(*top, "--json").stdout)["windows"]
    assert window["events"][GETPPID]["parts"]["delta"] == [4000, 300] and window["owners"] == [OTHER_USER, USER]
    assert "job_3" in daemon.client("history", "batch", "--sort", "syscalls:sys_enter_getpp*", "--last", "1m").stdout
    for command in (top, ["jobs", *between(first, last)], ["read", "--by", "cgroup", *between(first, last)]):
        text = daemon.client(*command, uid=USER).stdout
        assert "job_3" in text and "job_2" not in text and "DROP" not in text


def test_kills_at_random_moments_lose_no_more_than_the_last_interval(archiving, state):
    lives = []
    for _ in range(N_KILLS):
        daemon = archiving(CLOCK)
        epoch = daemon.read("m")["epoch"]
        # So that the archive begins before the first kill.
        if not lives:
            next_cut(daemon)
        # Half of the kills come when the write does, some 20 ms after a whole second.
        time.sleep(random.choice((random.uniform(0, 2), 1.02 - time.time() % 1 + random.uniform(0, 0.004))))
        daemon.process.kill()
        lives.append((int(epoch, 16), now_ms()))
        daemon.stop(expected=-signal.SIGKILL)

    daemon = archiving(CLOCK)
    next_cut(daemon)
    assert not {"problem", "set_aside"} & archive_of(daemon).keys()
    assert select(state / "archive.db", "PRAGMA integrity_check") == [("ok",)]
    ends = {epoch % 2**64: ms for epoch, ms in select(state / "archive.db", "SELECT epoch, max(last_ms) FROM runs GROUP BY 1")}
    earlier_ms = [lives[0][1] - 2000, *(ms for _, ms in lives)]
    # A busy machine delays the write of an interval that has just ended.
    lost_ms = [killed_ms - ends.get(epoch, before_ms + 700) for (epoch, killed_ms), before_ms in zip(lives, earlier_ms)]
    assert sorted(lost_ms)[len(lost_ms) // 2] <= 1100 and max(lost_ms) <= 2000, lost_ms
    whole = daemon.read("m", since_ms=0)
    event = whole["events"]["cpu-clock"]
    assert (event["state"], event["cause"]) == ("partial", "daemon_stopped")
    assert event["value"] == pytest.approx(whole["window_ns"] * event["coverage"] * os.cpu_count(), rel=0.02)


@pytest.mark.parametrize("public", ["0", "1s"])
def test_a_restart_that_keeps_the_counters_leaves_no_hole(manage, state, public):
    config = CLOCK.replace("History=1s", "History=8s").replace("PublicInterval=0", f"PublicInterval={public}")
    manager = manage(config, STATE_DIRECTORY=str(state))
    first = next_cut(manager)
    for number in (signal.SIGKILL, signal.SIGTERM):
        manager.stop(number)
        manager.start(STATE_DIRECTORY=str(state))
        last = next_cut(manager)
    assert select(state / "archive.db", "SELECT count(*), sum(lost_ms) FROM runs") == [(1, 0)]
    assert manager.read("m", since_ms=first - 10000, until_ms=last)["events"]["cpu-clock"]["state"] == "counted"


def assert_counting_is_untouched(daemon, epoch):
    reading = daemon.read("m")
    assert (reading["epoch"], reading["events"]["cpu-clock"]["state"]) == (epoch, "counted")


@pytest.mark.parametrize("mishap", ["full", "read-only"])
def test_a_disk_that_takes_nothing_is_told_and_writing_resumes(archiving, state, mishap):
    state.mkdir()
    mount = 'mount -t tmpfs -o size=512k,mode=700 none "$0" && exec "$@"'
    daemon = archiving(CLOCK, prefix=["unshare", "--mount", "sh", "-c", mount, state])
    epoch, first = daemon.read("m")["epoch"], next_cut(daemon)

    def beside_it(script):
        subprocess.run(["nsenter", "--mount", "--target", str(daemon.pid), "sh", "-c", script, state], check=True)

    harm, cure = {
        "full": ('cat /dev/zero >"$0/filler" 2>/dev/null || true', 'rm "$0/filler"'),
        "read-only": ('mount -t tmpfs -o ro none "$0"', 'umount -l "$0"'),
    }[mishap]
    beside_it(harm)
    wait_until(lambda: "problem" in archive_of(daemon), "the problem")
    assert re.search("archive +cannot be written: .*(full|Read-only)", daemon.client("status", uid=USER).stdout)
    assert_counting_is_untouched(daemon, epoch)
    beside_it(cure)
    last = next_cut(daemon)
    assert not {"problem", "set_aside"} & archive_of(daemon).keys()
    span = daemon.read("m", since_ms=first, until_ms=last)
    assert (span["since_ms"], span["until_ms"], span["events"]["cpu-clock"]["state"]) == (first, last, "counted")


def test_a_file_overwritten_with_rubbish_is_set_aside(archiving, state):
    daemon = archiving(CLOCK)
    epoch, rubbish = daemon.read("m")["epoch"], random.randbytes(50000)
    next_cut(daemon)
    (state / "archive.db").write_bytes(rubbish)
    name = wait_until(lambda: archive_of(daemon).get("set_aside"), "the file to be set aside")
    assert (state / name).read_bytes() == rubbish and name in daemon.client("status").stdout
    assert_counting_is_untouched(daemon, epoch)
    span = daemon.read("m", since_ms=next_cut(daemon), until_ms=next_cut(daemon))
    assert span["events"]["cpu-clock"]["state"] == "counted"


def test_a_second_daemon_leaves_the_archive_to_the_first(archiving):
    first = archiving(CLOCK)
    next_cut(first)
    second = archiving(CLOCK)
    assert "another perfcountd" in wait_until(lambda: archive_of(second).get("problem"), "the problem")
    next_cut(first)


def test_without_a_state_directory_sqlite_is_not_loaded(daemon):
    assert "archive" not in daemon.call("Status") and "no state directory" in daemon.client("status").stdout
    daemon.client("read", "system", "--since", "-1h")
    with open(f"/proc/{daemon.pid}/maps") as maps:
        assert "sqlite" not in maps.read()


@pytest.fixture
def version_1(archiving, state):
    """In this file, job_1 of USER and job_2 of OTHER_USER call getppid 1,000 and 234 times, with a stop between."""
    state.mkdir()
    shutil.copy(FIXTURE, state / "archive.db")
    for path in (state, state / "archive.db"):
        shutil.chown(path, *server_ids(archiving, state.with_name("other")))
    daemon = archiving(DAEMON)
    wait_until(lambda: archive_of(daemon)["sets"], "the archive to open")
    return daemon


def server_ids(archiving, folder):
    if not folder.exists():
        archiving(DAEMON, folder).stop()
    return folder.stat().st_uid, folder.stat().st_gid


def test_version_1_of_the_format_is_read_whole(version_1):
    assert listed(version_1.call("Jobs", set="jobs", since_ms=0)) == [("job_1", USER, "counted", 1000), ("job_2", OTHER_USER, "counted", 234)]
    reading = version_1.read("jobs", since_ms=0, by="cgroup")
    event = reading["events"][GETPPID]
    assert (event["value"], event["cause"], event["parts"]["value"]) == (1234, "daemon_stopped", [1000, 234])
    assert sum(delta or 0 for delta in version_1.call("History", set="jobs", since_ms=0)["events"][GETPPID]["delta"]) == 1234
    assert "also has sets that are not open: jobs, system" in version_1.client("status").stdout
    assert version_1.refusal("Read", USER, sets=["jobs"], since_ms=0).error == "NoSuchSet"


def test_the_manuals_queries_work_beside_the_daemon(version_1, state):
    need_tool("sqlite3")
    for script in blocks("^sqlite3 "):
        done = capture(["sh", "-e", "-c", script.replace("/var/lib/perfcount", str(state))])
        assert done.returncode == 0 and len(done.stdout.splitlines()) > 2, script + done.stdout + done.stderr
    for view, condition in (("set_counts", "level = 0"), ("cgroup_counts", "level = 2"), ("job_counts", "1")):
        query = f"SELECT sum(value) FROM {view} WHERE set_name = 'jobs' AND event = '{GETPPID}' AND {condition}"
        assert select(state / "archive.db", query) == [(1000 if view == "cgroup_counts" else 1234,)]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["read", "--since", "3"], "such as 03:00, yesterday"),
        (["jobs", "--until", "tea time"], "such as 03:00, yesterday"),
        (["history", "system", "--since", "-1h", "--until", "-2h"], r"must be before --until .*, as in"),
        (["get", "system", "cs", "--since", "2026-10-25 02:30"], "ambiguous.*'2026-10-25 02:30 CEST'"),
        (["read", "--since", "2026-03-29 02:30"], "never was"),
        (["read", "--since", "-1h", "--last", "1m"], "--since.*--last"),
        (["read", "--since", "-1h", "--prometheus"], "--since.*--prometheus"),
        (["history"], "needs a SET"),
    ],
)
def test_a_bad_time_is_refused_with_examples(scripted, arguments, message):
    done = scripted().client(*arguments, env={**os.environ, "TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}, status=2)
    assert re.search(message, done.stderr) and not done.stdout


def test_the_client_joins_pages(scripted):
    def history(parameters):
        first = "from_ms" not in parameters
        events = {"cs": {"delta": [1 if first else 2], "state": ["counted"]}}
        events |= {"old": {"delta": [7], "state": ["counted"]}} if first else {}
        page = {"time_ns": [1], "realtime_ms": [2000], "window_ns": [10**9], "events": events, "step_ms": 1000}
        return page | ({"until_ms": 2000, "next_ms": 2000} if first else {"until_ms": 3000})

    def jobs(parameters):
        start_ms = parameters.get("from_ms", 1)
        return {"jobs": [{"set": "s", "cgroup": "a", "start_ms": start_ms}]} | ({"next_ms": start_ms + 1} if start_ms < 3 else {})

    server = scripted(History=history, Jobs=jobs)
    whole = json.loads(server.client("history", "s", "--since", "@1", "--json").stdout)
    assert (whole["until_ms"], whole["events"]["cs"]["delta"], "next_ms" in whole) == (3000, [1, 2], False)
    assert whole["events"]["old"] == {"delta": [7, None], "state": ["counted", "not_counted"]}
    assert len(server.client("history", "s", "--since", "@1", "--csv").stdout.splitlines()) == 4
    assert [job["start_ms"] for job in json.loads(server.client("jobs", "--since", "@0", "--json").stdout)["jobs"]] == [1, 2, 3]
