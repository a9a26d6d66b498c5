"""perfcount report: on made-up recordings, whose every sample is known, and on perf's, beside perf's own reading."""

import gzip
import json
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
import recordings as r
from harness import OTHER_USER, SOURCE, TIMEOUT, USER, as_user, capture, need, need_root, need_tool, wait_until
from recordings import BASE, Recording, library, words

SVG = "{http://www.w3.org/2000/svg}"


class Reporter:
    def __init__(self, programs, folder):
        self.command, self.folder, self.path = [programs / "perfcount", "report"], folder, folder / "perf.data"

    def __call__(self, recording, *arguments, status=0, uid=0, piped=None):
        """RECORDING is saved as perf.data, unless it is None."""
        if recording is not None:
            self.path.write_bytes(recording if isinstance(recording, bytes) else recording.as_file())
        options = {"cwd": self.folder, "input": piped, "timeout": TIMEOUT, "capture_output": True, **as_user(uid)}
        done = subprocess.run([*self.command, *arguments], check=False, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == status and "runtime error" not in done.stderr, done.stdout + done.stderr
        assert "Sanitizer" not in done.stderr, done.stderr
        return done

    def json(self, recording, *arguments, **options):
        return json.loads(self(recording, "--json", *arguments, **options).stdout)

    def stacks(self, recording, *arguments, warning=None, **options):
        done = self(recording, "--folded", *arguments, **options)
        assert re.search(warning, done.stderr) if warning else done.stderr == "", done.stderr
        return parse_folded(done.stdout)


def parse_folded(text):
    return {stack: int(count) for stack, _, count in (line.rpartition(" ") for line in text.splitlines())}


@pytest.fixture
def report(programs, scratch):
    need((programs / "perfcount-report").exists(), "needs perfcount-report")
    return Reporter(programs, scratch)


@pytest.fixture
def app(scratch):
    return library(scratch / "app", ["main", "solve", "step"])


@pytest.fixture
def solving(app):
    """Of its 10 samples, 6 are in step(), 3 in solve() and 1 in main()."""
    recording = Recording()
    recording.name("app")
    recording.map(app)
    recording.sample(app["step"], app["solve"], app["main"], count=6)
    recording.records.append(r.ROUND)
    recording.sample(app["solve"], app["solve"], app["main"], count=3)
    recording.records.append(r.ROUND)
    recording.sample(app["main"])
    return recording


SOLVING = {"main": 1, "main;solve;solve": 3, "main;solve;step": 6}


def sampled(binary, names, **mapping):
    recording = Recording()
    recording.map(binary, **mapping)
    for name in names:
        recording.sample(binary[name])
    return recording


def test_the_table_has_a_line_for_each_function(report, solving):
    assert report(solving).stdout.splitlines() == [
        "cpu-clock: 10 samples",
        "  SELF  SAMPLES  FUNCTION  FILE",
        "60.00%        6  step      app",
        "30.00%        3  solve     app",
        "10.00%        1  main      app",
    ]
    assert report(solving, "--total", "--limit", "2").stdout.splitlines()[1:] == [
        "  TOTAL    SELF  SAMPLES  FUNCTION  FILE",
        "100.00%  10.00%        1  main      app",
        " 90.00%  30.00%        3  solve     app",
    ]


def test_shares_go_by_the_period(report, solving, app):
    solving.sample(app["main"], period=30)
    (event,) = report.json(solving)["events"]
    assert (event["name"], event["samples"], event["period"]) == ("cpu-clock", 11, 40)
    shares = {"self_percent": 77.5, "self_samples": 2, "total_percent": 100, "total_samples": 11}
    assert event["rows"][0] == {"function": "main", "file": str(app.path), **shares}


def test_every_way_in_gives_the_same(report, solving):
    assert report.stacks(solving) == report.stacks(solving.as_pipe(), "perf.data") == SOLVING
    for data in (solving.as_pipe(), solving.as_file()):
        assert report.stacks(None, "-i", "-", piped=data) == SOLVING


def test_by_thread_process_and_file(report, solving, app, scratch):
    def rows(by, *keys):
        found = report.json(solving, "--by", by)["events"][0]["rows"]
        return [tuple(row[key] for key in (*keys, "self_samples", "total_samples")) for row in found]

    other = library(scratch / "other", ["helper"])
    solving.map(other, start=2 * BASE)
    solving.fork(1, 2)
    solving.sample(app["step"], tid=2)
    solving.name("worker", tid=2)
    solving.sample(BASE + other["helper"], app["main"], tid=2, count=4)
    assert rows("thread", "tid", "thread") == [(1, "app", 10, 10), (2, "worker", 4, 4), (2, "app", 1, 1)]
    assert rows("process", "pid", "process") == [(1, "app", 15, 15)]
    assert rows("file", "file") == [(str(app.path), 11, 15), (str(other.path), 4, 4)]
    assert "26.67%        4    2  worker  helper    other\n" in report(solving, "--by", "thread,function").stdout
    assert report.stacks(solving, "--by", "thread")["worker-2;main;helper"] == 4


@pytest.mark.parametrize("fields", [r.USUAL, r.USUAL & ~r.IDENTIFIER | r.ID | r.CPU | r.ADDR | r.STREAM_ID])
def test_each_event_has_its_own_shares(report, app, fields):
    recording = Recording(["cycles:u", "page-faults", "never"], fields)
    recording.map(app)
    recording.sample(app["step"], count=2)
    recording.sample(app["main"], event=1, count=3)
    table = report(recording).stdout
    assert re.findall(r"^(\S+): (\d)", table, re.M) == [("cycles:u", "2"), ("page-faults", "3"), ("never", "0")]
    assert re.findall(r"100.00% +\d  (\w+)", table) == ["step", "main"]
    assert report.stacks(recording, warning="the first of 2 events; choose with -e") == {"step": 2}
    assert report.stacks(recording, "-e", "page-faults") == {"main": 3}
    assert report.stacks(recording, "-e", "cycles") == {"step": 2}
    assert "it has: cycles:u, page-faults, never" in report(recording, "-e", "page", status=1).stderr
    assert "no samples of never" in report(recording, "-e", "never", status=5).stderr


def test_a_sample_meets_the_maps_of_its_moment(report, app, scratch):
    other = library(scratch / "other", ["one", "two", "three"])
    recording = Recording()
    recording.sample(app["main"], time=2000)
    recording.sample(app["main"], time=4000, count=2)
    recording.records.append(r.ROUND)
    recording.map(other, time=3000)
    recording.map(app, time=1000)
    assert report.stacks(recording) == {"main": 1, "one": 2}


def test_maps_are_inherited_split_and_dropped(report, app):
    recording = Recording()
    recording.map(app)
    recording.fork(2, 2)
    recording.map("//anon", start=app["solve"] - 4, length=16)
    for pid in (1, 2):
        recording.sample(app["step"], app["solve"], app["main"], pid=pid)
    recording.name("new", pid=2, is_exec=True)
    recording.sample(app["step"], pid=2)
    assert report.stacks(recording) == {"main;[unknown];step": 1, "main;solve;step": 1, "[unknown]": 1}


def test_the_deepest_stack_keeps_its_innermost_frames(report, app):
    recording = sampled(app, [])
    recording.sample(app["step"], *[app["solve"]] * 8000, app["main"])
    assert report.stacks(recording, "--by", "thread") == {"[unknown]-1;" + "solve;" * 4095 + "step": 1}


def test_a_call_that_ends_a_function_is_in_it_and_a_gap_is_in_none(report, app):
    recording = sampled(app, [])
    recording.sample(app["step"] + 12, app["main"] + 12)
    assert report.stacks(recording) == {"main;[app]": 1}


def test_cpp_and_rust_are_demangled(report, scratch):
    # Each pair holds the one before it twice, so that the last would take gigabytes to spell.
    vast = "_Z1f1pIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTU")
    names = {
        "_ZN5shape4areaEi": "shape::area(int)",
        "_ZN5shape4areaEd.cold": "shape::area(double) [clone .cold]",
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
        "_Znot": "_Znot",
        vast: vast,
    }
    assert set(report.stacks(sampled(library(scratch / "app", names), names))) == set(names.values())


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug", "debug/.build-id/{0:.2}/{1}.debug"])
@pytest.mark.parametrize("style", ["sha1", "none"])
def test_a_debug_file_is_used_if_it_is_of_the_same_build(report, scratch, place, style):
    def keep_symbols(binary):
        subprocess.run(["objcopy", "--only-keep-debug", binary.path, debug], check=True)

    by_id = "build-id" in place
    app = library(scratch / "app", ["main"], f"-Wl,--build-id={style}")
    debug = scratch / place.format(app.build_id.hex(), app.build_id.hex()[2:])
    for folder in (debug.parent, scratch / "debug"):
        folder.mkdir(parents=True, exist_ok=True)
    keep_symbols(app)
    subprocess.run(["objcopy", "--strip-all", *([] if by_id else [f"--add-gnu-debuglink={debug}"]), app.path], check=True)

    found = "[app]" if by_id and style == "none" else "main"
    assert report.stacks(sampled(app, ["main"]), "--debug-dir", "debug") == {found: 1}
    keep_symbols(library(scratch / "other", ["wrong", "more"], f"-Wl,--build-id={style}"))
    assert report.stacks(None, "--debug-dir", "debug") == {"[app]": 1}


