"""Owner=, by both methods: a user sees their own jobs whole, and nothing of anyone else's."""

import json
import os
import signal
import subprocess

import pytest
from harness import OTHER_USER, TIMEOUT, USER, encode, wait_until
from jobs import GETPPID, call_getppid, entering, listed, needs_bpf
from test_jobs import calls
from test_stat import attached, rows


@pytest.fixture(params=["kernel", pytest.param("bpf", marks=needs_bpf)])
def config(request, cgroups):
    def make(owner="directory", daemon="", more=""):
        return (
            f"[Daemon]\nDefaultSets=no\nPublicInterval=0\n{daemon}\n[Set batch]\nEvents={GETPPID}\n"
            f"CGroups={cgroups.name}/**/job_*\nMethod={request.param}\nOwner={owner}\n{more}\n"
        )

    make.method = request.param
    return make


def make_job(daemon, folder, uid):
    folder.mkdir(parents=True)
    os.chown(folder, uid, uid)
    daemon.read("batch")
    return folder


def run_job(daemon, programs, folder, uid, count):
    call_getppid(programs, count, make_job(daemon, folder, uid))
    folder.rmdir()
    daemon.read("batch")


def test_each_user_sees_exactly_their_own(start, programs, cgroups, config):
    daemon = start(config())
    run_job(daemon, programs, cgroups / "job_1", USER, 1)
    run_job(daemon, programs, cgroups / "job_2", OTHER_USER, 20)
    call_getppid(programs, 300, make_job(daemon, cgroups / "job_3", USER))
    run_job(daemon, programs, cgroups / "job_4", 0, 4000)

    assert listed(daemon.call("Jobs", USER)) == [("job_1", USER, "counted", 1), ("job_3", USER, "counted", 300)]
    assert listed(daemon.call("Jobs", OTHER_USER)) == listed(daemon.call("Jobs", uid=OTHER_USER)) == [("job_2", OTHER_USER, "counted", 20)]
    assert daemon.call("Jobs", USER, uid=OTHER_USER)["jobs"] == daemon.call("Jobs", 54323)["jobs"] == []
    assert [calls(daemon.read("batch", uid))["value"] for uid in (USER, OTHER_USER, 0)] == [301, 20, 4321]
    assert daemon.read("batch", by="cgroup")["owners"] == [USER, OTHER_USER, USER, 0]
    assert daemon.client("get", "batch", GETPPID, uid=USER).stdout == "301\n"
    ended_ms = daemon.call("Jobs", USER)["jobs"][0]["end_ms"]
    assert [len(daemon.call("Jobs", USER, since_ms=ended_ms + more)["jobs"]) for more in (0, 1)] == [2, 1]
    for command in (["jobs"], ["jobs", "--csv"], ["read", "batch", "--by", "cgroup"], ["read", "batch", "--by", "cgroup", "--prometheus"]):
        text = daemon.client(*command, uid=USER).stdout
        assert "job_3" in text and "job_2" not in text and "job_4" not in text


def test_a_folder_above_or_a_users_slice_tells_the_owner(start, programs, cgroups, config):
    daemon = start(config())
    make_job(daemon, cgroups / "theirs", USER)
    run_job(daemon, programs, cgroups / "theirs/job_1", 0, 1)
    run_job(daemon, programs, cgroups / f"user-{OTHER_USER}.slice/job_2", 0, 20)
    run_job(daemon, programs, cgroups / f"theirs/user-{OTHER_USER}.slice/job_3", 0, 300)
    assert [job[:2] for job in listed(daemon.call("Jobs"))] == [("job_1", USER), ("job_2", OTHER_USER), ("job_3", USER)]


