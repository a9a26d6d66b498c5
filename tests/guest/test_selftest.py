"""perfcount selftest on hardware counters: right on the kernel as it is, and wrong on one that is made to miscount."""

import json
import re

import pytest
from service import AS_USER, DROP_IN

ON_ARM = ["instructions", "cycles", "group", "multiplexing", "cpu-set"]
# What selftest says when the emulator's host has kept it from judging.
BUSY = re.compile("too busy|time ran out|no other could confirm")


@pytest.fixture
def miscount(service):
    """miscount(leaders=200, ...) has the daemon's next start be over tests/system/programs/miscount.c."""

    def preload(**percents):
        settings = " ".join(f"MISCOUNT_{name.upper()}={percent}" for name, percent in percents.items())
        unit = f"[Service]\\nEnvironment=LD_PRELOAD=/miscount.so {settings}\\n"
        service.run(f"mkdir -p {DROP_IN}; printf '{unit}' >{DROP_IN}/miscount.conf; systemctl daemon-reload")

    yield preload
    service.run(f"rm -f {DROP_IN}/miscount.conf; systemctl daemon-reload; systemctl stop perfcountd.service")


def selftest(service, *names, prefix=""):
    """The checks of a run. Those that a busy host left unjudged are run again by name, as selftest advises."""

    def run(arguments):
        done = service.attempt(f"{prefix} perfcount selftest --json {' '.join(arguments)}")
        assert done.stdout, done.stderr
        report = json.loads(done.stdout)
        assert report["elapsed_ms"] < 10_000
        assert done.status == any(check["result"] == "wrong" for check in report["checks"].values())
        return report["checks"]

    checks = run(names)
    for name in 2 * list(checks):
        if BUSY.search(checks[name].get("reason", "")):
            checks[name] = run([name.partition(":")[0]])[name]
    for name, check in checks.items():
        print(name, check)
    return checks


def having(result, checks):
    return {name for name, check in checks.items() if check["result"] == result}


@pytest.mark.only("arm64")
def test_an_arm_pmu_counts_the_loop_exactly(service, miscount):
    miscount(leaders=100)
    service.start(second_cpu=False)
    checks = selftest(service)
    assert not having("wrong", checks)
    assert having("ok", checks) >= {*ON_ARM, "page-faults", "task-clock", "tracepoint", "breakpoint"}
    (loop,) = checks["instructions"]["comparisons"]
    assert loop["counted"] == pytest.approx(loop["expected"], rel=0.005)


@pytest.mark.only("arm64")
@pytest.mark.short()
def test_an_ordinary_user_checks_an_arm_pmu(service):
    service.start(second_cpu=False)
    assert having("ok", selftest(service, *ON_ARM, prefix=AS_USER)) == set(ON_ARM)


@pytest.mark.only("arm64")
@pytest.mark.parametrize(
    "distortion, wrong, right",
    [
        ({"leaders": 50}, ["instructions"], []),
        pytest.param({"leaders": 200, "siblings": 200}, ["instructions", "multiplexing"], [], marks=pytest.mark.short()),
        # A CPU's count has the work of others in it, and on a busy host that can hide a doubling.
        pytest.param({"siblings": 2000}, ["cpu-set"], ["instructions"], marks=pytest.mark.short()),
        pytest.param({"leaders": 0, "siblings": 0}, ON_ARM, [], marks=pytest.mark.short()),
        pytest.param({"siblings": 50}, ["group", "cpu-set"], ["instructions"], marks=pytest.mark.short()),
        pytest.param({"running": 50}, ["multiplexing"], ["instructions"], marks=pytest.mark.short()),
    ],
    ids=["half", "double", "excess", "zero", "siblings", "running"],
)
def test_an_arm_pmu_that_miscounts_is_wrong(service, miscount, distortion, wrong, right):
    miscount(**distortion)
    service.start(second_cpu=False)
    checks = selftest(service, *wrong, *right)
    assert (having("wrong", checks), having("ok", checks)) == (set(wrong), set(right))


def on_each_core(model, *names):
    types = (":cpu_atom", ":cpu_core") if model.hybrid else ("",)
    return {name + suffix for name in names for suffix in types}


@pytest.mark.modelled("*")
@pytest.mark.parametrize("prefix", ["", AS_USER], ids=["root", "user"])
def test_a_modelled_pmu_is_right_in_all_that_does_not_rest_on_work(model, miscount, prefix):
    miscount(leaders=100)
    model.start()
    checks = selftest(model, prefix=prefix)
    assert not having("wrong", checks)

    expected = {"page-faults", "task-clock", "group", "multiplexing", "system-set", "cpu-set"}
    expected |= on_each_core(model, "cycles", "topdown") | ({"hybrid"} if model.hybrid else set())
    if model.profile != "zen4":
        expected |= on_each_core(model, "ref-cycles")
    if not prefix:
        expected |= {"tracepoint", "breakpoint", "tsc", "energy"}
    assert having("ok", checks) >= expected
    for name in on_each_core(model, "instructions", "branches", "branch-misses", "cache-misses"):
        assert "emulated" in checks[name]["reason"]


@pytest.mark.modelled("spr-6.12")
def test_memory_traffic_is_checked_only_once_its_set_is_open(model, miscount):
    model.start()
    assert model.ask("status")["inactive_sets"]["memory"] in selftest(model, "memory")["memory"]["reason"]
    assert "memory" in model.ask("status")["inactive_sets"]

    model.start("[Set memory]\nEnabled=yes\n")
    assert having("ok", selftest(model, "memory")) == {"memory"}
    miscount(leaders=0, siblings=0)
    model.start("[Set memory]\nEnabled=yes\n")
    assert "memory" not in having("ok", selftest(model, "memory"))


@pytest.mark.modelled("spr-6.12", "adl-6.1")
@pytest.mark.parametrize(
    "distortion, names",
    [
        ({"leaders": 200}, ["ref-cycles"]),
        ({"siblings": 50}, ["group"]),
        ({"running": 50}, ["multiplexing"]),
        ({"leaders": 0, "siblings": 0}, ["cycles", "topdown", "cpu-set"]),
    ],
    ids=["double", "siblings", "running", "zero"],
)
def test_a_modelled_pmu_that_miscounts_is_wrong(model, miscount, distortion, names):
    miscount(**distortion)
    model.start()
    for name in names:
        checks = selftest(model, name)
        assert having("wrong", checks) == set(checks)


@pytest.mark.modelled("spr-6.12", "icx-6.1")
def test_top_down_shares_that_miss_their_slots_are_wrong(model, miscount):
    miscount(siblings=50)
    model.start()
    check = selftest(model, "topdown")["topdown"]
    assert check["result"] == "wrong"
    assert check["comparisons"][0]["counted"] == pytest.approx(check["comparisons"][0]["expected"] / 2, rel=0.02)
