"""A hardware PMU: QEMU's Cortex-A57 has seven counters, and one cycle a nanosecond."""

import pytest
from service import AS_USER, Totals, wait_until

pytestmark = pytest.mark.only("arm64")

ALONE = "[Daemon]\nDefaultSets=no\n"


def cycles_times(count, name="cycles"):
    return ",".join([name] * count)


def perf_shares(service, prefix=""):
    """The share of the time for which each of perf's seven events had a counter."""
    report = service.run(f"{prefix} perf stat -a -x, -e {cycles_times(7)} -- sleep 0.3 2>&1")
    return [float(line.split(",")[4]) for line in report.splitlines() if ",cycles," in line]


def test_cycles_and_instructions_count(service):
    service.start(second_cpu=False)
    assert service.ask("info")["features"]["hardware_pmu"]
    before = service.read("cpu", prefix=AS_USER)["events"]
    service.run("workload loop 20000000 sleep 200")
    after = service.read("cpu", prefix=AS_USER)["events"]
    assert {event["state"] for event in after.values()} == {"counted"}
    assert after["instructions"]["value"] - before["instructions"]["value"] >= 20_000_000
    assert after["cycles"]["value"] == pytest.approx(after["cycles"]["enabled_ns"], rel=0.01)


def test_an_ordinary_user_counts_a_loop_exactly(service):
    def count(instructions):
        report = service.run(f"{AS_USER} perfcount stat -x, -e instructions -- workload loop {instructions} 2>&1")
        value, _, name = report.split(",")[:3]
        assert name == "instructions:u"
        return int(value)

    service.start(second_cpu=False)
    short, long = count(20_000_000), count(40_000_000)
    assert long - short == pytest.approx(20_000_000, rel=0.0001)
    # The rest is the program's start, which takes 121,000 on Debian 13.
    assert 0 <= short - 20_000_000 < 200_000


def test_fourteen_events_share_seven_counters(service, cycles):
    service.start(ALONE + f"[Set many]\nEvents={cycles_times(14)}\n")
    totals = Totals(service, "many")
    for _ in range(2 * cycles):
        service.run("sleep 0.3")
        events = totals.read()["events"].values()
    assert len(events) == 14
    for event in events:
        assert event["state"] == "scaled"
        assert event["running_ns"] == pytest.approx(event["enabled_ns"] / 2, rel=0.2)
        assert event["value"] == pytest.approx(event["enabled_ns"], rel=0.05)


def test_a_group_of_eight_says_why_it_does_not_count(service):
    service.start(ALONE + f"[Set wide]\nEvents={{{cycles_times(8)}}},page-faults\n")
    service.run("sleep 1")
    events = service.read("wide")["events"]
    assert events.pop("page-faults")["state"] == "counted"
    assert len(events) == 8
    for event in events.values():
        assert event["state"] in ("not_counted", "failed") and event["value"] is None
        assert "group" in event["reason"]


def test_under_a_lease_perf_gets_all_seven_counters(service):
    service.start()
    totals = Totals(service, "cpu")
    assert min(perf_shares(service)) < 100
    assert perf_shares(service, "perfcount lease --") == [100] * 7
    event = totals.read()["events"]["cycles"]
    assert event["state"] == "partial" and event["missing_ns"] >= 300_000_000
    wait_until(lambda: totals.value("cycles") > event["value"], "the counters to come back")


def test_a_lease_ends_with_a_restart(service):
    service.start()
    totals = Totals(service, "cpu")
    service.run("systemd-run --quiet --collect --unit work perfcount lease -- sleep 1d")
    wait_until(lambda: service.ask("status")["leases"], "the lease")
    held = totals.value("cycles")
    assert totals.value("cycles") == held
    service.run("systemctl restart perfcountd")
    assert service.ask("status")["leases"] == []
    wait_until(lambda: totals.value("cycles") > held, "the counters to come back")
    assert totals.last["events"]["cycles"]["state"] == "partial"


def test_a_starved_set_is_named_and_recovers(service):
    def problems():
        service.read("cpu")
        return service.ask("status")["sets"]["cpu"].get("problems")

    service.start()
    totals = Totals(service, "cpu")
    service.run(f"systemd-run --quiet --collect --unit work perf stat -a -e {cycles_times(7, 'cycles:D')} sleep 1d")
    assert "another program" in wait_until(problems, "starvation to be noticed")[0]["reason"]
    starved = totals.value("cycles")
    service.run("systemctl stop work")
    wait_until(lambda: not problems(), "the set to recover")
    assert totals.value("cycles") > starved