def test_a_reused_name_hands_nothing_on(start, programs, cgroups, config):
    daemon = start(config(more="Interval=20ms"))
    with daemon.connect(OTHER_USER) as watcher:
        watcher.send(encode("Watch", more=True, sets=["batch"], interval_ms=10))
        watcher.result()
        for uid, count in ((USER, 1), (OTHER_USER, 20), (USER, 300), (OTHER_USER, 4000)):
            run_job(daemon, programs, cgroups / "job_1", uid, count)
            seen_ns = daemon.read("batch")["time_ns"]
            wait_until(lambda: daemon.call("History", set="batch")["time_ns"][-1:] > [seen_ns], "a row of the history")
        windows = [watcher.result()["sets"]["batch"]]
        while windows[-1]["time_ns"] < seen_ns:
            windows.append(watcher.result()["sets"]["batch"])
    assert sum(calls(window)["delta"] or 0 for window in windows) == 4020

    for uid, truth in ((USER, [1, 300]), (OTHER_USER, [20, 4000]), (0, [1, 20, 300, 4000])):
        assert [job[3] for job in listed(daemon.call("Jobs", uid))] == truth
        reading = daemon.read("batch", uid, by="cgroup", last_ms=600_000)
        assert (calls(reading)["value"], calls(reading)["delta"], len(reading["parts"])) == (sum(truth), sum(truth), 1)
        assert sum(delta or 0 for delta in calls(daemon.call("History", uid, set="batch"))["delta"]) == sum(truth)


@pytest.mark.parametrize("first", [USER, 0])
@pytest.mark.parametrize("changed", ["outer", "outer/job_1"])
def test_a_new_owner_starts_from_nothing(start, programs, cgroups, config, first, changed):
    daemon = start(config())
    job = make_job(daemon, cgroups / "outer/job_1", 0)
    os.chown(cgroups / changed, first, first)
    daemon.read("batch")
    call_getppid(programs, 1000, job)
    # Only the program knows at which moment between two readings a folder changed hands.
    if config.method == "kernel":
        daemon.read("batch")
    os.chown(cgroups / changed, OTHER_USER, OTHER_USER)
    if config.method == "kernel":
        daemon.read("batch")
    call_getppid(programs, 30, job)

    assert listed(daemon.call("Jobs")) == [("job_1", first, "counted", 1000), ("job_1", OTHER_USER, "counted", 30)]
    assert calls(daemon.read("batch", OTHER_USER))["value"] == 30
    assert calls(daemon.read("batch", first))["value"] == (1000 if first else 1030)


@pytest.mark.parametrize("config", [pytest.param("bpf", marks=needs_bpf)], indirect=True)
def test_a_cgroup_handed_over_from_inside_is_the_new_owners_from_the_exec(start, programs, cgroups, config):
    daemon = start(config())
    for number in range(5):
        job = make_job(daemon, cgroups / f"job_{number}", 0)

        def enter_and_hand_over():
            (job / "cgroup.procs").write_text("0")
            os.chown(job, USER, USER)

        subprocess.run([programs / "workload", "getppid", "1000"], preexec_fn=enter_and_hand_over, check=True, timeout=TIMEOUT)
    assert listed(daemon.call("Jobs", USER)) == [(f"job_{number}", USER, "counted", 1000) for number in range(5)]


def test_a_new_owner_gets_what_runs_in_a_new_cgroup_inside(start, programs, cgroups, config):
    daemon = start(config())
    outer = make_job(daemon, cgroups / "job_1", USER)
    make_job(daemon, outer / "job_2", 0)
    call_getppid(programs, 10, outer)
    daemon.read("batch")
    os.chown(outer, OTHER_USER, OTHER_USER)
    (outer / "job_3").mkdir()
    if config.method == "kernel":
        daemon.read("batch")
    call_getppid(programs, 5000, outer / "job_2")
    call_getppid(programs, 300, outer / "job_3")
    assert [calls(daemon.read("batch", uid))["value"] for uid in (USER, OTHER_USER)] == [10, 5300]


def test_an_idle_job_changes_hands_and_back(start, programs, cgroups, config):
    daemon = start(config())
    job = make_job(daemon, cgroups / "job_1", USER)
    call_getppid(programs, 10, job)
    daemon.read("batch")
    os.chown(job, OTHER_USER, OTHER_USER)
    assert listed(daemon.call("Jobs", OTHER_USER)) == [("job_1", OTHER_USER, "counted", 0)]
    os.chown(job, USER, USER)
    if config.method == "kernel":
        daemon.read("batch")
    call_getppid(programs, 200, job)
    assert [(job[1], job[3]) for job in listed(daemon.call("Jobs")) if job[3]] == [(USER, 10), (USER, 200)]


