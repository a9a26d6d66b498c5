"""The core PMU, shared between the sets, users' measurements and perf."""

import json
import re

import pytest
from model import GROUP_OF_FOUR, MULTIPLEXING_ERROR, ON_CPU_1, RATES, SHARES, SPIN, USER_PART, close_to
from service import AS_USER

pytestmark = pytest.mark.modelled("*")
with_slots = pytest.mark.modelled("spr-*", "icx-*", "adl-*")
few_counters = pytest.mark.modelled("skx-*", "zen4-*")

USER_ON_CPU_1 = f"{AS_USER} {ON_CPU_1}"
SPIN_AND_GET_IPC = f"sh -c '{SPIN}; perfcount get cpu ipc'"


def assert_exact_rates(report, part):
    assert len(report.counts) == len(RATES)
    for count, rate in zip(report.counts, RATES.values()):
        assert count.percent == 100
        assert count.value / count.running_ns == close_to(rate * part)


def change_in(model, name, seconds):
    """Of the set's first event. A first turn is long here, while the program of the set jobs is loaded."""
    first, last = (next(iter(model.read(name, prefix=f"sleep {wait};")["events"].values())) for wait in (5, seconds))
    return {key: last[key] - first[key] for key in ("value", "running_ns", "enabled_ns")} | {"state": last["state"]}


def shares_of(reading):
    metrics = reading["metrics"].items()
    return {re.sub("^topdown_|:cpu_core$", "", name): metric["value"] for name, metric in metrics}


@pytest.mark.parametrize("who", [AS_USER, ""], ids=["user", "root"])
def test_topdown_of_a_command_counts_beside_the_default_sets(model, who):
    model.reopen()
    report = model.stat(f"--topdown {SPIN_AND_GET_IPC}", f"{who} {ON_CPU_1}")
    assert report.shares(SHARES[model.profile]) == close_to(SHARES[model.profile], 2)
    assert float(*report.output) == close_to(model.machine_ipc)


def test_a_users_group_of_four_is_exact_and_the_set_goes_on(model):
    model.reopen()
    report = model.stat(f"--strict -e '{GROUP_OF_FOUR}' {SPIN_AND_GET_IPC}", USER_ON_CPU_1)
    assert_exact_rates(report, USER_PART)
    assert float(*report.output) == close_to(model.machine_ipc)
    cycles = model.read("cpu")["events"]["cycles"]
    assert cycles["state"] == ("scaled" if model.profile in ("skx", "zen4") else "counted")
    assert cycles["value"] / cycles["enabled_ns"] == close_to((2 + 1.25) / 2 if model.hybrid else 2)


def test_the_default_events_are_counted_at_the_models_rates(model):
    model.reopen()
    report = model.stat(SPIN, USER_ON_CPU_1)
    nanoseconds = report.count("task-clock").running_ns
    for name, rate in RATES.items():
        assert report.count(f"{name}:u").value / nanoseconds == close_to(rate * USER_PART, 2)
        # Zen 4 has stalled cycles too, and so more default events than the watchdog leaves counters.
        assert report.count(f"{name}:u").percent >= (80 if model.profile == "zen4" else 100)


@pytest.mark.modelled("skx-*")
def test_the_default_events_are_pinned_every_time(model):
    model.reopen()
    assert [model.stat("workload spin 100", USER_ON_CPU_1).count("cycles:u").percent for _ in range(12)] == [100] * 12


def test_a_measurement_that_must_multiplex_gets_the_share_that_perf_gets_on_an_idle_pmu(model):
    events = model.on_large_cores(*["branches"] * 2 * model.general_counters)
    model.reopen("[Daemon]\nDefaultSets=no\n")
    idle = [count.percent for count in model.perf(f"-e {events} {SPIN}", ON_CPU_1).counts]
    model.reopen()
    report = model.stat(f"-e {events} sh -c 'workload spin 1000; perfcount get cpu ipc'", USER_ON_CPU_1)
    assert sum(count.percent for count in report.counts) == close_to(sum(idle), 6)
    assert float(*report.output) == close_to(model.machine_ipc)


@few_counters
def test_a_user_on_every_cpu_cannot_keep_a_set_blank(model):
    model.reopen()
    spinners = "for cpu in 0 1 2 3 4 5 6 7; do taskset -c $cpu workload spin 60000 & all=\"$all $!\"; done"
    watcher = "perfcount watch cpu --interval 5s --count 1 --json"
    script = f"{spinners}; sleep 1; {watcher}; kill $all"
    report = model.stat(f"-e '{GROUP_OF_FOUR}' sh -c '{script}'", AS_USER)
    window = json.loads(*report.output)["sets"]["cpu"]
    assert window["metrics"]["ipc"]["value"] == close_to(1.5)
    assert window["events"]["cycles"]["state"] == "scaled"
    assert window["events"]["cycles"]["delta"] / window["window_ns"] == close_to(8 * 2, 3)
    # The moments in which other tasks run may be enough for the set, and then it needs no turn.
    assert report.count("cycles:u").percent > 85
    assert report.metric("insn per cycle") == close_to(1.5)


@few_counters
def test_the_set_answers_while_a_long_measurement_keeps_one_cpu(model):
    model.reopen()
    report = model.stat(f"--strict -e '{GROUP_OF_FOUR}' sh -c 'workload spin 8000; perfcount get cpu ipc'", USER_ON_CPU_1)
    assert float(*report.output) == close_to(model.machine_ipc)
    assert model.read("cpu")["events"]["cycles"]["state"] in ("scaled", "partial")


