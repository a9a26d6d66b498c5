"""Counting function calls, SDT probes and breakpoints; listing and explaining them; and bad input."""

import collections
import json
import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import USER, as_user, capture, need, need_tool, wait_until
from probes import (
    OPEN,
    counts_in,
    finish,
    go_on,
    held_command,
    library_of,
    note_addresses,
    probe_request,
    probed_in,
    running_stat,
    section_of,
    stat,
    write_program,
)

PYTHON = "/usr/bin/python3"


@pytest.fixture
def daemon(start):
    return start(OPEN)


@pytest.fixture
def probed(programs):
    return probed_in(programs)


@pytest.mark.parametrize("program, holder", [("probed", "libprobed.so"), ("probed-static", "probed-static")])
def test_calls_over_four_threads_count_exactly(daemon, probed, program, holder):
    program, holder = probed.with_name(program), probed.with_name(holder)
    expected = {
        f"uprobe:{program}:counted": 4007,
        f"usdt:{program}:probed:plain": 4007,
        "sdt_probed:guarded": 4007,
        "sdt_probed:twice": 8014,
        f"uprobe:{holder}:counted_in_library": 4007,
        f"usdt:{holder}:library:guarded": 4007,
    }
    assert counts_in(stat(daemon, expected, program, "rounds", 7, "threads", 4000).stderr) == expected


def test_nothing_is_counted_before_the_exec(daemon, probed):
    execve = f"uprobe:{library_of(probed, 'libc.so')}:execve"
    assert counts_in(stat(daemon, [execve], probed, uid=0).stderr) == {execve: 0}
    assert counts_in(stat(daemon, [execve], "env", probed).stderr) == {execve: 1}


def test_probes_mix_with_other_events_metrics_and_repeats(daemon, probed):
    keep = f"uprobe:{probed}:keep"
    events = f"{{task-clock,{keep},page-faults}},duration_time,{keep}"
    report = daemon.client("stat", "--strict", "-x,", "-r", 2, "-e", events, probed, "threads", 40, uid=USER).stderr
    rows = [line.split(",") for line in report.splitlines()]
    assert [(row[0], row[3], row[5]) for row in rows if keep in row] == [("40", "0.00%", "100.00")] * 2
    assert re.search(r"^[1-9]\d*,,page-faults", report, re.M) and "CPUs utilized" in report


def test_a_metric_can_use_a_probe(start, probed):
    metric = {"MetricName": "passes", "MetricExpr": r"sdt_probed\:twice / sdt_probed\:plain"}
    daemon = start(OPEN, files={"metrics.d/probes.json": json.dumps([metric])})
    options = ("-x,", "-M", "passes", "-e", "sdt_probed:twice,sdt_probed:plain")
    assert re.search(r",2(\.0+)?,.*passes", daemon.client("stat", *options, probed, "rounds", 5, uid=USER).stderr)


def test_intervals_add_up_and_a_pause_counts_nothing(daemon, probed, scratch):
    for name in ("control", "ack"):
        os.mkfifo(scratch / name)
        (scratch / name).chmod(0o666)
    options = ("-I", 10, "-D", -1, "--control", f"fifo:{scratch}/control,{scratch}/ack")
    steps = ("threads", 400, "wait", 0, "threads", 40, "rounds", 3, "wait", 0, "threads", 4000)
    with running_stat(daemon, ["sdt_probed:plain"], probed, *steps, options=options) as process:
        with open(scratch / "control", "wb", buffering=0) as control, open(scratch / "ack", "rb", buffering=0) as ack:
            for word in (b"enable\n", b"disable\n"):
                assert process.stdout.readline() == "ready\n"
                control.write(word)
                assert ack.read(16).startswith(b"ack")
                go_on(process)
            lines = finish(process)[1].splitlines()
    assert sum(counts_in(line).get("sdt_probed:plain") or 0 for line in lines) == 43


def test_without_inheritance_the_main_thread_alone_counts(daemon, probed):
    done = stat(daemon, ["sdt_probed:plain"], probed, "rounds", 5, "threads", 40, "child", 3, options=("--strict", "-i"))
    assert counts_in(done.stderr) == {"sdt_probed:plain": 5}


def test_children_run_as_usual_and_are_a_hole(daemon, probed):
    done = stat(daemon, ["sdt_probed:guarded", "page-faults"], probed, "rounds", 5, "child", 100, status=125)
    assert counts_in(done.stderr)["sdt_probed:guarded"] == 5
    assert re.search(r"sdt_probed:guarded: .*child processes", done.stderr)
    assert not re.search(r"page-faults.*child processes", done.stderr)
    stat(daemon, ["sdt_probed:guarded"], probed, "child", 100, "threads", 40, options=())