def test_no_debuginfod_server_is_asked(report, app, scratch):
    need_tool("strace")
    subprocess.run(["strip", app.path], check=True)
    report.path.write_bytes(sampled(app, ["main"]).as_file())
    environment = {**os.environ, "DEBUGINFOD_URLS": f"file://{scratch}/server", "ASAN_OPTIONS": "detect_leaks=0"}
    calls = capture(["strace", "-f", "-s999", "-e", "%file,%network", *report.command], cwd=scratch, env=environment)
    assert ".build-id" in calls.stderr and not re.search(r"debuginfod|/server|socket\(", calls.stderr)


@pytest.mark.parametrize("known_by", ["map", "table", "inode", "time"])
def test_a_changed_binary_is_reported_and_gives_no_names(report, app, scratch, known_by):
    identity = {"map": {}, "inode": {"build_id": b"", "inode": app.path.stat().st_ino}}.get(known_by, {"build_id": b""})
    recording = sampled(app, ["main"], **identity)
    if known_by == "table":
        recording.build_ids[app.path] = app.build_id
    assert report.stacks(recording) == {"main": 1}

    rebuilt = library(scratch / "rebuilt", ["wrong", "more"])
    if known_by == "time":
        shutil.copy(rebuilt.path, app.path)
    else:
        rebuilt.path.rename(app.path)
    warning = f"{app.path} has changed since it was recorded"
    assert report.stacks(None if known_by == "time" else recording, warning=warning) == {"[app]": 1}


