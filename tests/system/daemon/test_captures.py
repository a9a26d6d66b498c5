"""perfcountd --explain and --info on copies of other machines' sysfs, held against their files and against perf."""

import csv
import json
import os
import re
import tarfile

import pytest
from harness import capture, need, need_tool, outside_data

BROADWELL = "intel-broadwell-ep-2s"
PMUS = "sys/bus/event_source/devices"
FLAGS = re.compile(r"\b(exclude_\w+|pinned)\b")
# The captures have no tracefs.
TRACEPOINTS = {"syscalls/sys_enter_openat": 700, "syscalls/sys_enter_read": 701, "syscalls/sys_exit_read": 702}


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    with tarfile.open(outside_data("machines.tar.gz")) as archive:
        archive.extractall(folder)
    roots = {source.parent.name: source.parent for source in folder.glob("**/SOURCE")}
    for name, number in TRACEPOINTS.items():
        event = roots[BROADWELL] / "sys/kernel/tracing/events" / name
        event.mkdir(parents=True)
        (event / "id").write_text(f"{number}\n")
    return roots


def run(programs, root, *arguments):
    done = capture([programs / "perfcountd", "--root", root, *arguments])
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def output(programs, root, *arguments):
    done = run(programs, root, *arguments)
    assert done.returncode == 0, f"{arguments}: {done.stderr}"
    return json.loads(done.stdout)


def read(path):
    return path.read_text().partition("\0")[0].strip() if path.exists() else None


def cpu_list(text):
    bounds = [[int(number) for number in part.split("-")] for part in text.split(",") if part]
    return {cpu for bound in bounds for cpu in range(bound[0], bound[-1] + 1)}


def codes(entry):
    attr = entry["attr"]
    return attr["type"], *(int(attr[word], 16) for word in ("config", "config1", "config2"))


def check_stated_attr(text, meaning, events):
    """A meaning starts with the first event's attr, as in "type=17..21 config=0x304 exclude_hv"."""
    stated = meaning.partition(";")[0]
    values = dict(re.findall(r"(\w+)=([\w.]+)", stated))
    first = events[0]["attr"]
    low, _, high = values["type"].partition("..")
    assert first["type"] == int(low), text
    if high:
        assert [event["attr"]["type"] for event in events] == list(range(int(low), int(high) + 1)), text
    if first["type"] not in (2, 5):
        for word in ("config", "config1", "config2"):
            assert int(first[word], 16) == int(values.get(word, "0"), 16), text
    assert set(first["flags"]) - {"precise_max"} == set(FLAGS.findall(stated)), text
    assert first.get("precise_ip", 0) == int(values.get("precise_ip", "0")), text


def brief(event):
    attr = event["attr"]
    return event["group"], attr["type"], attr["config"], attr["flags"], attr.get("precise_ip", 0)


USER = ["exclude_kernel", "exclude_hv"]
# What the rest of a meaning says, in words, of the events.
REMARKS = {
    "instructions/name=insn/": lambda events: events[0]["name"] == "insn",
    "cycles/name='COMPLEX": lambda events: [event["name"] for event in events]
    == ["COMPLEX_CYCLES_NAME:orig=cycles,desc=chip-clock-ticks"],
    "task-clock:P,cycles": lambda events: [brief(event) for event in events]
    == [(0, 1, "0x1", ["precise_max"], 0), (1, 0, "0x0", [], 0)],
    "cpu/event=0xa8": lambda events: events[0]["name"] == "LSD.UOPS_CYCLES",
    "uncore_imc_0/": lambda events: [(event["scale"], event["unit"], event["cpus"]) for event in events]
    == [(6.103515625e-5, "MiB", "0,10")],
    "{instructions:k": lambda events: brief(events[1]) == (0, 0, "0x0", USER, 2),
    "{faults:k": lambda events: [brief(event) for event in events[1:]]
    == [(0, 0, "0x4", USER, 0), (1, 0, "0x0", ["exclude_user", "exclude_hv"], 0)],
    "syscalls:sys_enter_openat": lambda events: codes(events[0]) == (2, 700, 0, 0),
    "syscalls:sys_enter_*": lambda events: [codes(event)[1] for event in events] == [700, 701],
    "mem:0/4": lambda events: [events[0]["attr"][key] for key in ("bp_addr", "bp_len", "bp_type")] == ["0x0", 4, 3],
}
CAUSES = {
    "cpu/cpu-cycles,mem-stores/": "two events",
    "cpu/event=0x1ff/": "maximum is 255",
    "cpu/event=abc/": "not a number",
    "cpu/bad=25/": "cmask, edge, event",
    "bad/": "no PMU named 'bad'",
    "uncore_qpi_0/": "maximum is 511",
    "power/energy-cores/": "energy-pkg",
    "uncore_iio_free_running_5/": "closes the terms",
    "{slots": "'slots'",
    "CACHE_MISSES": "cache-misses:uk",
    "9p:": "tracepoint",
}


def test_every_event_string_has_its_stated_meaning(programs, machines):
    with outside_data("event-strings.tsv").open() as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
    unused = {*REMARKS, *CAUSES}

    for text, meaning in rows:
        done = run(programs, machines[BROADWELL], "--explain", text)
        need("built without libpfm4" not in done.stderr or "libpfm4" not in meaning, "needs a build with libpfm4")
        keys = {key for key in unused if text.startswith(key)}
        unused -= keys
        if meaning.startswith("refused") or "refused where 9p is absent" in meaning:
            assert done.returncode == 1 and done.stderr.rstrip().endswith("^"), text
            assert all(CAUSES[key] in done.stderr for key in keys), done.stderr
            continue
        assert done.returncode == 0, done.stderr
        events = json.loads(done.stdout)["events"]
        check_stated_attr(text, meaning, events)
        assert all(REMARKS[key](events) for key in keys), events
    assert not unused