def test_threads_that_come_and_go_are_no_hole(daemon, probed):
    done = stat(daemon, ["sdt_probed:plain"], probed, *["threads", 4] * 300, options=("--strict", "-I", 1))
    assert sum(counts_in(line).get("sdt_probed:plain") or 0 for line in done.stderr.splitlines()) == 1200


@pytest.mark.parametrize("verb", ["orphan", "usurp"])
def test_threads_that_outlive_the_main_one_are_a_hole(daemon, probed, verb):
    def read():
        return client.call("ReadMeasurement", id=opened["id"])["reading"]["events"]["usdt:file:probed:plain"]

    with held_command(probed, verb, 100) as (pidfd, release, output), daemon.connect(USER) as client:
        with probed.open("rb") as file:
            opened = client.call("Measure", **probe_request(pidfd, file.fileno(), "usdt:file:probed:plain"))
        release()
        assert output.readline() == "ready\n"
        # A usurper shows when it has run between two readings.
        if verb == "usurp":
            read()
            release()
            assert output.readline() == "ready\n"
        assert wait_until(lambda: read().get("cause"), "the hole") == "main_thread_gone"


def test_a_file_that_was_moved_after_linking(daemon, probed, scratch):
    image = bytearray(probed.with_name("probed-static").read_bytes())
    for at in note_addresses(image):
        struct.pack_into("<3Q", image, at, *(value and value - 0x3000 for value in struct.unpack_from("<3Q", image, at)))
    done = stat(daemon, ["sdt_probed:guarded"], write_program(scratch / "moved", image), "rounds", 9)
    assert counts_in(done.stderr) == {"sdt_probed:guarded": 9}


def test_a_path_is_taken_as_people_write_it(daemon, probed, scratch):
    program = shutil.copy(probed.with_name("probed-static"), scratch / "a: é")
    events = [f"uprobe:{program}:keep", "usdt:a: é:probed:plain"]
    done = stat(daemon, events, "a: é", "rounds", 2, env={"PATH": str(scratch)})
    assert counts_in(done.stderr) == dict.fromkeys(events, 2)


def test_pythons_own_count_of_its_collections(daemon):
    need("gc__start" in capture([daemon.programs / "perfcount", "list", "sdt", PYTHON]).stdout, "needs Python's probes")
    script = "import gc, os; gc.collect(); os.write(1, b'%d' % sum(s['collections'] for s in gc.get_stats())); os._exit(0)"
    done = stat(daemon, ["sdt_python:gc__start"], PYTHON, "-I", "-c", script)
    assert counts_in(done.stderr) == {"sdt_python:gc__start": int(done.stdout)}


def test_breakpoints_on_ones_own_command(start, daemon, programs):
    workload = programs / "workload"
    event = f"mem:{capture([workload, 'address', '0']).stdout.strip()}/8:w"
    assert counts_in(stat(daemon, [event], workload, "write", 1000).stderr) == {f"{event}:u": 1000}
    assert "kernel's accesses" in stat(daemon, [f"{event}:k"], workload, status=125).stderr
    assert "kernel addresses" in stat(daemon, ["mem:0xffffffff81000000"], workload, status=125).stderr
    assert daemon.refusal("Measure", USER, events=[event], pids=[os.getpid()]).error == "NotAllowed"
    closed = start("[Daemon]\nDefaultSets=no\nProbe=trusted\n")
    assert "Probe=everyone" in stat(closed, [event], workload, status=125).stderr


def test_the_list_is_what_readelf_shows(programs, probed):
    need_tool("readelf")
    libc = library_of(probed, "libc.so")
    total = 0
    for path in (probed, libc, libc.with_name("libstdc++.so.6"), Path(PYTHON)):
        need(path.exists(), f"needs {path}")
        notes = re.findall(r"Provider: (.*)\s+Name: (.*)\s+Location: (\w+)", capture(["readelf", "-n", path]).stdout)
        expected = collections.Counter((provider, name) for provider, name, _ in set(notes))
        command = [programs / "perfcount", "--socket", "/nonexistent", "list", "sdt", path]
        user = as_user(USER if os.geteuid() == 0 else 0)
        listed = json.loads(capture([*command, "--json"], **user).stdout)["probes"]
        assert {(probe["provider"], probe["name"]): probe["places"] for probe in listed} == expected
        rows = [line.split() for line in capture(command, **user).stdout.splitlines()[1:]]
        assert {(provider, name): int(places) for provider, name, places, _ in rows} == expected
        total += len(expected)
    assert total > 10


def test_a_listed_name_cannot_act_on_the_terminal(programs, probed, scratch):
    path = write_program(scratch / "odd", probed.read_bytes().replace(b"\0plain\0", b'\0\x1b["\xff\n\0'))
    assert '\\x1b["\\xff\\x0a' in capture([programs / "perfcount", "list", "sdt", path]).stdout
    listed = json.loads(capture([programs / "perfcount", "list", "sdt", path, "--json"]).stdout)
    assert listed["probes"][0]["name"].startswith('\x1b["')


