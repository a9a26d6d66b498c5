"""Jobs counted by BPF on the modelled counters."""

import pytest
from model import MULTIPLEXING_ERROR, RATES, close_to, switch_cpus

pytestmark = pytest.mark.modelled("*")
LARGE, SMALL = 1, 5


def job(name, cpu, milliseconds=100):
    folder = f"/sys/fs/cgroup/{name}.scope"
    work = f"echo $$ >{folder}/cgroup.procs; exec workload spin {milliseconds}"
    return f"mkdir {folder}; taskset -c {cpu} sh -c '{work}'; rmdir {folder}"


def ended(model, name, of="jobs"):
    (found,) = model.ask(f"jobs {of} --cgroup {name}.scope")["jobs"]
    return found


def rate(found, event):
    return found["events"][event]["value"] / found["events"]["cpu-clock"]["value"]


def test_each_job_has_the_ipc_of_its_core_and_takes_no_counter(model):
    model.reopen()
    model.run(f"{job('first', LARGE)}; {job('second', SMALL, 5)}")
    for name, cycles, ipc in (("first", 2, 1.5), ("second", *((1.25, 0.8) if model.hybrid else (2, 1.5)))):
        found = ended(model, name)
        assert {event["state"] for event in found["events"].values()} == {"counted"}
        assert (found["metrics"]["ipc"]["value"], rate(found, "cycles")) == (close_to(ipc), close_to(cycles))
    status = model.ask("status")["sets"]["jobs"]
    assert (status["health"], status["descriptors"]) == ("ok", 2 * 8)


def test_the_parts_add_up_to_the_set_cpu(model):
    model.reopen()
    gets = "perfcount get cpu instructions; perfcount get jobs instructions; perfcount get cpu instructions"
    numbers = list(map(int, model.run(f"{gets}; {job('work', LARGE, 300)}; {gets}").split()))
    assert 0 < numbers[3] - numbers[2] <= numbers[4] - numbers[1] <= numbers[5] - numbers[0]


def test_a_lease_is_a_hole_only_for_jobs_that_ran_in_it(model):
    # QEMU holds up a CPU in about one switch of twelve, which next to a lease looks like a hole. So there are four.
    before, after = ([f"{when}{i}" for i in range(4)] for when in ("before", "after"))
    model.reopen()
    model.run(f"""{'; '.join(job(name, LARGE) for name in before)}; cat >/tmp/inside <<'END'
{job('inside', LARGE)}
END
perfcount lease -- sh /tmp/inside; perfcount read cpu; {'; '.join(job(name, LARGE) for name in after)}""")
    inside = ended(model, "inside")["events"]
    assert (inside["cycles"]["state"], inside["cycles"]["cause"]) == ("not_counted", "leased")
    assert inside["page-faults"]["state"] == "counted"
    for names in (before, after):
        jobs = [ended(model, name) for name in names]
        assert "counted" in [found["events"]["cycles"]["state"] for found in jobs]
        assert [rate(found, "cycles") for found in jobs] == [close_to(2)] * len(jobs)


@pytest.mark.parametrize(
    "upset",
    [
        pytest.param(f"{switch_cpus(False, LARGE)}; {switch_cpus(True, LARGE)}; sleep 2", id="hotplug"),
        pytest.param("systemctl kill --kill-who=main -s KILL perfcountd; sleep 5", id="kill"),
        pytest.param(r"printf '[Set cpu]\nEvents=branches\n' >/etc/perfcount/perfcountd.conf.d/test.conf; perfcount reload", id="reload"),
    ],
)
def test_the_lent_counters_are_followed(model, upset):
    model.reopen()
    epoch = model.read("jobs")["epoch"]
    model.run(f"{job('before', LARGE)}; {upset}; {job('after', LARGE)}")
    for name in ("before", "after"):
        found = ended(model, name)
        assert found["events"]["cycles"]["state"] in ("counted", "scaled") and rate(found, "cycles") == close_to(2)
    assert model.read("jobs")["epoch"] == epoch


def test_a_job_is_scaled_where_groups_take_turns(model):
    pair = "{" + model.on_large_cores("branches", "branch-misses") + "}"
    events = ",".join(["cpu-clock", *[pair] * model.general_counters])
    model.reopen(f"[Daemon]\nDefaultSets=no\n[Set batch]\nMethod=bpf\nCGroups=*.scope\nEvents={events}")
    # The counters stand still while the kernel rotates them, which here takes a good part of its usual turn.
    turns = "for pmu in /sys/bus/event_source/devices/cpu*; do echo {} >$pmu/perf_event_mux_interval_ms; done"
    model.run(turns.format(40))
    try:
        model.run(job("work", LARGE, 2000))
    finally:
        model.run(turns.format(4))
    found = ended(model, "work", "batch")
    name = model.on_large_cores("branches")
    assert found["events"][name]["state"] == "scaled"
    assert rate(found, name) == close_to(RATES["branches"], MULTIPLEXING_ERROR)