def test_a_new_file_in_the_old_inode_gives_no_names(report, app):
    listed = capture(["lsattr", "-v", app.path]).stdout.split() if shutil.which("lsattr") else []
    if not listed or listed[0] == "0":
        pytest.skip("needs a file system with generations")
    identity = {"build_id": b"", "inode": app.path.stat().st_ino}
    assert report.stacks(sampled(app, ["main"], generation=int(listed[0]), **identity)) == {"main": 1}
    older = sampled(app, ["main"], generation=int(listed[0]) + 1, **identity)
    assert report.stacks(older, warning="its inode differs") == {"[app]": 1}


def test_a_binary_that_was_replaced_during_the_recording_gives_no_names(report, app, scratch):
    recording = sampled(app, ["main"], build_id=b"", inode=app.path.stat().st_ino)
    report.path.touch()
    need(int(capture(["stat", "-c%W", report.path]).stdout), "needs a file system that keeps times of birth")
    rebuilt = library(scratch / "rebuilt", ["wrong"])
    rebuilt.path.rename(app.path)
    recording.build_ids[app.path] = rebuilt.build_id
    time.sleep(0.02)
    assert report.stacks(recording, warning="replaced while the recording ran") == {"[app]": 1}


def test_a_copy_of_the_same_build_serves_below_root(report, app, scratch):
    recording = Recording()
    recording.map("/app (deleted)", build_id=app.build_id)
    recording.sample(app["main"])
    assert report.stacks(recording, warning="/app: No such file.*see --root") == {"[app (deleted)]": 1}
    assert report.stacks(recording, "--root", scratch) == {"main": 1}


def test_only_regular_files_are_opened(report, scratch):
    os.mkfifo(scratch / "fifo")
    (scratch / "text").write_text("#!/bin/sh\n")
    recording = Recording()
    for name in ("fifo", "text"):
        recording.map(scratch / name)
        recording.sample(BASE)
    warning = "fifo: it is not a regular file\n.*text: it is not an ELF"
    assert report.stacks(recording, warning=warning) == {"[fifo]": 1, "[text]": 1}


