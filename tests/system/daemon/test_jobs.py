"""Jobs that start, end or are forgotten at awkward moments: each count is true, or is marked."""

import contextlib
import csv
import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import USER, as_user, capture, need, need_tool, wait_until
from jobs import GETPPID, call_getppid


def config(cgroups, daemon="", more=""):
    return (
        f"[Daemon]\nDefaultSets=no\nPublicInterval=0\n{daemon}\n"
        f"[Set jobs]\nEvents={GETPPID}\nCGroups={cgroups.name}/*\nAccess=everyone\n{more}\n"
    )


def calls(reading):
    return reading["events"][GETPPID]


def by_job(reading):
    """For each job, the state and the value of its total."""
    parts = calls(reading)["parts"]
    states = parts.get("total_state") or parts.get("state") or [calls(reading)["state"]] * len(reading["parts"])
    return {name.partition("/")[2]: pair for name, pair in zip(reading["parts"], zip(states, parts["value"]))}


def assert_true_or_marked(state, value, truth):
    assert value == truth if state == "counted" else state in ("partial", "not_counted") and (value or 0) <= truth


def make_job(daemon, cgroups, name):
    """As a batch system does it: the cgroup is made first, and entered later. A reading waits for it to be counted."""
    (cgroups / name).mkdir()
    daemon.read("jobs")
    return cgroups / name


def run_job(daemon, programs, cgroups, name, count):
    call_getppid(programs, count, make_job(daemon, cgroups, name))
    (cgroups / name).rmdir()


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: all(" T " in (task / "stat").read_text() for task in Path(f"/proc/{pid}/task").iterdir()), "the stop")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def count_watches(pid):
    total = 0
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += info.read_text().count("inotify wd:")
    return total


def test_jobs_that_are_entered_later_are_counted_exactly(start, programs, cgroups):
    daemon = start(config(cgroups))
    for number in range(20):
        run_job(daemon, programs, cgroups, f"j{number}", 100 + number)
    assert by_job(daemon.read("jobs", by="cgroup")) == {f"j{number}": ("counted", 100 + number) for number in range(20)}
    assert daemon.call("Status")["sets"]["jobs"]["health"] == "ok"


def test_jobs_that_start_work_at_once_are_true_or_marked(start, programs, cgroups):
    daemon = start(config(cgroups))
    for number in range(40):
        (cgroups / f"j{number}").mkdir()
        call_getppid(programs, 500, cgroups / f"j{number}")
        (cgroups / f"j{number}").rmdir()
    reading = daemon.read("jobs", by="cgroup")
    assert len(by_job(reading)) == 40
    for state, value in by_job(reading).values():
        assert_true_or_marked(state, value, 500)
    assert_true_or_marked(calls(reading)["state"], calls(reading)["value"], 40 * 500)


def test_only_the_jobs_that_ran_unseen_are_marked_and_only_in_their_windows(start, programs, cgroups):
    daemon = start(config(cgroups, more="Interval=50ms"))
    call_getppid(programs, 7, make_job(daemon, cgroups, "old"))
    with stopped(daemon.pid):
        for name in ("late", "idle", "gone"):
            (cgroups / name).mkdir()
        call_getppid(programs, 1000, cgroups / "late")
        call_getppid(programs, 1000, cgroups / "gone")
        (cgroups / "gone").rmdir()
    daemon.read("jobs")
    for name in ("late", "idle"):
        call_getppid(programs, 5, cgroups / name)

    reading = daemon.read("jobs", by="cgroup")
    expected = {"old": ("counted", 7), "idle": ("counted", 5), "late": ("partial", 5), "gone": ("not_counted", None)}
    assert by_job(reading) == expected and calls(reading)["state"] == "partial"
    assert calls(daemon.read("jobs", cgroups=[f"{cgroups.name}/[oi]*"]))["state"] == "counted"
    assert calls(daemon.read("jobs", cgroups=[f"{cgroups.name}/gone"]))["cause"] == "cgroup_ended_uncounted"
    rows = csv.DictReader(daemon.client("read", "jobs", "--by", "cgroup", "--csv").stdout.splitlines())
    assert {row["part"].partition("/")[2]: row["state"] for row in rows} == {name: pair[0] for name, pair in expected.items()}

    # Once the window is past the hole, the rate is whole again and the total is still too low.
    wait_until(lambda: calls(daemon.read("jobs", last_ms=300))["delta"] == 0, "a quiet window")
    table = daemon.client("read", "jobs", "--last", "100ms").stdout
    assert next(line.split()[1:] for line in table.splitlines() if GETPPID in line) == [">17", "0", "0", "partial"]
    assert "too low" in table
    status = daemon.call("Status")["sets"]["jobs"]
    assert status["health"] == "degraded" and status["problems"][0]["state"] == "partial"


