"""Each recipe of perfcount-howto(7) gives what it says, to the user that it names. test_compare.py runs the CI gate.

The daemon starts with the recipe's configuration, so systemctl has nothing to do. Cgroups lie in the test's own.
"""

import os
import pwd
import re
import subprocess
import time

import pytest
from harness import OTHER_USER, SOURCE, USER, as_user, capture, need_tool, wait_until
from jobs import entering, needs_bpf
from test_exporter import Exporter

PAGE = (SOURCE / "man/perfcount-howto.7.scd").read_text()
PAGES = 20_000
# So that a recipe need not wait for minutes to pass.
QUICK = "".join(f"[Set {name}]\nInterval=100ms\nPublicInterval=0\nHistory=1min\nArchiveInterval=1s\n" for name in ("system", "jobs"))


class Recipe:
    def __init__(self, title, start, scratch, replacements=()):
        text = re.search(rf"^# {title}$(.*?)^# [A-Z]", PAGE, re.M | re.S)[1]
        for old, new in dict(replacements).items():
            text = text.replace(old, str(new))
        blocks = re.findall(r"^```\n(.*?)^```$", text, re.M | re.S)
        self.scripts = [block for block in blocks if block.startswith("#!")]
        self.lines = "".join(block for block in blocks if block[0] not in "#[").splitlines()
        config = "".join(block for block in blocks if block.startswith("["))
        self.daemon = start(QUICK + config, arguments=["--state-dir", scratch / "state"])
        self.home = scratch / "home"
        self.home.mkdir()
        os.chown(self.home, USER, USER)
        self.environment = {"PATH": f"{self.daemon.programs}:/usr/bin:/usr/sbin", "PERFCOUNT_SOCKET": str(self.daemon.socket)}

    def add_solver(self):
        (self.home / "solver").write_text("#!/bin/sh\nexec split-dwarf 0.3\n")
        (self.home / "solver").chmod(0o755)

    def follow(self, **environment):
        """What each command prints."""
        printed = []
        for line in (line for line in self.lines if not line.startswith("sudo systemctl ")):
            user = as_user(0 if line.startswith("sudo ") else USER)
            done = capture(["sh", "-c", line.removeprefix("sudo ")], cwd=self.home, env=self.environment | environment, **user)
            assert done.returncode == 0, line + done.stderr
            printed.append(done.stdout + done.stderr)
        return printed


@pytest.fixture
def recipe(start, scratch):
    return lambda title, replacements=(): Recipe(title, start, scratch, replacements)


def run_job(recipe, cgroup, *work, uid=0):
    cgroup.mkdir()
    subprocess.run([recipe.daemon.programs / "workload", *map(str, work)], check=True, preexec_fn=entering(cgroup, uid=uid))
    cgroup.rmdir()
    ended = time.time() * 1000
    wait_until(lambda: recipe.daemon.call("History", set="jobs")["realtime_ms"][-1:] > [ended + 200], "a reading")


def run_noisy_and_quiet(recipe, cgroups):
    run_job(recipe, cgroups / "quiet.service", "pages", 10)
    run_job(recipe, cgroups / "backup.service", "pages", PAGES, "spin", 100)


def comes_first(first, second, text):
    return 0 <= text.find(first) < text.find(second)


@needs_bpf
def test_find_the_noisy_job(recipe, cgroups):
    noisy = recipe("FIND THE NOISY JOB")
    run_noisy_and_quiet(noisy, cgroups)
    now, past, ended = noisy.follow()
    assert comes_first("backup.service", "quiet.service", now) and comes_first("backup.service", "quiet.service", ended)
    assert "page-faults" in past and re.search(r"backup.service .* 20[.,]\d", ended)


@needs_bpf
def test_look_back_at_last_night(recipe, cgroups):
    night = recipe("LOOK BACK AT LAST NIGHT")
    run_noisy_and_quiet(night, cgroups)
    # A zone in which it is now 03:01.
    hours, minutes = divmod((int(time.time()) // 60 - 181) % 1440, 60)
    machine, leaders, job = night.follow(TZ=f"XXX{hours:02}:{minutes:02}")
    assert re.search(r"03:0\d", machine) and "backup.service" in leaders
    assert re.search(r"backup.service .*03:0\d.* 20[.,]\d", job) and "quiet" not in job


@needs_bpf
def test_give_batch_users_their_own_figures(recipe, cgroups, scratch):
    need_tool("runuser")
    places = {"system.slice/slurmstepd.scope": cgroups.name, "PATH=/usr/local/bin:/usr/bin:/usr/sbin": "", "~": scratch}
    batch = recipe("GIVE BATCH USERS THEIR OWN FIGURES", places)
    run_job(batch, cgroups / "job_7", "pages", PAGES, uid=USER)
    run_job(batch, cgroups / "job_8", "pages", 10, uid=OTHER_USER)
    own = wait_until(lambda: re.search(r".*job_7 .* 20[.,]\d.*", batch.follow()[0], re.S), "a public reading")[0]
    assert "job_8" not in own

    slurm = {"SLURM_JOB_ID": "7", "SLURM_JOB_USER": "nobody"}
    subprocess.run(["sh", "-c", *batch.scripts], check=True, env=batch.environment | slurm)
    log = scratch / "perfcount-jobs.log"
    assert "job_7" in log.read_text() and "job_8" not in log.read_text()
    assert log.stat().st_uid == pwd.getpwnam("nobody").pw_uid


def test_profile_without_root(recipe):
    profile = recipe("PROFILE WITHOUT ROOT")
    profile.add_solver()
    _, table, _ = profile.follow()
    assert comes_first("major_part", "minor_part", table) and "major_part" in (profile.home / "flame.svg").read_text()


def test_run_beside_perf(recipe):
    need_tool("perf")
    beside = recipe("RUN BESIDE PERF OR VTUNE")
    beside.add_solver()
    (report,) = beside.follow()
    assert re.search(r"[1-9][\d.]+ msec task-clock", report) and "has borrowed" in beside.daemon.log.read_text()


@needs_bpf
def test_watch_a_fleet(recipe, cgroups):
    need_tool("curl")
    fleet = recipe("WATCH A FLEET", {"Access=perfcount-exporter": f"Access={OTHER_USER}"})
    run_noisy_and_quiet(fleet, cgroups)
    exporter = Exporter(fleet.daemon.programs, fleet.daemon.socket, uid=OTHER_USER)
    try:
        fleet.lines = [line.replace(":9767", f":{exporter.port}") for line in fleet.lines]
        (series,) = fleet.follow()
    finally:
        exporter.stop()
    faults = re.search(r'^perfcount_events_total\{(?=.*page-faults)(?=.*backup.service).*\} (\d+)', series, re.M)[1]
    assert int(faults) == pytest.approx(PAGES, rel=0.05)