def jitted(scratch, lines, *addresses):
    """A recording whose process has a map of LINES, for --root SCRATCH."""
    (scratch / "tmp").mkdir()
    (scratch / "tmp/perf-1.map").write_bytes(lines)
    recording = Recording()
    recording.map("//anon", start=0x1000)
    for address in addresses:
        recording.sample(address)
    return recording


def test_a_jit_map_names_code_and_its_later_lines_win(report, scratch):
    lines = b"\xef\xbb\xbf1000 10 JS:*first a.js:1\r\n2008 8 dropped\r\nnonsense\n\x00\x000x2000 0x20 second\n"
    recording = jitted(scratch, lines, 0x100F, 0x1010, 0x2009)
    stacks = report.stacks(recording, "--root", scratch, warning=r"perf-1.map:3: lines that are not")
    assert stacks == {"JS:*first a.js:1": 1, "[perf-1.map]": 1, "second": 1}


def test_a_strangers_jit_map_is_not_used(report, scratch):
    need_root()
    recording = jitted(scratch, b"1000 10 planted\n", 0x1000)
    os.chown(scratch / "tmp/perf-1.map", OTHER_USER, OTHER_USER)
    warning = f"belongs to uid {OTHER_USER}"
    assert report.stacks(recording, "--root", scratch, uid=USER, warning=warning) == {"[perf-1.map]": 1}
    assert report.stacks(recording, "--root", scratch, uid=OTHER_USER) == {"planted": 1}


def test_names_stay_text(report, scratch):
    name = b"</text><script>&\"';\x1b[2J\r\xff\xef\xbf\xbf\xe2\x80\xae]]>"
    shown = "</text><script>&\"';\\x1b[2J\\x0d\\xff\uffff\\xe2\\x80\\xae]]>"
    recording = jitted(scratch, b"1000 10 " + name, 0x1000)
    recording.events = [name]
    recording.name(b"a\n" + name)
    recording.map(b"/" + name, start=BASE)
    recording.sample(BASE, 0x1001)
    options = ("--root", scratch, "--by", "thread,function")

    table = report(recording, *options)
    assert table.stdout.count(shown) == 3 and len(table.stdout.splitlines()) == 4 and shown in table.stderr
    assert not re.search("[\x1b\r\u202e]", table.stdout + table.stderr)
    assert sorted(stack.count(";") for stack in report.stacks(None, *options, warning=".")) == [1, 2]
    assert report.json(None, *options)["events"][0]["rows"][0]["function"] == name.decode(errors="backslashreplace")
    picture = ElementTree.fromstring(report(None, "--svg", *options).stdout)
    assert {node.tag.removeprefix(SVG) for node in picture.iter()} == {"svg", "style", "rect", "text", "g", "title"}
    assert shown.replace("\uffff", "\ufffd") + " (1 sample, 50.00%)" in [node.text for node in picture.iter(SVG + "title")]


def test_each_box_of_the_flame_graph_stands_on_its_caller(report, solving):
    groups = ElementTree.fromstring(report(solving, "--svg").stdout).iter(SVG + "g")
    boxes = [(group[0].text, *(float(group[1].get(key)) for key in ("x", "y", "width"))) for group in groups]
    _, left, bottom, width = boxes[0]
    tenth = width / 10
    assert [(title, round((x - left) / tenth), (bottom - y) / 16, round(w / tenth)) for title, x, y, w in boxes] == [
        ("all (10 samples, 100.00%)", 0, 0, 10),
        ("main (10 samples, 100.00%)", 0, 1, 10),
        ("solve (9 samples, 90.00%)", 0, 2, 9),
        ("solve (3 samples, 30.00%)", 0, 3, 3),
        ("step (6 samples, 60.00%)", 3, 3, 6),
    ]