def test_the_last_of_very_many_new_jobs_is_true_or_marked(start, programs, cgroups):
    daemon = start(config(cgroups, more="MaxCGroups=2048\nCPUs=0"))
    for number in range(300):
        (cgroups / f"j{number}").mkdir()
    call_getppid(programs, 1000, cgroups / "j299", cpu=0)
    jobs = by_job(daemon.read("jobs", by="cgroup"))
    assert_true_or_marked(*jobs.pop("j299"), 1000)
    assert set(jobs.values()) == {("counted", 0)} and len(jobs) == 299


def test_cgroups_that_go_while_their_counters_open_are_never_called_unsupported(start, cgroups):
    daemon = start(config(cgroups, "MaxEndedCGroups=2048"))
    for number in range(300):
        (cgroups / f"j{number}").mkdir()
        time.sleep(number % 20 / 10000)
        (cgroups / f"j{number}").rmdir()
    reading = daemon.read("jobs", by="cgroup")
    assert {state for state, _ in by_job(reading).values()} <= {"counted", "not_counted"}
    assert calls(reading).get("cause") in (None, "cgroup_ended_uncounted", "cgroup_found_late")


def test_no_watch_leaks(start, cgroups):
    daemon = start(config(cgroups).replace("/*", "/**"))
    before = count_watches(daemon.pid)
    for number in range(30):
        make_job(daemon, cgroups, f"j{number}")
    assert count_watches(daemon.pid) == before + 30
    for number in range(30):
        (cgroups / f"j{number}").rmdir()
    daemon.read("jobs")
    assert count_watches(daemon.pid) == before


def test_running_out_of_watches_is_a_hole_with_its_cure(start, cgroups):
    need_tool("unshare")
    # A user namespace has a limit of its own, and without capabilities outside it the daemon opens no counter.
    limited = ["unshare", "--user", "--keep-caps", "sh", "-c", 'echo 1 >/proc/sys/user/max_inotify_watches; exec "$@"', "sh"]
    need(capture([*limited, "true"], **as_user(USER)).stderr == "", "needs user namespaces")
    daemon = start(config(cgroups).replace(GETPPID, "cs"), prefix=limited, uid=USER)
    event = daemon.read("jobs")["events"]["cs"]
    assert event["state"] == "not_counted" and "fs.inotify.max_user_watches" in event["reason"]
    assert daemon.call("Status")["sets"]["jobs"]["health"] == "degraded"


def test_a_job_that_lives_wholly_within_a_restart_is_a_hole_and_other_restarts_leave_none(manage, programs, cgroups):
    manager = manage(config(cgroups).replace("/*", "/**"))
    run_job(manager, programs, cgroups, "before", 4000)
    make_job(manager, cgroups, "ending")
    watches = count_watches(manager.process.pid)
    manager.stop(signal.SIGKILL)
    (cgroups / "ending").rmdir()
    manager.start()
    assert (calls(manager.read("jobs"))["state"], calls(manager.read("jobs"))["value"]) == ("counted", 4000)
    assert count_watches(manager.process.pid) == watches - 1

    manager.stop(signal.SIGKILL)
    (cgroups / "within").mkdir()
    call_getppid(programs, 1000, cgroups / "within")
    (cgroups / "within").rmdir()
    manager.start()
    reading = manager.read("jobs", by="cgroup")
    assert calls(reading)["state"] == "partial"
    assert by_job(reading) == {"before": ("counted", 4000), "ending": ("counted", 0), "within": ("not_counted", None)}


@pytest.mark.parametrize("closed", ["job", "parent"])
def test_a_folder_that_cannot_be_read_is_a_hole_and_ends_no_job(start, programs, cgroups, closed):
    daemon = start(config(cgroups))
    known = make_job(daemon, cgroups, "known")
    if closed == "parent":
        cgroups.chmod(0o700)
    (cgroups / "secret").mkdir(0o700 if closed == "job" else 0o755)
    daemon.read("jobs")
    call_getppid(programs, 1000, cgroups / "secret")
    call_getppid(programs, 1000, known)

    reading = daemon.read("jobs", by="cgroup")
    assert by_job(reading)["known"] == ("counted", 1000)
    assert (calls(reading)["state"], calls(reading)["value"], calls(reading)["cause"]) == ("partial", 1000, "cgroup_unreadable")
    assert daemon.call("Status")["sets"]["jobs"]["health"] == "degraded"


