"""Method=bpf on this kernel: every job is counted exactly, whatever happens to the daemon."""

import json
import os
import random
import signal
import subprocess
import time

from harness import TIMEOUT, USER, capture, need_tool, wait_until
from jobs import GETPPID, call_getppid, entering, listed, needs_bpf
from test_jobs import by_job, calls, stopped

pytestmark = needs_bpf


def config(cgroups, globs="*", more="", daemon=""):
    paths = " ".join(f"{cgroups.name}/{glob}" for glob in globs.split())
    return f"[Daemon]\nDefaultSets=no\nPublicInterval=0\n{daemon}\n[Set batch]\nEvents={GETPPID}\nCGroups={paths}\nMethod=bpf\n{more}\n"


def run_job(programs, folder, count, **options):
    folder.mkdir()
    call_getppid(programs, count, folder, **options)
    folder.rmdir()


def counts(daemon):
    return {name: value for name, (_, value) in by_job(daemon.read("batch", by="cgroup")).items()}


def test_a_thousand_short_jobs_are_exact_across_a_kill(manage, programs, cgroups):
    manager = manage(config(cgroups))
    epoch = manager.read("batch")["epoch"]
    batches = [subprocess.Popen([programs / "batch", cgroups, str(first), "250"]) for first in range(0, 1000, 250)]
    wait_until(lambda: len(manager.call("Jobs")["jobs"]) > 100, "the first jobs")
    manager.restart(signal.SIGKILL)
    assert [batch.wait(4 * TIMEOUT) for batch in batches] == [0] * 4

    assert sorted(listed(manager.call("Jobs"))) == sorted((f"job_{n}", None, "counted", 1000 + n) for n in range(1000))
    total = manager.read("batch")
    assert (total["epoch"], calls(total)["state"], calls(total)["value"]) == (epoch, "counted", sum(range(1000, 2000)))


def test_jobs_are_counted_while_there_is_no_daemon(manage, programs, cgroups):
    manager = manage(config(cgroups))
    manager.read("batch")
    (cgroups / "long").mkdir()
    call_getppid(programs, 10, cgroups / "long")
    manager.read("batch")
    manager.stop(signal.SIGTERM)
    before_ms = time.time() * 1000
    call_getppid(programs, 5, cgroups / "long")
    run_job(programs, cgroups / "brief", 7, then=["sleep", 50])
    after_ms = time.time() * 1000
    manager.start()

    reply = manager.call("Jobs")
    assert listed(reply) == [("long", None, "counted", 15), ("brief", None, "counted", 7)]
    long, brief = reply["jobs"]
    assert long["end_ms"] is None and before_ms - 2 <= brief["start_ms"] <= brief["end_ms"] - 49 <= after_ms


def test_a_set_that_changes_leaves_no_program_behind(manage, programs, cgroups):
    manager = manage(config(cgroups))
    epoch = manager.read("batch")["epoch"]
    manager.stop(signal.SIGKILL)
    first = [name for name in manager.store if name.startswith("bpf-")]
    manager.config.write_text(config(cgroups, "a*"))
    manager.start()
    assert manager.read("batch")["epoch"] != epoch
    manager.catch_up()
    second = [name for name in manager.store if name.startswith("bpf-")]
    assert len(first) == len(second) == 1 and first != second

    manager.config.write_text("[Daemon]\nDefaultSets=no\n")
    manager.call("Reload")
    wait_until(lambda: manager.catch_up() or not any(name.startswith("bpf-") for name in manager.store), "its removal")


def test_a_reload_keeps_the_totals(start, programs, cgroups):
    daemon = start(config(cgroups, more="MaxCGroups=5"))
    run_job(programs, cgroups / "a", 11)
    daemon.config.write_text(config(cgroups, more="MaxCGroups=50\nAccess=everyone"))
    assert daemon.call("Reload")["kept"] == ["batch"]
    run_job(programs, cgroups / "b", 13)
    assert counts(daemon) == {"a": 11, "b": 13}


def test_a_cgroup_includes_those_inside_it(start, programs, cgroups):
    (cgroups / "old/step_0").mkdir(parents=True)
    daemon = start(config(cgroups, "* */step_*"))
    deep = cgroups.joinpath("new", "step_1", *["d"] * 40)
    deep.mkdir(parents=True)
    (cgroups / "new/unmatched").mkdir()
    for count, folder in ((1, "old"), (10, "old/step_0"), (100, "new/unmatched"), (1000, "new/step_1"), (10000, deep)):
        call_getppid(programs, count, cgroups / folder)
    call_getppid(programs, 5, cgroups)

    reading = daemon.read("batch", by="cgroup")
    assert counts(daemon) == {"old": 11, "old/step_0": 10, "new": 11100, "new/step_1": 11000}
    assert (calls(reading)["state"], calls(reading)["value"]) == ("counted", 11111)
    assert sorted(reading["nested"]) == [f"{cgroups.name}/new/step_1", f"{cgroups.name}/old/step_0"]
    assert [job.get("found_running", False) for job in daemon.call("Jobs")["jobs"]] == [True, True, False, False]