def test_the_kernels_functions_are_named_from_a_list_of_any_boot(report, app, scratch):
    text, module = 0xFFFF_FFFF_8100_0000, 0xFFFF_FFFF_C000_0000
    recording = sampled(app, [])
    recording.map("[kernel.kallsyms]_text", start=text, offset=text, pid=r.KERNEL_PID)
    recording.map("/lib/nf-nat.ko.xz", start=module, pid=r.KERNEL_PID)
    recording.add(17, struct.pack("<QIHH", module - 64, 32, 1, 0) + r.padded("bpf_prog_filter"))
    recording.sample(module - 60, module + 4, text + 0x104, r.USER_CONTEXT, app["main"], misc=r.IN_KERNEL)
    moved = text + 0x200000
    listed = f"{moved:x} T _text\n{moved + 0x100:x} t sys_send\n{moved + 0x200:x} t next\n{module:x} t nat\t[nf_nat]\n"
    (scratch / "kallsyms").write_text(listed)
    assert report.stacks(recording, "--kallsyms", "kallsyms") == {"main;sys_send;nat;bpf_prog_filter": 1}

    unnamed = {"main;[kernel];[nf-nat.ko.xz];bpf_prog_filter": 1}
    assert report.stacks(recording, warning="cannot name the kernel's functions from /proc/kallsyms") == unnamed
    (scratch / "kallsyms").write_text(re.sub(r"(?m)^\w+", "0" * 16, listed))
    assert report.stacks(recording, "--kallsyms", "kallsyms", warning="shows no addresses") == unnamed


ARM64_FUNCTIONS = {
    "_start": ".cfi_undefined 30",
    "outer": ".cfi_negate_ra_state; .cfi_def_cfa 29, 32; .cfi_offset 29, -32; .cfi_offset 30, -24",
    "middle": ".cfi_def_cfa_offset 48; .cfi_offset 29, -48; .cfi_offset 30, -40",
    "leaf": "",
}


def test_arm64_is_unwound_on_any_machine(report, scratch):
    need_tool("aarch64-linux-gnu-gcc")
    form = ".type {0}, %function; {0}: .cfi_startproc; {1}; .skip 16; .cfi_endproc; .size {0}, 16\n"
    source = "".join(form.format(*function) for function in ARM64_FUNCTIONS.items())
    app = r.assemble(scratch / "app", source, compiler="aarch64-linux-gnu-gcc")
    sp, signature = 0x7000_0000, 0x2A << 48
    stack = words(sp + 64, app["outer"], *[0] * 6, 0, app["_start"] | signature, 0, 0)

    copied = Recording(fields=r.USUAL & ~r.CALLCHAIN | r.REGS | r.STACK, registers=2**33 - 1, architecture="aarch64")
    copied.map(app)
    registers = words(2, *[0] * 29, sp, app["middle"], sp, app["leaf"])
    for size in (len(stack), 32):
        copied.sample(app["leaf"], raw={r.REGS: registers, r.STACK: words(len(stack)) + stack + words(size)})
    assert report.stacks(copied) == {"_start;outer;middle;leaf": 1, "outer;middle;leaf": 1}

    # A leaf has no frame, so its caller is only in the link register. In any other function that register is stale.
    chained = Recording(fields=r.USUAL | r.REGS, registers=1 << 30, architecture="aarch64")
    chained.map(app)
    for function in ("leaf", "middle"):
        chained.sample(app[function], app["outer"], raw={r.REGS: words(2, app["middle"])})
    assert report.stacks(chained) == {"outer;middle;leaf": 1, "outer;middle": 1}


def test_code_without_rules_is_unwound_by_its_frame_pointer_which_cannot_loop(report, app):
    frame_pointer, stack_pointer, ip, sp = 1 << 6, 1 << 7, 1 << 8, 0x7000_0000
    fields = r.USUAL | r.READ | r.RAW | r.BRANCHES | r.REGS | r.STACK
    recording = Recording(fields=fields, registers=frame_pointer | stack_pointer | ip, read_format=0b11111)
    recording.map(app)
    skipped = {r.READ: words(2, *[7] * 8), r.RAW: struct.pack("<I12x", 12), r.BRANCHES: words(1, 7, 7, 7)}
    stack = words(32, sp + 16, app["solve"], sp, app["main"], 32)
    recording.sample(app["step"], raw={**skipped, r.REGS: words(2, sp, sp, app["step"]), r.STACK: stack})
    assert report.stacks(recording) == {"main;solve;step": 1}


def test_losses_are_shown_and_counted_once(report, app):
    recording = sampled(app, ["main"] * 10)
    recording.add(2, words(1, 7))
    assert report.json(recording)["lost"] == 7
    recording.add(2, words(1, 3))
    recording.add(13, words(10))
    done = report(recording)
    assert done.stdout.startswith("cpu-clock: 10 samples, 10 lost\n") and "10 samples (50.0%) were lost" in done.stderr
    assert report.json(recording)["lost"] == 10