def perf_codes(root, text):
    environment = {**os.environ, "SYSFS_PATH": str(root / "sys"), "PERF_CPUID": "GenuineIntel-6-4F-1"}
    command = ["perf", "stat", "-vv", "-a", "-e", text, "true"]
    log = capture(command, env=environment).stderr
    assert "perf_event_attr:" in log, log
    attr = log.split("perf_event_attr:")[1].split("-----")[0]
    # perf leaves out what is 0, and shows a union as "{ bp_addr, config1 }".
    found = [re.search(rf"\b{name}[ }}]+(\w+)", attr) for name in ("type", "config", "config1", "config2")]
    return tuple(int(match[1], 0) if match else 0 for match in found)


def test_every_broadwell_alias_encodes_as_perf_does(programs, machines):
    need_tool("perf")
    root = machines[BROADWELL]
    files = [path for path in sorted((root / PMUS).glob("*/events/*")) if "." not in path.name]
    texts = [f"{path.parents[1].name}/{path.name}/" for path in files]
    events = output(programs, root, "--explain", ",".join(texts))["events"]
    assert [event["name"] for event in events] == texts and len(texts) > 50

    for path, text, event in zip(files, texts, events):
        assert codes(event) == perf_codes(root, text), text
        assert cpu_list(event["cpus"]) == cpu_list(read(path.parents[1] / "cpumask") or "0-39"), text
        assert event.get("scale", 1) == float(read(path.with_suffix(".scale")) or 1), text
        assert event.get("unit") == read(path.with_suffix(".unit")), text
        assert event.get("gauge", False) == path.with_suffix(".snapshot").exists(), text


def known_id(path):
    text = read(path)
    return int(text) if text and int(text) >= 0 else None


def node_cpus(folder):
    """The list has offline CPUs too, where the mask does not. Old kernels have only the mask."""
    mask = int(read(folder / "cpumap").replace(",", ""), 16)
    return cpu_list(read(folder / "cpulist") or "") | {cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1}


def check_cpus(name, root, info):
    folder = root / "sys/devices/system/cpu"
    present, online = (cpu_list(read(folder / file) or "") for file in ("present", "online"))
    nodes = {int(node.name[4:]): node_cpus(node) & present for node in root.glob("sys/devices/system/node/node[0-9]*")}
    assert [cpu["cpu"] for cpu in info["cpus"]] == sorted(present), name
    assert (cpu_list(info["present_cpus"]), cpu_list(info["online_cpus"])) == (present, online), name
    assert {node["node"]: cpu_list(node["cpus"]) for node in info["nodes"]} == nodes, name

    for cpu in info["cpus"]:
        topology = folder / f"cpu{cpu['cpu']}" / "topology"
        siblings = read(topology / "thread_siblings_list")
        assert cpu["online"] == (cpu["cpu"] in online), name
        assert cpu["core"] == known_id(topology / "core_id"), name
        assert cpu["die"] == known_id(topology / "die_id"), name
        assert cpu["socket"] == known_id(topology / "physical_package_id"), name
        assert cpu["node"] == min((node for node in nodes if cpu["cpu"] in nodes[node]), default=None), name
        assert cpu_list(cpu["siblings"] or "") == cpu_list(siblings or ""), name


def check_pmus(name, root, info):
    folders = [path.parent for path in (root / PMUS).glob("*/type")]
    assert set(info["pmus"]) == {folder.name for folder in folders}, name
    for folder in folders:
        pmu = info["pmus"][folder.name]
        cpus = read(folder / "cpumask") or read(folder / "cpus") or info["online_cpus"]
        assert pmu["type"] == int(read(folder / "type")), name
        assert cpu_list(pmu["cpus"] or "") == cpu_list(cpus), name
        assert pmu["caps"] == {path.name: read(path) for path in folder.glob("caps/*")}, name


PROCESSORS = {
    BROADWELL: ("x86", "GenuineIntel-6-4F-1"),
    "amd-epyc7451-2s": ("x86", "AuthenticAMD-23-1-2"),
    "arm-kunpeng920-2s": ("arm64", "0x00000000481fd010"),
    "power9-gpu-nodes": ("powerpc", "0x004e1201"),
    "s390-z196-lpar": ("s390", "IBM,2817"),
}


def test_info_agrees_with_every_capture(programs, machines):
    described = {name: output(programs, root, "--info") for name, root in machines.items()}
    assert len(described) >= 21
    for name, info in described.items():
        check_cpus(name, machines[name], info)
        check_pmus(name, machines[name], info)
    assert {name: (described[name]["arch"], described[name]["cpuid"]) for name in PROCESSORS} == PROCESSORS
    assert described["intel-hybrid-8p8e-cpus-only"]["core_types"] == {"cpu_core": "0-7", "cpu_atom": "8-15"}


def test_parameters_and_split_fields_of_the_hand_made_captures(programs, machines):
    power = machines["handmade-power-hv24x7-chip"]
    assert codes(output(programs, power, "--explain", "pmu1/foo,chip=3/")["events"][0])[1] == 0x458_0003_0001
    assert "needs a value for chip" in run(programs, power, "--explain", "pmu1/foo/").stderr

    split = machines["handmade-go-perfevent"]
    events = output(programs, split, "--explain", "fake/splitevent=0xf/,fake/scaled/")["events"]
    assert codes(events[0])[1] == 0b101101
    assert (events[1]["scale"], events[1]["unit"]) == (2.5e-10, "Joules")
