"""Two kinds of core: CPUs 0-3 are large, and 4-7 small."""

import pytest
from model import MULTIPLEXING_ERROR, ON_CPU_1, SMALL_CORE_SHARES, SPIN, USER_PART, close_to
from service import AS_USER

pytestmark = pytest.mark.modelled("adl-*")

# What comes before and after the two spins is on a large core too, and so can be told from the task's clock.
SMALL_NS = 500_000_000
ON_BOTH = f"sh -c '{SPIN}; taskset -c 5 {SPIN}'"
USER_ON_CPU_1 = f"{AS_USER} {ON_CPU_1}"
# These take every general counter of a small core.
SIX = "branches,branch-misses,cache-misses,cache-references,L1-dcache-loads,L1-dcache-stores"


def true_count(report, large_rate, small_rate, percent=2):
    large_ns = report.count("task-clock").running_ns - SMALL_NS
    return close_to(USER_PART * (large_rate * large_ns + small_rate * SMALL_NS), percent)


def test_a_ratio_is_of_the_cores_that_have_both_its_events(model):
    model.reopen("[Set l1]\nMetrics=l1d_miss_rate,l1i_miss_rate\n")
    report = model.stat("-a -M l1i_miss_rate,l1d_miss_rate sleep 1")
    assert report.metric("l1d_miss_rate") == close_to(5)
    assert report.metric("l1i_miss_rate") == close_to(100 * 5 / 7)
    metrics = model.watch("l1")["metrics"]
    assert (metrics["l1d_miss_rate"]["value"], metrics["l1d_miss_rate"]["pmus"]) == (close_to(5), ["cpu_core"])
    assert metrics["l1i_miss_rate"]["pmus"] == ["cpu_atom"]


@pytest.mark.parametrize("command", [SPIN, ON_BOTH], ids=["large", "both"])
def test_the_detailed_report_has_the_true_miss_rate(model, command):
    model.reopen()
    assert model.stat(f"-d {command}", USER_ON_CPU_1).metric("L1-dcache") == close_to(5, 2)


def test_a_group_that_fills_a_small_core_is_summed_exactly(model):
    model.reopen()
    report = model.stat(f"--strict -e '{{{SIX}}},task-clock' {ON_BOTH}", USER_ON_CPU_1)
    assert report.count("branches:u").value == true_count(report, 0.6, 0.2)
    assert report.count("branch-misses:u").value == true_count(report, 0.012, 0.01)


def test_a_task_that_multiplexes_is_scaled_for_each_kind_apart(model):
    model.reopen()
    report = model.stat(f"-e {'branches,' * 12}task-clock {ON_BOTH}", USER_ON_CPU_1)
    for count in report.counts[:12]:
        assert count.percent < 70
        assert count.value == true_count(report, 0.6, 0.2, MULTIPLEXING_ERROR)


# On a small core, a seventh event does not open, and cycles opens but finds the watchdog on its counter.
@pytest.mark.parametrize("seventh, rate", [("dTLB-load-misses", 0.008), ("cycles", 2)])
def test_a_group_that_fits_one_kind_is_neither_scaled_over_the_other_nor_passed_as_whole(model, seventh, rate):
    model.reopen()
    report = model.stat(f"--strict -e '{{{SIX},{seventh}}},task-clock' {ON_BOTH}", USER_ON_CPU_1, status=125)
    count = report.count(f"{seventh}:u")
    assert count.value == true_count(report, rate, 0)
    assert count.percent == close_to(50, 6)
    assert "too low" in report.remarks


def test_events_named_with_their_pmus_are_exact(model):
    model.reopen()
    events = "cpu_core/instructions/,cpu_atom/instructions/,task-clock"
    report = model.stat(f"--strict -e {events} {ON_BOTH}", USER_ON_CPU_1)
    assert report.count("cpu_core/instructions/u").value == true_count(report, 3, 0)
    assert report.count("cpu_atom/instructions/u").value == true_count(report, 0, 1)
    assert report.remarks == ""


@pytest.mark.parametrize("command", [SPIN, ON_BOTH], ids=["large", "both"])
def test_events_of_one_pmu_are_scaled_for_multiplexing(model, command):
    model.reopen()
    report = model.stat(f"-e {'cpu_core/branches/,' * 12}task-clock {command}", USER_ON_CPU_1)
    large_ns = report.count("task-clock").running_ns - (SMALL_NS if command == ON_BOTH else 0)
    for count in report.counts[:12]:
        assert count.running_ns < 0.8 * large_ns
        assert count.value == close_to(USER_PART * 0.6 * large_ns, MULTIPLEXING_ERROR)
    assert "without a PMU" not in report.remarks


def test_topdown_on_a_small_core(model):
    model.reopen()
    report = model.stat(f"--topdown {SPIN}", f"{AS_USER} taskset -c 5")
    assert report.shares(SMALL_CORE_SHARES) == close_to(SMALL_CORE_SHARES, 2)