def test_a_cut_or_unfinished_recording_gives_what_it_has(report, solving):
    whole, but_last = solving.as_file(), {"main;solve;solve": 3, "main;solve;step": 6}
    in_last = whole.index(solving.records[-1]) + 20
    assert report.stacks(whole[:in_last], warning="perf.data is cut short: it has") == but_last
    assert report.stacks(solving.as_pipe()[:-4], warning="cut short in the record at byte") == but_last
    assert report.stacks(whole[:-30], warning="after its records") == SOLVING
    for size in (0, 40, None):
        assert report.stacks(solving.as_file(False, size), warning="is unfinished") == SOLVING
    assert not report.json(None)["complete"] and report.json(whole)["complete"]


def test_reading_goes_on_after_damage(report, solving, app):
    solving.records[-5] = bytes(len(solving.records[-5]))
    solving.sample(app["main"], raw={r.CALLCHAIN: words(2**61)})
    solving.sample(app["main"])
    skipped = sum(map(len, solving.records[-7:-4] + solving.records[-2:-1]))
    assert report.stacks(solving, warning=f"damaged: {skipped} bytes were skipped") == {"main": 2, "main;solve;step": 6}


@pytest.mark.parametrize(
    "data, message",
    [
        (b"", "perf.data is empty"),
        (b"main;step 3\n", "is not a recording"),
        (b"2ELIFREP" + bytes(96), "the other byte order"),
        (gzip.compress(b"PERFILE2"), "gzip -dc"),
        (Recording().as_file()[:120], "damaged in its header"),
        (Recording().as_pipe() + r.record(81, words(0)), "perf record -z"),
    ],
    ids=["empty", "text", "big-endian", "gzip", "header", "zstd"],
)
def test_what_cannot_be_read_is_refused_by_name(report, data, message):
    done = report(data, status=1)
    assert message in done.stderr and done.stdout == ""


def test_mistakes(report):
    assert "make a recording with 'perfcount record'" in report(None, status=1).stderr
    assert "has no samples" in report(Recording(), status=5).stderr
    for arguments, message in {
        ("--by", "dso"): "not 'dso'",
        ("--sort", "comm"): "use --by",
        ("--json", "--svg"): "--svg",
        ("--root", "none"): "cannot use none",
    }.items():
        assert message in report(None, *arguments, status=2).stderr


def test_the_manual_has_every_option(report):
    options = re.findall(r"^ +(?:-., )?(--[a-z-]+)", report(None, "--help").stdout, re.M)
    manual = (SOURCE / "man/perfcount-report.1.scd").read_text()
    assert {option for option in options if f"*{option}*" not in manual} == {"--help", "--version"}


def test_progress_shows_on_a_terminal_only(report, solving):
    solving.records += [r.record(79, bytes(65000))] * 300
    assert report(solving).stderr == ""
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as seen, open(terminal, "rb"):
        options = {"cwd": report.folder, "env": {**os.environ, "TERM": "xterm"}, "timeout": TIMEOUT}
        subprocess.run(report.command, stdout=subprocess.DEVNULL, stderr=terminal, check=True, **options)
        text = ""
        while not text.endswith("\r\033[K"):
            text += seen.read(4096).decode()
    shares = [int(share) for share in re.findall(r"Reading 18.6 MiB: (\d+)%", text)]
    assert len(shares) > 10 and shares == sorted(shares) and shares[-1] > 90