def test_an_owners_total_falls_only_with_a_new_epoch(start, programs, cgroups, config):
    daemon = start(config(daemon="MaxEndedCGroups=1"))
    call_getppid(programs, 5000, make_job(daemon, cgroups / "job_1/job_2", USER))
    run_job(daemon, programs, cgroups / "job_3", USER, 20)
    readings = [daemon.read("batch", USER)]
    run_job(daemon, programs, cgroups / "job_4", USER, 300)
    readings.append(daemon.read("batch", USER))
    os.chown(cgroups / "job_1", USER, USER)
    readings.append(daemon.read("batch", USER))
    assert [(calls(each)["state"], calls(each)["value"]) for each in readings] == [("counted", 5020), ("counted", 5300), ("partial", 300)]
    assert len({each["epoch"] for each in readings}) == 3


def test_a_job_that_found_no_room_is_a_hole_for_owners(start, programs, cgroups, config):
    daemon = start(config(more="MaxCGroups=1"))
    for name in ("job_1", "job_2"):
        call_getppid(programs, 5, make_job(daemon, cgroups / name, USER))
    total = calls(daemon.read("batch", USER))
    assert (total["state"], total["cause"], total["value"]) == ("partial", "cgroups_left_out", 5)
    assert "MaxCGroups=" in daemon.client("jobs").stderr


def test_refused_measurements_take_no_more_readings_than_are_public(start, cgroups, config):
    daemon = start(config(more="PublicInterval=100ms").replace(GETPPID, "cs"))
    make_job(daemon, cgroups / "job_1", OTHER_USER)
    before = daemon.call("Status")
    for _ in range(5):
        assert daemon.refusal("Measure", USER, events=["cs"], cgroups=[f"{cgroups.name}/job_1"]).error == "NotAllowed"
    after = daemon.call("Status")
    assert after["sets"]["batch"]["readings"] - before["sets"]["batch"]["readings"] <= 2 + (after["uptime_ms"] - before["uptime_ms"]) / 95


def test_a_job_is_whose_tasks_ran_there(start, programs, cgroups, config):
    daemon, epochs = start(config("tasks")), []
    for name, uids in (("job_1", [0, USER]), ("job_2", [USER, OTHER_USER]), ("job_3", [0])):
        step = make_job(daemon, cgroups / name / "step", 0)
        for uid in uids:
            command = [programs / "workload", "getppid", "10", "wait", "0"]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=entering(step, uid=uid)) as task:
                task.stdout.readline()
                if config.method == "kernel":
                    daemon.read("batch")
            epochs.append(daemon.read("batch", USER)["epoch"])
    assert listed(daemon.call("Jobs")) == [("job_1", USER, "counted", 20), ("job_2", None, "counted", 20), ("job_3", 0, "counted", 10)]
    assert [len(daemon.call("Jobs", uid)["jobs"]) for uid in (USER, OTHER_USER)] == [1, 0]
    assert epochs[1] == epochs[2] != epochs[3]
    assert "your own jobs" in daemon.client("get", "batch", GETPPID, uid=OTHER_USER, status=5).stderr


def test_a_job_that_nobody_read_while_it_ran_has_its_owner(start, programs, cgroups, config):
    daemon = start(config("tasks"))
    call_getppid(programs, 5, make_job(daemon, cgroups / "job_1", 0), uid=USER, then=["sleep", 1000 * (config.method == "kernel")])
    assert listed(daemon.call("Jobs", USER)) == [("job_1", USER, "counted", 5)]


def test_owners_outlast_a_kill(manage, programs, cgroups, config):
    manager = manage(config(daemon="MaxEndedCGroups=2"))
    for name, uid, count in (("job_0", USER, 7), ("job_1", USER, 1), ("job_1", OTHER_USER, 20), ("job_2", USER, 300)):
        run_job(manager, programs, cgroups / name, uid, count)

    def shown():
        return [(manager.call("Jobs", uid)["jobs"], manager.read("batch", uid, max_age_ms=0)["epoch"]) for uid in (USER, OTHER_USER)]

    wait_until(lambda: len(manager.call("Jobs")["jobs"]) == 3, "the forgetting")
    before = shown()
    manager.restart(signal.SIGKILL)
    assert shown() == before and [len(jobs) for jobs, _ in before] == [2, 1]


