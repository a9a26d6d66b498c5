"""CPUs that go away and come back, which kills their counters without a word from the kernel."""

import pytest
from service import CGROUP_SET, EXACT_SET, GETPPID, PAGES, Totals, by_part, cpu_switch, inside

OFF_AND_ON = f"{cpu_switch(False)}; {cpu_switch(True)}"
# Goes as far as taking the other CPUs down, and comes back by itself.
SUSPEND = (
    "echo 0 >/sys/module/suspend/parameters/pm_test_delay; echo deep >/sys/power/mem_sleep; "
    "echo processors >/sys/power/pm_test; echo mem >/sys/power/state"
)
FIRE = inside("work", "taskset -c 1 workload getppid 1000")


def assert_counts_through(service, outage, times):
    service.start_unit("work")
    service.start(EXACT_SET + CGROUP_SET)
    sets = [Totals(service, "exact"), Totals(service, "units")]
    for done in range(times + 1):
        # No reading comes between the calls and the outage: they are found only in the dead counters.
        if done:
            service.run(f"{FIRE}; {outage}")
        for totals in sets:
            totals.wait_until_counting("1", unit="work")
            assert totals.last["events"][GETPPID]["value"] == 1000 * done
    return sets


@pytest.mark.short("amd64", "arm64", "newer")
def test_a_cpu_counts_again_after_each_cycle(service, cycles):
    for totals in assert_counts_through(service, OFF_AND_ON, cycles):
        event = totals.last["events"][GETPPID]
        assert event["state"] == "partial" and event["missing_ns"] > 0 and event["reason"]


@pytest.mark.only("amd64", "newer")
def test_cpus_count_again_after_suspend(service, cycles):
    for totals in assert_counts_through(service, SUSPEND, cycles // 3):
        assert totals.last["events"][GETPPID]["state"] == "partial"


def test_a_cycle_while_the_daemon_is_down(service):
    outage = f"pid=$(systemctl show --value -p MainPID perfcountd); kill -STOP $pid; {OFF_AND_ON}; kill -9 $pid"
    assert_counts_through(service, outage, 1)


def test_an_offline_cpu_keeps_its_total(service):
    service.start(EXACT_SET)
    totals = Totals(service, "exact")
    service.run(f"taskset -c 1 workload getppid 300; {cpu_switch(False)}; workload getppid 20")
    assert by_part(totals.read(), GETPPID) == {"0": 20, "1": 300}


@pytest.mark.short("amd64", "arm64", "newer")
def test_a_cpu_that_was_offline_at_the_start_joins(service):
    service.start_unit("work")
    service.start(EXACT_SET + CGROUP_SET, second_cpu=False)
    sets = [Totals(service, "exact"), Totals(service, "units")]
    service.run(cpu_switch(True))
    for totals in sets:
        totals.wait_until_counting("1", unit="work")
    # The counters that joined are in the store too.
    service.run(f"systemctl restart perfcountd; {FIRE}")
    assert [totals.value() for totals in sets] == [1000, 1000]


def test_a_system_wide_measurement_carries_on(service):
    service.start()
    touch = f"taskset -c 1 workload pages {PAGES}"
    script = f"{touch} getppid 1000; {OFF_AND_ON}; {touch}" + f" sleep 300 pages {PAGES}" * 9
    events = f"-e page-faults -e {GETPPID} --filter 'comm == \"workload\"'"
    report = service.run(f"perfcount stat -a -A -x, {events} -- sh -c '{script}' 2>&1")
    rows = [line.split(",") for line in report.splitlines() if line.startswith("CPU1,")]
    counts = {row[3]: int(row[1]) for row in rows}
    assert counts[GETPPID] == 1000, report
    assert counts["page-faults"] >= 3 * PAGES, report