def perf_running(model, milliseconds, prefix=""):
    """For each of perf's usual commands, the running percentage of each hardware event that it counted."""
    spin = f"workload spin {milliseconds}"
    commands = {
        "perf stat": spin,
        "perf stat -d": f"-d {spin}",
        "perf stat -a": f"-a sleep {milliseconds / 1000}",
        "a group of four": f"-e '{{{model.on_large_cores(*RATES)}}}' {spin}",
    }
    software = re.compile("clock|context-switches|migrations|page-faults")
    return {
        name: {
            count.name: count.percent
            for count in model.perf(arguments, f"{prefix} {ON_CPU_1}").counts
            if count.value is not None and not software.search(count.name)
        }
        for name, arguments in commands.items()
    }


def test_perf_counts_beside_the_daemon_and_loses_nothing_under_a_lease(model, capsys):
    def cell(percents):
        return f"{len(percents)} at {min(percents):.0f}-{max(percents):.0f}%" if percents else "not counted"

    model.reopen()
    # A whole round of the set topdown's turns.
    beside = perf_running(model, 2000)
    leased = perf_running(model, 400, "perfcount lease --")
    assert model.read("cpu")["events"]["cycles"]["state"] == "partial"
    model.stop()
    alone = perf_running(model, 400)
    with capsys.disabled():
        print("\n| Guest | Command | Events, without the daemon | Beside it | Under a lease |")
        for name in alone:
            cells = " | ".join(cell(run[name].values()) for run in (alone, beside, leased))
            print(f"| {model.profile}-{model.kernel} | {name} | {cells} |")

    for name, percents in alone.items():
        assert percents
        assert leased[name] == pytest.approx(percents, abs=5)
        # Where counters are few, perf's own group still needs the lease.
        if name != "a group of four" or model.profile not in ("skx", "zen4"):
            assert beside[name].keys() >= percents.keys()


def test_the_holder_of_a_lease_can_measure_inside_it(model):
    model.reopen()
    assert_exact_rates(model.stat(f"--strict -e '{GROUP_OF_FOUR}' {SPIN}", f"perfcount lease -- {ON_CPU_1}"), 1)


@with_slots
def test_the_set_topdown_takes_short_turns_unless_it_is_watched(model):
    def assert_right(reading, state):
        slots = next(iter(reading["events"].values()))
        assert slots["state"] == state
        assert slots["delta"] / reading["window_ns"] == close_to(12 * (4 if model.hybrid else 8), 2)
        assert shares_of(reading) == close_to(SHARES[model.profile])

    model.reopen()
    sets = model.ask("status")["sets"]
    assert (sets["topdown"]["share"], sets["cpu"]["share"]) == (10, 100)
    slots = change_in(model, "topdown", 55)
    assert_right(model.read("topdown", "--last 30s", AS_USER), "scaled")
    assert slots["running_ns"] / slots["enabled_ns"] == close_to(0.1, 20)
    assert model.read("cpu")["events"]["cycles"]["state"] == "counted"
    assert_right(model.watch("topdown", prefix=AS_USER), "counted")
    assert_right(model.read("topdown", "--last 30s", "sleep 60;"), "scaled")


def test_a_set_with_a_share_is_scaled_to_the_true_count(model):
    model.reopen(f"[Set half]\nEvents={model.on_large_cores('branches')}\nCPUs=0-3\nShare=50%\n")
    branches = change_in(model, "half", 30)
    assert branches["state"] == "scaled"
    assert branches["running_ns"] / branches["enabled_ns"] == close_to(0.5, 10)
    assert branches["value"] / branches["enabled_ns"] == close_to(RATES["branches"])


@with_slots
def test_a_weak_group_that_is_split_keeps_topdown_under_slots(model):
    topdown = ("slots", "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound")
    model.reopen()
    report = model.stat(f"-e '{{{model.on_large_cores(*topdown, *['branches'] * 9)}}}:W' {SPIN}", ON_CPU_1)
    slots, *parts = (count.value for count in report.counts[:5])
    assert [100 * part / slots for part in parts] == close_to(list(SHARES["icx"].values()))
    for branches in report.counts[5:]:
        assert branches.value / slots == close_to(RATES["branches"] / 12, MULTIPLEXING_ERROR)


@pytest.mark.parametrize("count_guests", ["yes", "no"])
def test_count_guests_decides_whether_core_events_exclude_them(model, count_guests):
    # Shows the attr of each call, whose first argument is at 112 in the saved registers.
    probe = "p:attrs/open __x64_sys_perf_event_open kind=+u0(+112(%di)):u32 excludes=+u40(+112(%di)):b1@20/64"
    config = f"[Daemon]\nCountGuests={count_guests}\n"
    model.reopen(config)
    model.configure(config + "[Set branches]\nEnabled=yes\n")
    trace = model.run(
        f"""cd /sys/kernel/tracing
        echo '{probe}' >kprobe_events; echo >trace; echo 1 >events/attrs/enable
        perfcount reload; perfcount read branches; perfcount stat -e cycles true
        echo 0 >events/attrs/enable; cat trace; echo >kprobe_events"""
    )
    excludes = re.findall(r"kind=0 excludes=(\d)", trace)
    # The set has two events on each CPU. The daemon's brief trials exclude guests in any case.
    assert excludes.count("1" if count_guests == "no" else "0") > 2 * 8
    assert ("0" in excludes) == (count_guests == "yes")
    assert model.watch("cpu")["metrics"]["ipc"]["value"] == close_to(model.machine_ipc)