def test_explain_shows_the_places_and_the_rule(start, daemon, probed):
    event = f"usdt:{probed}:probed:twice"
    reply = json.loads(daemon.client("explain", "--json", event, "sdt_python:line", uid=USER).stdout)
    assert [(row["pmu"], row["allowed"]) for row in reply["events"]] == [("uprobe", True)] * 2
    offsets = [int(offset, 16) for offset in re.findall(r"0x\w+", reply["notes"][0].partition(" stands ")[2])]
    assert len(offsets) == 2 and all(probed.read_bytes()[offset] in (0x90, 0x1F) for offset in offsets)
    assert re.search(r"you may measure it +no: .*Probe=nobody", start().client("explain", event, uid=USER).stdout)


def changed(image, at, layout, *values):
    copy = bytearray(image)
    struct.pack_into(layout, copy, at, *values)
    return copy


def test_each_bad_file_or_name_has_its_own_cause(daemon, probed, scratch):
    image, libc = probed.read_bytes(), library_of(probed, "libc.so")
    notes_header, notes, _ = section_of(image, ".note.stapsdt")
    files = {
        "stripped": changed(image, section_of(image, ".symtab")[0] + 4, "<I", 0),
        "script": b"#!/bin/sh\n",
        "text": b"hello\n" * 20,
        "empty": b"",
        "foreign": changed(image, 18, "<H", 243),
        "object": changed(image, 16, "<H", 1),
        "cut": image[: len(image) // 2],
        "stub": image[:20],
        "sections": changed(image, 60, "<H", 0),
        "long-note": changed(image, notes + 4, "<I", 0xFFFFFFF0),
        "far-notes": changed(image, notes_header + 24, "<Q", 2**64 - 8),
        "huge": image,
        "secret": image,
    }
    stray = bytearray(image)
    for at in note_addresses(image):
        struct.pack_into("<Q", stray, at, 8)
    for name, contents in {**files, "stray": stray}.items():
        write_program(scratch / name, contents, 0o700 if name == "secret" else 0o755)
    os.truncate(scratch / "huge", 17 << 30)
    os.mkfifo(scratch / "fifo")

    causes = {
        f"uprobe:{probed}:countd": "has no function 'countd'; did you mean 'counted'",
        f"uprobe:{probed}:pthread_create": "only imports 'pthread_create'",
        f"uprobe:{probed}:main_thread": "not a function",
        f"uprobe:{probed}:unprobeable": "instruction",
        f"uprobe:{probed}:std::sort": "mangled name",
        f"uprobe:{probed}": "expected uprobe:PATH:FUNCTION",
        f"usdt:{probed}:plain": "expected usdt:PATH:PROVIDER:NAME",
        "sdt_probed:plian": "no SDT probe 'probed:plian'; did you mean 'probed:plain'",
        "sdt_other:plain": "did you mean 'probed:plain'",
        "usdt:/bin/true:a:b": "has no SDT probes",
        f"uprobe:{libc}:memcpy": "indirect function",
        "uprobe:libc:malloc": "cannot open 'libc'.*ldd",
        "uprobe:./stripped:counted": "is stripped",
        "uprobe:./script:main": "is a script",
        "uprobe:./text:main": "not an ELF file",
        "uprobe:./empty:main": "is empty",
        "uprobe:./foreign:main": "built for RISC-V",
        "uprobe:./object:main": "object file",
        "uprobe:./cut:main": "cut short or damaged",
        "uprobe:./stub:main": "cut short or damaged",
        "uprobe:./sections:main": "4096 sections",
        "usdt:./long-note:probed:plain": "damaged, in its notes",
        "usdt:./far-notes:probed:plain": "damaged, in its notes",
        "usdt:./stray:probed:plain": "points outside its code",
        "uprobe:./huge:main": "larger than 16 GiB",
        "uprobe:./secret:main": "Permission denied; you can probe only a file that you can read",
        "uprobe:./fifo:main": "not a regular file",
    }
    for event, cause in causes.items():
        done = stat(daemon, [event], probed, "state", 0, cwd=scratch, status=125)
        assert re.search(cause, done.stderr) and not done.stdout, done.stderr
    assert "the command is a script" in stat(daemon, ["sdt_a:b"], scratch / "script", status=125).stderr
    assert "cut short" in daemon.client("list", "sdt", scratch / "cut", status=1).stderr


def test_probes_need_a_command(daemon, probed):
    for target in (("-a",), ("-p", os.getpid())):
        done = daemon.client("stat", *target, "-e", f"uprobe:{probed}:keep", "true", status=125)
        assert "only in a command that is launched" in done.stderr