def test_the_interrupt_that_stops_a_recorder_spares_the_reader_of_its_pipe(report, solving):
    def catches_interrupts():
        return int(re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{reader.pid}/status").read_text())[1], 16) & 2

    command = ["env", "--default-signal=INT", *report.command, "-i", "-", "--folded"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        wait_until(catches_interrupts, "the reader")
        reader.send_signal(signal.SIGINT)
        assert parse_folded(reader.communicate(solving.as_pipe(), TIMEOUT)[0].decode()) == SOLVING


def perf(folder, *arguments):
    need_root()
    need_tool("perf")
    command = ["perf", "--buildid-dir", folder / "cache", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, timeout=TIMEOUT, check=True).stdout


def perf_record(folder, events, *arguments, output="perf.data"):
    return perf(folder, "record", "--no-bpf-event", "-F", "999", "-e", events, "-o", output, *arguments)


def perf_script(folder, fields):
    listed = perf(folder, "script", "-i", "perf.data", "--hide-call-graph", "-F", fields)
    return [line.split() for line in listed.decode().splitlines()]


@pytest.mark.parametrize("program, frames", [("split", "fp"), ("split-dwarf", "dwarf")])
def test_perfs_recording_reads_as_it_does_in_perf(report, programs, scratch, program, frames):
    perf_record(scratch, "cpu-clock:u", "--call-graph", frames, programs / program, "0.6")
    theirs = Counter(symbol for _, symbol in perf_script(scratch, "ip,sym"))
    (event,) = report.json(None)["events"]
    rows = {row["function"]: row for row in event["rows"]}
    stacks = report.stacks(None)
    assert event["samples"] == theirs.total() and rows["main"]["total_percent"] > 97
    for function, share in (("major_part", 75), ("minor_part", 25)):
        assert rows[function]["self_samples"] == theirs[function] and abs(rows[function]["self_percent"] - share) < 3
        whole = sum(count for stack, count in stacks.items() if stack.endswith(f";main;work;{function}"))
        assert whole >= theirs[function] - (frames == "fp") * 2


def test_perfs_pipe_with_two_events_and_samples_in_the_kernel(report, programs, scratch):
    copy = ("dd", "if=/dev/zero", "of=/dev/null", "count=300000")
    data = perf_record(scratch, "cpu-clock,page-faults/period=1/", *copy, output="-")
    report.path.write_bytes(data)
    lines = perf_script(scratch, "event,ip,sym,dso")
    events = report.json(None, "-i", "-", piped=data)["events"]
    assert {event["name"] + ":": event["samples"] for event in events} == Counter(line[0] for line in lines)

    theirs = Counter(line[2] for line in lines if line[0] == "cpu-clock:" and "kernel" in line[-1])
    need(theirs and "[unknown]" not in theirs, "needs the kernel's addresses")
    ours = {row["function"]: row["self_samples"] for row in events[0]["rows"] if row["file"] == "[kernel]"}
    # A function with several names may go by another.
    assert sorted(ours.values()) == sorted(theirs.values()) and len(set(ours) & set(theirs)) > len(theirs) / 2


def test_unwinding_passes_a_signal_handler_a_realigned_stack_and_libc(report, programs, scratch):
    perf_record(scratch, "cpu-clock:u", "--call-graph", "dwarf,32768", programs / "detour")
    stacks = {stack: count for stack, count in report.stacks(None).items() if stack.endswith(";spin")}
    assert sum(stacks.values()) > 5
    for stack in stacks:
        assert re.fullmatch(r"_start;.*;main;realign;.*;compare;.*;handle;spin", stack)


@pytest.mark.parametrize("program, frames, output", [("split", "fp", "perf.data"), ("split-dwarf", "dwarf", "-")])
def test_an_ordinary_user_records_and_reads_75_to_25(report, start, programs, scratch, program, frames, output):
    daemon = start("[Daemon]\nSample=everyone\n")
    arguments = ("record", "-F", "999", "--call-graph", frames, "-o", output, programs / program, "0.6")
    recorded = daemon.client(*arguments, uid=USER, cwd=scratch, text=False)
    reply = report.json(None, "-i", output, uid=USER, piped=recorded.stdout)
    rows = {row["function"]: row for row in reply["events"][0]["rows"]}
    assert reply["complete"] and rows["main"]["total_percent"] > 97
    assert abs(rows["major_part"]["self_percent"] - 75) < 3 and abs(rows["minor_part"]["self_percent"] - 25) < 3


def test_the_report_has_the_losses_that_the_recorder_told_of(report, start, programs, scratch):
    daemon = start("[Daemon]\nSample=everyone\nMaxQueuedBytes=256K\n")
    command = ("sh", "-c", f"{programs}/split 0.5; touch ended")
    arguments = daemon.client_command("record", "-F", "5000", "--call-graph", "dwarf", "-o", "-", *command)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=scratch) as recorder:
        wait_until((scratch / "ended").exists, "the command")
        data, told = recorder.communicate(timeout=TIMEOUT)
    assert report.json(data)["lost"] == int(re.search(rb"(\d+) samples were lost", told)[1]) > 0
