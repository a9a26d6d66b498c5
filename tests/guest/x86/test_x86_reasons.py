"""What does not count names the true cause, and counts once the advice is followed."""

import pytest
from model import MULTIPLEXING_ERROR, ON_CPU_1, RATES, close_to

pytestmark = pytest.mark.modelled("*")

# Long enough for a group without a turn to be called starved.
SPIN = "workload spin 1200"
HOLDERS = ("NMI watchdog", "the set '", "another program")


def group(model, *events):
    return "{" + model.on_large_cores(*events) + "}"


def assert_starved_by(model, holder, events, prefix=""):
    report = model.stat(f"--strict -e '{events}' {SPIN}", f"{prefix} {ON_CPU_1}", status=125)
    assert {count.value for count in report.counts} == {None}
    assert holder in report.remarks
    assert sum(text in report.remarks for text in HOLDERS) == 1


def assert_counts(model, events):
    branches = model.stat(f"--strict -e '{events}' workload spin 200", ON_CPU_1).counts[-1]
    assert branches.value / branches.running_ns == close_to(RATES["branches"], MULTIPLEXING_ERROR)


def test_the_watchdog_is_named_while_it_is_on(model):
    # On Intel the watchdog has the fixed counter for cycles.
    whole_pmu = group(model, "cycles", *["branches"] * (model.general_counters - (model.profile == "zen4")))
    model.reopen()
    assert_starved_by(model, "NMI watchdog", whole_pmu)
    model.run("echo 0 >/proc/sys/kernel/nmi_watchdog")
    assert_counts(model, whole_pmu)
    perf = f"perf stat -o /dev/null -a -e '{group(model, 'branches')}:D' --"
    assert_starved_by(model, "another program", whole_pmu, perf)


def test_a_pinned_set_is_named(model):
    wanted = group(model, *["branches"] * (model.general_counters - 1))
    model.reopen(f"[Set hog]\nEvents={group(model, 'branches', 'branch-misses')}:D\n")
    assert_starved_by(model, "the set 'hog'", wanted)
    model.configure(f"[Set hog]\nEvents={group(model, 'branches', 'branch-misses')}\n")
    model.run("perfcount reload")
    assert_counts(model, wanted)


def test_another_program_is_named_though_the_watchdog_is_on(model):
    wanted = group(model, *["branches"] * (model.general_counters - 1))
    model.reopen()
    perf = f"perf stat -o /dev/null -a -e '{group(model, 'branches', 'branch-misses')}:D' --"
    assert_starved_by(model, "another program", wanted, perf)
    assert_counts(model, wanted)


def test_a_group_that_no_idle_pmu_holds_is_called_too_large(model):
    model.reopen()
    events = group(model, *["branches"] * (model.general_counters + 1))
    report = model.stat(f"--strict -e '{events}' {SPIN}", ON_CPU_1, status=125)
    assert "split" in report.remarks
    assert not any(text in report.remarks for text in HOLDERS)


@pytest.mark.modelled("spr-*")
def test_a_cache_event_that_the_processor_lacks_is_called_so(model):
    model.reopen()
    report = model.stat("-e iTLB-loads true")
    assert report.count("iTLB-loads").value is None
    assert "no such event" in report.remarks
