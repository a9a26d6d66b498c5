"""The PMUs outside the cores: RAPL, cstate, memory controllers and AMD's L3."""

import pytest
from model import LOAD_MODULES, close_to, switch_cpus
from service import Totals, by_part

pytestmark = pytest.mark.modelled("*")
two_sockets = pytest.mark.modelled("spr-*", "icx-*", "skx-*", "zen4-*")
with_memory = pytest.mark.modelled("spr-*")

WATTS = [100, 120]
MEGABYTES_A_SECOND = [2800, 3360]
SOCKET_1 = (4, 5, 6, 7)
MEMORY_ON = "[Set memory]\nEnabled=yes\n"
UNLOAD_MODULES = "for module in /modules/*.ko; do rmmod $module; done"


def watts(model):
    return close_to(WATTS[:1] if model.hybrid else WATTS)


def test_a_short_measurement_of_power_divides_by_the_time_that_it_counted(model):
    model.reopen()
    report = model.stat("-a --per-socket -M package_watts sleep 0.1")
    assert [value for _, _, value in report.metrics] == watts(model)


@pytest.mark.modelled("adl-*", "spr-*")
def test_a_power_domain_has_a_value_only_if_the_machine_measures_it(model):
    model.reopen()
    metrics = {name: metric["value"] for name, metric in model.watch("energy", prefix="sleep 5;")["metrics"].items()}
    expected = {"package_watts": 220, "dram_watts": 22}
    if model.hybrid:
        expected = {"package_watts": 100, "core_watts": 60, "gpu_watts": 5, "platform_watts": 150}
    assert {name: value for name, value in metrics.items() if value is not None} == close_to(expected)


def test_modules_that_load_late_reach_the_sets(model):
    model.reopen(MEMORY_ON)
    model.stop()
    model.run(f"{UNLOAD_MODULES}; systemctl start perfcountd.service")
    # AMD's uncore driver is built into Debian's kernel.
    assert {"energy", *(() if model.profile == "zen4" else ("memory",))} <= model.ask("status")["inactive_sets"].keys()
    sets = model.ask("status", f"{LOAD_MODULES}; sleep 10;")["sets"]
    assert sets["energy"]["descriptors"] > 0
    assert model.by_socket("energy", "package_watts") == watts(model)
    if model.profile == "spr":
        assert sets["memory"]["descriptors"] > 0
        assert model.by_socket("memory", "memory_bandwidth") == close_to(MEGABYTES_A_SECOND)


@two_sockets
def test_a_socket_goes_offline_under_the_default_sets_and_the_other_stays_exact(model):
    model.reopen()
    model.run(f"sleep 3; {switch_cpus(False, *SOCKET_1)}; sleep 3; {switch_cpus(True, *SOCKET_1)}; sleep 3")
    assert model.by_socket("energy", "package_watts") == watts(model)
    table = model.run("perfcount read energy --by socket -e power/energy-pkg/")
    rows = {line.split()[0]: line for line in table.splitlines() if line.strip()}
    assert ">" not in rows["0"] and ">" in rows["1"], table


@with_memory
@pytest.mark.parametrize("command", ["read memory", "watch memory --count 1", "history memory"])
def test_memory_opens_only_once_it_is_named(model, command):
    model.reopen()
    model.run("perfcount read; perfcount snapshot")
    assert "offline" in model.ask("status")["inactive_sets"]["memory"]
    model.run(f"perfcount {command}")
    assert model.ask("status")["sets"]["memory"]["descriptors"] > 0
    assert model.by_socket("memory", "memory_bandwidth") == close_to(MEGABYTES_A_SECOND)


@with_memory
def test_a_restart_leaves_memory_closed_or_open_as_it_was(model):
    model.reopen()
    model.run("systemctl restart perfcountd")
    assert "memory" in model.ask("status")["inactive_sets"]
    epoch = model.read("memory")["epoch"]
    model.run("systemctl restart perfcountd")
    assert model.ask("status")["sets"]["memory"]["epoch"] == epoch


@with_memory
def test_memory_traffic_agrees_with_perf(model):
    model.reopen()
    report = model.stat("-a --per-socket -M Memory sleep 1")
    assert [report.metric("(memory_bandwidth)", socket) for socket in ("S0", "S1")] == close_to(MEGABYTES_A_SECOND)
    reads = "uncore_imc/cas_count_read/"
    ours = sum(report.count(reads, socket).value for socket in ("S0", "S1"))
    # Linux 6.1 has no name for it, and so perf has no scale.
    theirs, scale = ("uncore_imc/event=5,umask=0xcf/", 2**-14) if model.kernel == "6.1" else (reads, 1)
    assert model.perf(f"-a -e {theirs} sleep 1").counts[0].value * scale == close_to(ours, 2)


@two_sockets
def test_sets_follow_their_cpu_going_offline_and_a_restart(model):
    expected = {"energy": ("package_watts", WATTS)}
    if model.profile == "spr":
        expected["memory"] = ("memory_bandwidth", MEGABYTES_A_SECOND)
    model.reopen(MEMORY_ON)
    totals = [Totals(model, name, "socket") for name in expected]
    for step in (switch_cpus(False, 4), f"{switch_cpus(True, 4)}; systemctl restart perfcountd"):
        model.run(step)
        for name, (metric, values) in expected.items():
            assert model.by_socket(name, metric) == close_to(values)
        for total in totals:
            total.read()


@two_sockets
def test_a_paused_measurement_stays_paused_when_its_cpu_goes_offline(model):
    def tell(order):
        return f"echo {order} >control; read -r _ <ack"

    model.reopen()
    script = f"{switch_cpus(False, 4)}; sleep 5; {tell('enable')}; sleep 1; {tell('disable')}"
    report = model.stat(
        f"-a --per-socket -e power/energy-pkg/ -D -1 --control fifo:control,ack sh -c '{script}'",
        "cd $(mktemp -d); mkfifo control ack;",
    )
    assert [count.value for count in report.counts] == close_to(WATTS, 3)


def per_core_event(model):
    """An event of which each core has one counter, and its rate for each nanosecond on socket 0."""
    if model.profile == "zen4":
        return "amd_l3/event=0x04,umask=0xff/", 0xFF04 * 5e-6
    return "cstate_core/c6-residency/", 0.32


@pytest.mark.parametrize("cpus, cores", [("3", 1), ("0-1", 1), ("1-2", 2)])
def test_chosen_cpus_count_their_own_cores_or_caches_and_no_others(model, cpus, cores):
    event, rate = per_core_event(model)
    model.reopen()
    assert model.stat(f"-C {cpus} -e {event} sleep 2").count(event).value == close_to(cores * rate * 2e9, 2)


def test_a_set_splits_by_the_cores_that_its_cpus_are_on(model):
    event, rate = per_core_event(model)
    model.reopen(f"[Set one]\nEvents={event}\nCPUs=3\n")
    reading = model.watch("one", "--by core")
    assert list(by_part(reading, event)) == ["S0-D0-C1"]
    assert reading["events"][event]["delta"] / reading["window_ns"] == close_to(rate)