def test_a_task_that_moves_itself_is_split_exactly(start, cgroups):
    daemon = start(config(cgroups))
    for name in "ab":
        (cgroups / name).mkdir()

    def move():
        for name, count in (("a", 1000), ("b", 3000)):
            (cgroups / name / "cgroup.procs").write_text("0")
            for _ in range(count):
                os.getppid()

    subprocess.run(["true"], check=True, preexec_fn=move)
    assert counts(daemon) == {"a": 1000, "b": 3000}


def test_a_name_that_comes_again_counts_on_and_is_a_new_job(start, programs, cgroups):
    daemon = start(config(cgroups))
    with stopped(daemon.pid):
        for count in (1, 20, 300):
            run_job(programs, cgroups / "unit", count)
    assert counts(daemon) == {"unit": 321}
    assert [job[3] for job in listed(daemon.call("Jobs"))] == [1, 20, 300]


def test_the_jobs_of_reused_names_are_bounded(start, programs, cgroups):
    daemon = start(config(cgroups))
    run_job(programs, cgroups / "0", 7)
    for _ in range(6):
        for number in range(1024):
            (cgroups / str(number)).mkdir()
            (cgroups / str(number)).rmdir()
        daemon.read("batch")
    assert len(daemon.call("Jobs")["jobs"]) == 4096 and counts(daemon)["0"] == 7


def test_slots_are_used_again_and_forgotten_jobs_stay_in_the_total(start, programs, cgroups):
    daemon = start(config(cgroups, daemon="MaxEndedCGroups=3"))
    for _ in range(3):
        for number in range(1600):
            (cgroups / f"empty_{number}").mkdir()
            (cgroups / f"empty_{number}").rmdir()
        daemon.read("batch")
        subprocess.run([programs / "batch", cgroups, "0", "5"], check=True)
    wait_until(lambda: len(counts(daemon)) == 3, "the forgetting")

    assert [job for job in listed(daemon.call("Jobs"))][-3:] == [(f"job_{n}", None, "counted", 1000 + n) for n in (2, 3, 4)]
    total = calls(daemon.read("batch"))
    assert (total["state"], total["value"]) == ("counted", 3 * sum(range(1000, 1005)))
    assert calls(daemon.read("batch", cgroups=[f"{cgroups.name}/job_*"]))["cause"] == "cgroup_forgotten"


def test_without_a_slot_a_job_is_counted_in_other_until_there_is_one(start, programs, cgroups):
    daemon = start(config(cgroups, more="MaxCGroups=2"))
    for name, count in (("a", 1), ("b", 20), ("c", 300)):
        (cgroups / name).mkdir()
        call_getppid(programs, count, cgroups / name)
    reading = daemon.read("batch", by="cgroup")
    assert dict(zip(reading["parts"], calls(reading)["parts"]["value"]))["other"] == 300
    assert (calls(reading)["state"], calls(reading)["value"]) == ("counted", 321)
    assert calls(daemon.read("batch", cgroups=[f"{cgroups.name}/[bc]"]))["cause"] == "cgroups_left_out"
    assert daemon.call("Status")["sets"]["batch"]["cgroups_left_out"] == 1
    assert "'other'" in daemon.client("status", status=None).stdout

    (cgroups / "a").rmdir()
    wait_until(lambda: daemon.call("Reload") and "c" in counts(daemon), "a slot")
    call_getppid(programs, 4000, cgroups / "c")
    reading = daemon.read("batch", by="cgroup")
    assert by_job(reading)["c"] == ("partial", 4000) and calls(reading)["value"] == 4321
    assert daemon.call("Status")["sets"]["batch"]["cgroups_left_out"] == 0


def test_a_users_own_cgroups_leave_room_for_other_jobs(start, programs, cgroups):
    daemon = start(config(cgroups, "**", more="MaxCGroups=8"))
    (cgroups / "session").mkdir()
    os.chown(cgroups / "session", USER, USER)
    subprocess.run(["mkdir", *(cgroups / f"session/{n}" for n in range(9000))], check=True, user=USER)
    call_getppid(programs, 9, cgroups / "session/19")
    run_job(programs, cgroups / "next", 7)
    found = counts(daemon)
    assert (found["session"], found["next"]) == (9, 7)
    states = [calls(daemon.read("batch", cgroups=[f"{cgroups.name}/{glob}"]))["state"] for glob in ("session/*", "s*", "n*")]
    assert states[0] in ("partial", "not_counted") and states[1:] == ["counted"] * 2


def test_the_program_matches_the_paths_that_a_scan_does(start, cgroups):
    globs = "a*b ?c/** **/x[0-9] [!ab]*/**/[[:upper:]]? é* []]/[ a*/*a*a*/b"
    early = start(config(cgroups, globs))
    levels = ["ab", "axb", "a", "ac", "cc", "x1", "xx", "Ab", "é", "éa", "]", "[", "aa", "b", "bab", 'q"\\ \x1b']
    choose = random.Random(1).choices
    for path in [*levels, "]/[", "a/aa/b", *("/".join(choose(levels, k=k)) for k in (2, 3, 4) for _ in range(150))]:
        (cgroups / path).mkdir(parents=True, exist_ok=True)
    late = start(config(cgroups, globs))
    seen, scanned = (daemon.read("batch", by="cgroup") for daemon in (early, late))
    assert sorted(seen["parts"]) == sorted(scanned["parts"]) and 100 < len(seen["parts"]) < 900


