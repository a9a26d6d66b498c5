"""Vendor names and metrics from the installed perf, with no set-up."""

import re

import pytest
from model import LOAD_MODULES, ON_CPU_1, SPIN, close_to
from service import AS_USER, wait_until

CACHE = "/var/cache/perfcount/perf-list.json"
with_tables = pytest.mark.modelled("spr-6.12", "zen4-6.12")

CORE = {"spr": "mem_load_retired.l3_miss,int_misc.uop_dropping", "zen4": "ls_dispatch.ld_dispatch,ex_ret_ucode_ops"}
UNCORE = {"spr": "unc_m_cas_count.rd", "zen4": "umc_cas_cmd.rd"}
GROUPS = {"spr": "TopdownL1", "zen4": "PipelineL1"}


def settle(model, name):
    wait_until(lambda: "tables" in model.attempt(f"sleep 1; perfcount explain {name}").stdout, f"{name} to resolve")


@pytest.fixture
def tables(model):
    model.reopen()
    settle(model, UNCORE[model.profile])


@with_tables
def test_vendor_names_count_what_perf_counts(model, tables):
    assert model.run(f"stat -c '%U %a' {CACHE} $(dirname {CACHE})").split() == ["root", "644", "root", "755"]
    for arguments, prefix in ((f"-e {CORE[model.profile]} {SPIN}", ON_CPU_1), (f"-a -e {UNCORE[model.profile]} sleep 1", "")):
        ours, theirs = model.stat(arguments, prefix), model.perf(arguments, prefix)
        assert [count.name for count in ours.counts] == [count.name for count in theirs.counts]
        assert [count.value for count in ours.counts] == close_to([count.value for count in theirs.counts], 5)
    assert model.stat(f"--strict -e {CORE[model.profile]} {SPIN}", AS_USER).counts[0].value > 0


@with_tables
@pytest.mark.parametrize("who", ["", AS_USER], ids=["root", "user"])
def test_a_metric_group_gives_perfs_figures(model, tables, who):
    arguments = f"-M {GROUPS[model.profile]} {SPIN}"
    report = model.stat(arguments, f"{who} {ON_CPU_1}")
    text = model.run(f"perfcount lease -- {ON_CPU_1} perf stat --log-fd 1 {arguments}")
    theirs = {name: float(value) for value, name in re.findall(r"#\s+([\d.]+) %\s+(\w+)", text)}
    assert len(theirs) >= 4, text
    ours = {label.removeprefix("% "): value for label, _, value in report.metrics}
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1.5)


@pytest.mark.modelled("spr-6.12")
def test_topdown_goes_to_its_deepest_level(model, tables):
    # The model counts an event's code each millisecond: 0x01b2 for port 0, and 0x02ec for the core's cycles.
    assert model.stat(f"-M TopdownL6 {SPIN}", ON_CPU_1).metric("tma_port_0") == close_to(100 * 0x1B2 / 0x2EC)


@with_tables
def test_the_cache_follows_perf_and_the_pmus_and_reaches_the_sets(model, tables):
    event = CORE[model.profile].split(",")[0]
    model.stop()
    model.configure(f"[Set vendor]\nEvents={event}\n")
    model.run(f"mv /usr/bin/perf /perf; systemctl stop perfcount-tables.service; rm {CACHE}")
    model.run("for module in /modules/*.ko; do rmmod $module; done; systemctl start perfcountd.service")
    assert "install perf" in model.attempt(f"perfcount explain {UNCORE[model.profile]}").stderr

    model.run("mv /perf /usr/bin/perf")
    wait_until(lambda: model.ask(f"explain {event}", "sleep 1;")["events"][0]["source"] == "tables", "the tables")
    assert model.read("vendor", prefix="sleep 12;")["events"][event]["value"] > 0
    model.run(LOAD_MODULES)
    settle(model, UNCORE[model.profile])
    assert model.property("Result", "perfcount-tables.service") == "success"


@pytest.mark.modelled("spr-6.1")
def test_an_old_perf_gives_no_tables_and_a_name_says_so(model):
    model.reopen()
    model.run("systemctl start perfcount-tables.service")
    assert "install perf 6.2 or later" in model.attempt("perfcount explain unc_cha_tor_inserts.ia_miss_drd").stderr
    assert "cannot list its tables" in model.run("journalctl --sync; journalctl --unit perfcount-tables")


@pytest.mark.modelled("zen4-*")
def test_memory_on_amd(model):
    model.reopen()
    # Each counter counts five times its code in a millisecond, and a fifth more on socket 1.
    codes = [0x10A, 0x20A] * 2
    if model.kernel == "6.1":
        assert "data fabric" in model.ask("status")["inactive_sets"]["memory"]
        codes = [mask << 8 | (0x1F + 0x40 * channel) & 0xFF for mask in (0xFE, 0xFF) for channel in range(12)]
    megabytes = sum(codes) * 5 * 64 / 1000
    assert model.by_socket("memory", "memory_bandwidth") == close_to([megabytes, megabytes * 1.2], 3)
