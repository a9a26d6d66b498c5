"""Jobs, the archive, sampling, probes and the BPF listing at once, with reloads and clients that are killed.

PERFCOUNT_SOAK_SECONDS makes it run longer, and PERFCOUNT_SEED gives it another course.
"""

import collections
import contextlib
import os
import random
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import OTHER_USER, TIMEOUT, USER, as_user, wait_until
from jobs import needs_bpf
from probes import probed_in
from test_hostile_clients import held_by, resident_kib

CONFIG = """[Daemon]
Sample=everyone
Probe=everyone
[Set jobs]
Interval=100ms
PublicInterval=100ms
ArchiveInterval=1s
"""


@needs_bpf
@pytest.mark.threaded
def test_every_feature_at_once_stays_right_and_leaves_nothing_open(start, programs, scratch, cgroups):
    seconds = float(os.environ.get("PERFCOUNT_SOAK_SECONDS", "2"))
    daemon = start(CONFIG, arguments=["--state-dir", scratch / "state"])
    probed, workload = probed_in(programs), programs / "workload"
    wait_until(lambda: (scratch / "state/archive.db-wal").exists(), "the archive")
    finished = collections.Counter()

    def run(chance, uid, expected, *arguments):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": "/", **as_user(uid)}
        with subprocess.Popen(daemon.client_command(*arguments), start_new_session=True, **options) as client:
            if finished[arguments[0]] and chance.random() < 0.2:
                time.sleep(chance.uniform(0, 0.2))
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(client.pid, signal.SIGKILL)
                return
            printed = client.communicate(timeout=2 * TIMEOUT)[0]
        assert client.returncode == 0 and re.search(expected, printed, re.M), printed
        finished[arguments[0]] += 1

    def sample(chance):
        style = chance.choice(["fp", "dwarf"])
        run(chance, USER, r"wrote [1-9]", "record", "--call-graph", style, "-o", "/dev/null", programs / "split", 0.15)

    def probe(chance):
        run(chance, OTHER_USER, "^400,", "stat", "-x,", "-e", f"uprobe:{probed}:counted,faults", probed, "threads", 400)

    def administer(chance):
        job = cgroups / f"{chance.randrange(50)}.service"
        job.mkdir()
        subprocess.run(["sh", "-c", f"echo $$ >{job}/cgroup.procs; exec {workload} pages 100"], check=True)
        job.rmdir()
        run(chance, 0, job.name, "jobs", "--since", "-1h", "--cgroup", f"*/{job.name}")
        run(chance, 0, "on_switch", "bpf", "--stats", "20ms")
        daemon.config.write_text(CONFIG + chance.choice(["", "[Set more]\nEvents=cs\nArchive=1d\n"]))
        run(chance, 0, "jobs", "reload")

    def repeat(work):
        chance, end = random.Random(f"{os.environ.get('PERFCOUNT_SEED')}{work.__name__}"), time.monotonic() + seconds
        work(chance)
        while time.monotonic() < end:
            work(chance)

    def rest():
        daemon.config.write_text(CONFIG)
        daemon.call("Reload")
        wait_until(lambda: [account["uid"] for account in daemon.call("Status")["usage"]] == [0], "the refunds")
        return collections.Counter(name for name in held_by(daemon) if name.startswith(("anon_inode:", "pidfd", "/proc")))

    before = rest()
    with ThreadPoolExecutor() as pool:
        list(pool.map(repeat, (sample, probe, administer)))
    wait_until(lambda: rest() == before, "the descriptors to close")
    print(f"{dict(finished)}; {resident_kib(daemon.pid)} KiB anonymous")
    assert len(finished) == 5 and "perf_event" not in Path(f"/proc/{daemon.pid}/maps").read_text()
