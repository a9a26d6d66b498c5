"""The installed service in a guest, as its administrator and its users see it."""

import json
import shlex
import time

from machine import TIMEOUT

CONFIG = "/etc/perfcount/perfcountd.conf.d/test.conf"
NO_JOBS = "/etc/perfcount/perfcountd.conf.d/no-jobs.conf"
DROP_IN = "/run/systemd/system/perfcountd.service.d"
AS_USER = "setpriv --reuid 1000 --regid 1000 --clear-groups"
GETPPID = "syscalls:sys_enter_getppid"
# Shells call getppid too.
EXACT_EVENTS = f'Events={{page-faults,{GETPPID}}}\nFilter=comm == "workload"\n'
EXACT_SET = "[Set exact]\n" + EXACT_EVENTS
CGROUP_SET = "[Set units]\nCGroups=system.slice/work*.service\n" + EXACT_EVENTS
PAGES = 2000


def wait_until(condition, what):
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < TIMEOUT / 2, f"timed out waiting for {what}"
        # Each look costs the emulator a few processes, so a long wait looks less often.
        time.sleep(min(0.1 + waited / 4, 1))
    return result


def by_part(reading, event):
    return dict(zip(reading["parts"], reading["events"][event]["parts"]["value"]))


def inside(unit, command):
    """COMMAND, moved into the cgroup of a running service."""
    return "sh -c " + shlex.quote(f"echo $$ >/sys/fs/cgroup/system.slice/{unit}.service/cgroup.procs; exec {command}")


def cpu_switch(online):
    return f"echo {int(online)} >/sys/devices/system/cpu/cpu1/online"


class Service:
    def __init__(self, machine, is_full=True):
        self.run, self.attempt, self.is_full = machine.run, machine.attempt, is_full
        self.since = None

    def configure(self, text):
        self.run(f"printf %s {shlex.quote(text)} >{CONFIG}")

    def start(self, config="", second_cpu=True):
        """Starts afresh, with an empty descriptor store.

        Emulated, loading BPF takes seconds. So in the short form, a test with sets of its own goes without `jobs`.
        """
        jobs = f"printf '[Set jobs]\\nEnabled=no\\n' >{NO_JOBS}" if config and not self.is_full else f"rm -f {NO_JOBS}"
        self.run(f"systemctl stop perfcountd.service; {cpu_switch(second_cpu)}; {jobs}")
        self.configure(config)
        self.run("systemctl start perfcountd.service")

    def start_unit(self, name):
        self.run(f"systemd-run --quiet --collect --unit {name} sleep 1d")

    def ask(self, arguments, prefix=""):
        return json.loads(self.run(f"{prefix} perfcount {arguments} --json"))

    def read(self, name, options="", prefix=""):
        return self.ask(f"read {name} {options}", prefix)["sets"][name]

    def property(self, name, unit="perfcountd.service"):
        return self.run(f"systemctl show --value --property {name} {unit}")

    def journal(self):
        """The service's entries since the test began."""
        lines = self.run(f"journalctl --sync; journalctl --unit perfcountd --output json --after-cursor '{self.since}'")
        return [json.loads(line) for line in lines.splitlines()]

    def mark_journal(self):
        self.since = self.run("journalctl --lines 1 --show-cursor --quiet").rpartition("cursor: ")[2]

    def wait_for_successor(self, pid):
        def replaced():
            state = self.run("systemctl show --property MainPID,SubState perfcountd.service").split()
            return "SubState=running" in state and f"MainPID={pid}" not in state

        wait_until(replaced, "systemd to start the daemon again")


class Totals:
    """Follows one set, and checks at each reading that its epoch is the same and that no total has fallen."""

    def __init__(self, service, name, by="cpu"):
        self.service, self.name, self.options = service, name, f"--by {by}"
        self.last = service.read(name, self.options)

    def read(self):
        reading = self.service.read(self.name, self.options)
        assert reading["epoch"] == self.last["epoch"], f"set {self.name} began a new epoch"
        for name, event in self.last["events"].items():
            assert (reading["events"][name]["value"] or 0) >= (event["value"] or 0), (self.last, reading)
            now = by_part(reading, name)
            for part, value in by_part(self.last, name).items():
                assert part not in now or (now[part] or 0) >= (value or 0), (self.last, reading)
        self.last = reading
        return reading

    def value(self, event=GETPPID):
        return self.read()["events"][event]["value"]

    def wait_until_counting(self, part, unit=None):
        """Until the pages that a workload touches on CPU 1 show in PART. Counters open in the background."""
        command = f"taskset -c 1 workload pages {PAGES}"

        def counts():
            before = by_part(self.last, "page-faults").get(part) or 0
            self.service.run(inside(unit, command) if unit else command)
            return (by_part(self.read(), "page-faults").get(part) or 0) >= before + PAGES

        self.read()
        wait_until(counts, f"{part} to count in set {self.name}")
