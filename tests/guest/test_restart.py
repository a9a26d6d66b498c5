"""Counters outlive the daemon in systemd's descriptor store, and no longer than their sets."""

import pytest
from service import AS_USER, DROP_IN, EXACT_SET, Totals, wait_until

# Spread over both CPUs and two seconds, so that some calls come before, some during and some after the outage.
CALLS = 2000
WORK = "; ".join(f"taskset -c {cpu} workload" + " getppid 100 sleep 100" * 10 for cpu in (0, 1))


def test_no_call_is_lost_across_restarts_and_kills(service, cycles):
    # Frequent readings make it likely that a kill falls in the middle of one.
    service.start(EXACT_SET + "Interval=100ms\n")
    totals = Totals(service, "exact")
    for cycle in range(cycles):
        status = service.ask("status")
        outage = ("systemctl restart perfcountd", f"kill -9 {status['pid']}", f"kill -9 {status['opener_pid']}")
        service.run(f"({WORK}) & sleep 0.{cycle % 7 + 1}; {outage[cycle % 3]}; wait $!")
        service.wait_for_successor(status["pid"])
        assert totals.value() == CALLS * (cycle + 1)
    assert {event["state"] for event in totals.last["events"].values()} == {"counted"}, totals.last


def test_history_survives(service):
    service.start(EXACT_SET + "Interval=1s\n")
    before = wait_until(lambda: service.ask("history exact")["time_ns"][1:], "some history")
    service.run("systemctl restart perfcountd")
    assert set(before) <= set(service.ask("history exact")["time_ns"])


@pytest.mark.only("amd64", "newer")
def test_an_upgrade_keeps_the_epoch(service):
    service.start(EXACT_SET)
    totals, pid = Totals(service, "exact"), service.property("MainPID")
    service.run(f"({WORK}) & dpkg --install /upgrade.deb; wait $!")
    assert service.property("MainPID") not in (pid, "0")
    assert totals.value() == CALLS
    assert service.property("ActiveState", "perfcount-exporter.socket") == "inactive"


@pytest.mark.parametrize("process, command, status", [("pid", "read", 3), ("opener_pid", "stat -e cs true", 125)])
def test_a_client_gives_up_on_a_stopped_process(service, process, command, status):
    service.start()
    pid = service.ask("status")[process]
    done = service.attempt(
        f"kill -STOP {pid}; trap 'kill -CONT {pid}' EXIT; PERFCOUNT_TIMEOUT=1s {AS_USER} perfcount {command}"
    )
    assert done.status == status and "did not answer within 1s" in done.stderr, done
    service.run(f"{AS_USER} perfcount {command}")


def test_a_call_waits_for_the_successor_of_a_killed_daemon(service):
    service.start()
    epoch, pid = service.read("system")["epoch"], service.property("MainPID")
    assert service.read("system", prefix=f"kill -9 {pid}; PERFCOUNT_TIMEOUT=2m {AS_USER}")["epoch"] == epoch


@pytest.mark.parametrize("process", ["pid", "opener_pid"])
def test_the_watchdog_replaces_a_stopped_process(service, process):
    assert service.property("WatchdogUSec") == "30s"
    service.run(
        f"mkdir -p {DROP_IN}; printf '[Service]\\nWatchdogSec=4s\\n' >{DROP_IN}/a.conf; systemctl daemon-reload"
    )
    try:
        service.start(EXACT_SET)
        totals, status = Totals(service, "exact"), service.ask("status")
        service.run(f"kill -STOP {status[process]}; workload getppid 77")
        service.wait_for_successor(status["pid"])
        assert totals.value() == 77
        assert service.attempt(f"kill -0 {status[process]}").status != 0
    finally:
        service.run(f"rm -r {DROP_IN}; systemctl daemon-reload; systemctl restart perfcountd")


@pytest.mark.short()
def test_a_healthy_daemon_keeps_the_watchdog_quiet(service):
    service.start("[Daemon]\nDefaultSets=no\n[Set slow]\nEvents=page-faults\nInterval=5m\n")
    pid = service.property("MainPID")
    service.run("sleep 40")
    assert service.property("MainPID") == pid


def test_a_start_that_fails_loses_nothing(service):
    service.start(EXACT_SET)
    totals, pid = Totals(service, "exact"), service.property("MainPID")
    opener = service.run("find /usr -name perfcountd-open").strip()
    try:
        service.run(f"mv {opener} {opener}.away; kill -9 {pid}; workload getppid 55")
        wait_until(lambda: int(service.property("NRestarts")) >= 3, "failed starts")
    finally:
        service.run(f"mv {opener}.away {opener}")
    service.wait_for_successor(pid)
    assert totals.value() == 55


@pytest.mark.parametrize("change", ["reload", "restart"])
def test_no_stored_counter_outlives_its_set(service, change):
    # The kernel refuses to delete a dynamic tracepoint while any counter is open on it, wherever that is kept.
    probes = "/sys/kernel/tracing/kprobe_events"
    delete = f"echo -:test/{change} >>{probes}"
    service.run(f"echo p:test/{change} kernel_clone >>{probes}")
    service.start(f"[Set held]\nEvents=test:{change}\n[Set heldunits]\nEvents=test:{change}\nCGroups=*.slice\n")
    service.run("systemctl restart perfcountd")
    stored = int(service.property("NFileDescriptorStore"))
    assert service.attempt(delete).status != 0
    service.configure("")
    service.run(f"systemctl {change} perfcountd")
    wait_until(lambda: service.attempt(delete).status == 0, "the counters to close")
    wait_until(lambda: int(service.property("NFileDescriptorStore")) < stored, "the store to shrink")


@pytest.mark.only("amd64", "newer")
@pytest.mark.short()
def test_a_running_exporter_is_upgraded_and_a_purge_leaves_nothing_running(service):
    exporter = "perfcount-exporter.service"
    service.start()
    try:
        service.run(f"systemctl start {exporter}")
        pid = service.property("MainPID", exporter)
        service.run("dpkg --install /upgrade.deb")
        assert service.property("MainPID", exporter) not in (pid, "0")
        service.run("rm /etc/perfcount/perfcountd.conf.d/*; dpkg --purge perfcount")
        assert service.run("systemctl list-units --no-legend --state active 'perfcount*'") == ""
        assert service.attempt("pidof perfcountd perfcount-exporter").status != 0
        assert service.run("find /etc /run -name 'io.perfcount' -o -name 'perfcountd*' -o -name metrics.d") == ""
    finally:
        service.run("dpkg --install /perfcount.deb")
    assert service.read("system")["events"]["cpu-clock"]["state"] == "counted"