def test_an_owner_can_measure_their_cgroup_and_no_other(start, programs, cgroups, config):
    daemon = start(config().replace(GETPPID, "page-faults"))
    theirs = make_job(daemon, cgroups / "job_2", OTHER_USER)
    (cgroups / "job_1").mkdir()
    os.chown(cgroups / "job_1", USER, USER)
    with attached(daemon, "-x,", "-e", "faults", "-G", f"{cgroups.name}/job_1", uid=USER) as stat:
        call_getppid(programs, 0, cgroups / "job_1", then=["pages", 1000])
        call_getppid(programs, 0, theirs, then=["pages", 5000])
        stat.send_signal(signal.SIGINT)
        stat.wait(TIMEOUT)
        assert 1000 < int(rows(stat.stderr.read())[0][0]) == daemon.read("batch", USER)["events"]["page-faults"]["value"] < 3000
    done = daemon.client("stat", "-e", "faults", "-G", f"{cgroups.name}/job_2", "true", uid=USER, status=125)
    assert "a job of yours" in done.stderr


TIMING = {"time_ns", "realtime_ms", "window_ns", "start_ms", "duration_ms", "end_ms", "enabled_ns", "running_ns", "uptime_ms", "cost", "pid", "opener_pid"}


def without_timing(value):
    if isinstance(value, dict):
        return {key: without_timing(item) for key, item in value.items() if key not in TIMING and key != "epoch"}
    return [without_timing(item) for item in value] if isinstance(value, list) else value


def all_replies(daemon, cgroups):
    """What USER is told, by every method that can show a job."""
    selections = [{}, {"cgroups": ["**"]}, {"cgroups": ["**/job_1*"]}, {"cgroups": [f"{cgroups.name}/job_10"]}, {"cgroups": ["job_11"]}]
    requests = [("Status", {}), ("Read", {}), ("Jobs", {"uid": OTHER_USER}), ("Measure", {"events": ["faults"], "cgroups": [f"{cgroups.name}/job_10"]})]
    for selection in selections:
        requests += [("Jobs", selection), ("History", {"set": "batch", **selection})]
        for more in ({}, {"by": "cgroup"}, {"by": "cgroup", "raw": True, "last_ms": 600_000}, {"by": "socket"}):
            requests.append(("Read", {"sets": ["batch"], "max_age_ms": 0, **selection, **more}))
    with daemon.connect(USER) as connection:
        for method, parameters in requests:
            connection.send(encode(method, **parameters))
            yield method, parameters, without_timing(connection.receive())


def test_no_reply_depends_on_the_jobs_of_others(start, programs, cgroups, config):
    replies = []
    for others in (0, 12):
        daemon = start(config(daemon="MaxEndedCGroups=4", more="Interval=1h"))
        epoch = daemon.read("batch", USER)["epoch"]
        run_job(daemon, programs, cgroups / "job_1", USER, 11)
        for number in [1, *range(2, 2 + others)][:others]:
            run_job(daemon, programs, cgroups / f"job_{number}", OTHER_USER, 1000)
        call_getppid(programs, 22, make_job(daemon, cgroups / "job_100", USER))
        if others:
            call_getppid(programs, 1000, make_job(daemon, cgroups / "job_10", OTHER_USER))
        else:
            (cgroups / "job_10").mkdir()
        replies.append(list(all_replies(daemon, cgroups)))
        assert daemon.read("batch", USER)["epoch"] == epoch
        daemon.stop()
        for name in ("job_10", "job_100"):
            (cgroups / name).rmdir()
    assert replies[0] == replies[1] and "job_100" in json.dumps(replies[0])


def test_an_owner_is_told_the_descriptors_of_the_other_sets_alone(start, cgroups, config):
    daemon = start(config(more="[Set open]\nEvents=cs"))
    make_job(daemon, cgroups / "job_1", OTHER_USER)
    daemon.read("open")
    assert daemon.call("Status", USER)["descriptors"]["used"] == os.cpu_count() + 1


def test_a_set_without_owner_stays_closed(start, cgroups, config):
    daemon = start(config("none"))
    make_job(daemon, cgroups / "job_1", USER)
    assert daemon.refusal("Jobs", USER, set="batch").error == "NotAllowed" and daemon.call("Jobs", USER)["jobs"] == []