def test_a_cgroup_may_be_called_other(start, programs, cgroups):
    daemon = start("[Daemon]\nDefaultSets=no\n[Set jobs]\nCGroups=other")
    run_job(programs, cgroups.parent / "other", 1)
    assert {"other", "/other"} <= set(daemon.read("jobs", by="cgroup")["parts"])


def test_cpu_time_faults_and_switches_are_those_of_perf_and_the_scheduler(daemon, programs, cgroups):
    need_tool("perf")
    scope = cgroups / "work.scope"
    scope.mkdir()
    script = f"echo 0 > {scope}/cgroup.procs; exec {programs}/workload spin 200 pages 3000 pingpong 500 sleep 200"
    perf = capture(["perf", "stat", "-x,", "-a", "-e", "page-faults,cs", "-G", f"{cgroups.name}/work.scope", "sh", "-c", script])
    faults, switches = (int(line.split(",")[0]) for line in perf.stderr.splitlines())
    used_ns = int((scope / "cpu.stat").read_text().split()[1]) * 1000

    (job,) = json.loads(daemon.client("jobs", "--json", "--cgroup", "**/work.scope").stdout)["jobs"]
    value = {name: event["value"] for name, event in job["events"].items()}
    assert 3000 < faults and abs(value["page-faults"] - faults) <= 3
    assert 1000 <= switches and abs(value["context-switches"] - switches) <= 3
    # The scheduler leaves out the time that the hypervisor took.
    assert 0.95 * used_ns <= value["cpu-clock"] <= 1.3 * used_ns + 5e7


def test_the_parts_of_jobs_add_up_to_the_machine(daemon, programs, cgroups):
    def machine():
        return daemon.read("system")["events"]

    def jobs():
        reading = daemon.read("jobs", by="cgroup")
        assert "other" in reading["parts"]
        tops = [name not in reading["nested"] for name in reading["parts"]]
        return {
            name: sum(value for value, is_top in zip(reading["events"][name]["parts"]["value"], tops) if is_top)
            for name in ("cpu-clock", "page-faults", "context-switches")
        }

    outer_start, start, inner_start = machine(), jobs(), machine()
    run_job(programs, cgroups / "one.service", 1, then=["pages", 20000, "pingpong", 3000])
    call_getppid(programs, 1, then=["pages", 20000, "sleep", 100])
    inner_end, end, outer_end = machine(), jobs(), machine()

    for name in ("page-faults", "context-switches"):
        least, most = inner_end[name]["value"] - inner_start[name]["value"], outer_end[name]["value"] - outer_start[name]["value"]
        assert 6000 <= least <= end[name] - start[name] <= most
    assert 0 < end["cpu-clock"] - start["cpu-clock"] <= outer_end["cpu-clock"]["value"] - outer_start["cpu-clock"]["value"]
    assert daemon.call("Status")["sets"]["jobs"]["health"] == "ok"


def test_a_running_job_is_up_to_date_in_each_reading(daemon, programs, cgroups):
    (cgroups / "busy.scope").mkdir()
    with subprocess.Popen([programs / "workload", "spin", "60000"], preexec_fn=entering(cgroups / "busy.scope")) as job:
        try:
            for _ in range(5):
                time.sleep(0.02)
                used_ns = int((cgroups / "busy.scope/cpu.stat").read_text().split()[1]) * 1000
                assert daemon.read("jobs", cgroups=["**/busy.scope"])["events"]["cpu-clock"]["value"] >= 0.9 * used_ns - 4e6
        finally:
            job.kill()


def test_it_cannot_be_split_by_cpu(daemon):
    done = daemon.client("read", "jobs", "--by", "cpu", status=2)
    assert "Method=bpf" in done.stderr and "Method=kernel" in done.stderr
    assert "jobs" not in daemon.call("Read", by="cpu")["sets"] and "jobs" in daemon.call("Read")["sets"]


def test_without_the_capability_only_bpf_is_missing(start, programs, cgroups):
    need_tool("setpriv")
    text = config(cgroups).replace("DefaultSets=no", "").replace(GETPPID, "cs")
    daemon = start(text, prefix=["setpriv", "--bounding-set=-bpf,-sys_admin"])
    status = daemon.call("Status")
    assert "CAP_BPF" in status["inactive_sets"]["jobs"]
    assert (status["sets"]["system"]["health"], status["sets"]["batch"]["health"]) == ("ok", "failed")
    event = daemon.read("batch")["events"]["cs"]
    assert (event["state"], event["cause"], event["value"]) == ("failed", "no_bpf", None)
    assert "CAP_BPF" in event["reason"] and "Method=kernel" in event["reason"]