def test_a_users_measurement_keeps_a_job_that_the_set_forgets(start, programs, cgroups):
    daemon = start(config(cgroups, "MaxEndedCGroups=2"))
    job = make_job(daemon, cgroups, "mine")
    command = daemon.client_command("stat", "--strict", "-x,", "-e", GETPPID, "-G", f"{cgroups.name}/mine", "sh", "-c", "echo; read x")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, cwd="/", **pipes, **as_user(USER)) as stat:
        stat.stdout.readline()
        call_getppid(programs, 10030, job)
        job.rmdir()
        for number in range(4):
            run_job(daemon, programs, cgroups, f"other{number}", 1)
        assert "mine" not in by_job(daemon.read("jobs", by="cgroup"))
        report = stat.communicate("\n")[1]
    assert (stat.returncode, report.split(",")[0]) == (0, "10030"), report


def test_forgotten_jobs_stay_in_the_whole_and_mark_only_the_selections_that_lack_them(start, programs, cgroups):
    daemon = start(config(cgroups, "MaxEndedCGroups=4", "Interval=20ms"))
    call_getppid(programs, 3, make_job(daemon, cgroups, "keep"))
    for number in range(10):
        run_job(daemon, programs, cgroups, f"job{number}", 1000)
    now = daemon.read("jobs")["time_ns"]
    wait_until(lambda: daemon.call("History", set="jobs")["time_ns"][-1:] > [now], "the history")

    def window(glob):
        event = calls(daemon.read("jobs", cgroups=[f"{cgroups.name}/{glob}"], last_ms=60000))
        return event["state"], event["delta"]

    def history(glob):
        series = calls(daemon.call("History", set="jobs", cgroups=[f"{cgroups.name}/{glob}"]))
        return set(series["state"]) - {"counted"}, sum(delta or 0 for delta in series["delta"])

    assert window("*") == ("counted", 10003) and history("*") == (set(), 10003)
    assert window("k*") == ("counted", 3) and history("k*") == (set(), 3)
    assert window("job*") == ("partial", 4000) and history("job*")[0]
    assert window("job0") == ("not_counted", None)


@pytest.mark.parametrize("command", [["read", "jobs"], ["history", "jobs"], ["watch", "jobs", "-n", 1], ["get", "jobs", GETPPID]])
def test_a_selection_that_matches_nothing_is_an_error_with_near_names(start, cgroups, command):
    daemon = start(config(cgroups))
    make_job(daemon, cgroups, "job_10")
    for asked in ("job_10", f"{cgroups.name}/job_1"):
        done = daemon.client(*command, "--cgroup", asked, status=None)
        assert done.returncode != 0 and done.stdout == ""
        assert f"did you mean '{cgroups.name}/job_10'?" in done.stderr


def test_a_history_takes_the_memory_that_the_manual_says(start, cgroups):
    (cgroups / "one").mkdir()
    settings = config(cgroups, more="Events=cs,faults\nInterval=1s\nHistory=1d")
    daemon = start(settings)
    wait_until(lambda: daemon.call("History", set="jobs")["time_ns"], "a reading")
    sizes = []
    for line in Path(f"/proc/{daemon.pid}/maps").read_text().splitlines():
        if "memfd:perfcount" in line:
            first, end = line.split()[0].split("-")
            sizes.append(int(end, 16) - int(first, 16))
    assert max(sizes) == pytest.approx(86401 * (40 + 2 * (8 + 3 * 48)), rel=0.001)

    daemon.config.write_text(settings + "MaxCGroups=2048")
    done = capture([*daemon.command[:3], "--check"])
    assert done.returncode == 1 and "MaxHistoryBytes=" in done.stderr and f"{daemon.config}:" in done.stderr


def test_cpus_utilized_of_the_machine_is_how_busy_it_is(start, programs):
    def busy_and_now():
        lines = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
        idle = sum(int(line[4]) + int(line[5]) + int(line[8]) for line in lines if line[0][3:].isdigit() and line[0][:3] == "cpu")
        now = time.monotonic()
        return os.sysconf("SC_NPROCESSORS_ONLN") * now - idle / os.sysconf("SC_CLK_TCK"), now

    daemon = start()
    with daemon.connect() as client:
        number = client.call("Measure", cpus="all", events=["cpu-clock"])["id"]
        before = busy_and_now()
        spinner = threading.Thread(target=subprocess.run, args=([programs / "workload", "spin", "400"],))
        spinner.start()
        time.sleep(1.5)
        spinner.join()
        metric = client.call("ReadMeasurement", id=number)["reading"]["metrics"]["cpus_utilized"]
        after = busy_and_now()
    assert metric["value"] == pytest.approx((after[0] - before[0]) / (after[1] - before[1]), abs=0.2)
    assert metric["value"] >= 0.35 / (after[1] - before[1])
    assert "cpus_utilized" in json.loads(daemon.client("read", "system", "--last", "1s", "--json").stdout)["sets"]["system"]["metrics"]
