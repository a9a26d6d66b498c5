"""That probes harm nobody: the rules of perfcount-security(7), a test for each."""

import os
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest
from harness import OTHER_USER, USER, as_user, capture, encode, need, need_tool, wait_until
from probes import (
    MANY_PLACES,
    OPEN,
    children_of_opener,
    counts_in,
    finish,
    go_on,
    held_command,
    probe_request,
    probed_in,
    prober_of,
    probes_held,
    running,
    running_stat,
    section_of,
    stat,
    write_program,
)

CAP_SYS_ADMIN = 1 << 21
KEEP, MANY = "uprobe:file:keep", "usdt:file:probed:many"


@pytest.fixture
def daemon(start):
    return start(OPEN)


@pytest.fixture
def probed(programs):
    return probed_in(programs).with_name("probed-static")


@pytest.fixture
def file_fd(probed):
    with probed.open("rb") as file:
        yield file.fileno()


@pytest.fixture
def untouched(probed):
    """The semaphore and the first byte of keep(), as `state` prints them where there is no probe."""
    return capture([probed, "state", "0"]).stdout.split()[:2]


def field_of(pid, name):
    return re.search(rf"^{name}:\s*(\w+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def maps_libelf(pid):
    return "libelf" in Path(f"/proc/{pid}/maps").read_text()


def test_a_refusal_names_the_key_and_reads_no_file(start, probed):
    for key, uid in (("", 0), ("Probe=trusted", USER)):
        daemon = start(f"[Daemon]\nDefaultSets=no\n{key}\n")
        for event in (f"uprobe:{probed}:keep", "sdt_probed:plain"):
            done = stat(daemon, [event], probed, "state", 0, uid=uid, status=125)
            assert (key or "Probe=nobody") in done.stderr and not done.stdout
        assert not maps_libelf(daemon.pid)
    assert counts_in(stat(daemon, ["sdt_probed:plain"], probed, "rounds", 3, uid=0).stderr) == {"sdt_probed:plain": 3}


def test_with_nobody_admitted_no_prober_stays_and_a_reload_brings_none(start, probed):
    daemon = start("[Daemon]\nDefaultSets=no\n")
    wait_until(lambda: not children_of_opener(daemon), "the prober to end")
    daemon.config.write_text(OPEN)
    daemon.client("reload")
    assert "only a restart widens it" in stat(daemon, ["sdt_probed:plain"], probed, status=125).stderr


def test_a_reload_that_narrows_ends_the_probes(daemon, file_fd):
    with held_command() as (pidfd, _, _), daemon.connect(USER) as client:
        opened = client.call("Measure", **probe_request(pidfd, file_fd, KEEP))
        daemon.config.write_text(OPEN + "Probe=trusted\n")
        daemon.client("reload")
        assert client.refusal("ReadMeasurement", id=opened["id"]).error == "NotAllowed"
        wait_until(lambda: probes_held(daemon) == 0, "the probe to close")


def test_elf_is_parsed_where_there_is_no_capability(daemon, probed):
    prober, opener = prober_of(daemon), daemon.call("Status")["opener_pid"]
    assert not maps_libelf(daemon.pid)
    stat(daemon, ["sdt_probed:plain"], probed)
    assert maps_libelf(daemon.pid) and int(field_of(daemon.pid, "CapPrm"), 16) == 0
    assert not maps_libelf(prober) and not maps_libelf(opener)
    assert int(field_of(prober, "CapPrm"), 16) == CAP_SYS_ADMIN


def test_without_the_capability_the_refusal_names_it(start, probed):
    daemon = start(OPEN, prefix=["setpriv", "--bounding-set", "-sys_admin"])
    report = stat(daemon, ["sdt_probed:plain"], probed, status=125).stderr
    assert "CAP_SYS_ADMIN" in report and "AmbientCapabilities=" in report


def test_no_text_gives_a_place(daemon, file_fd):
    pmu = Path("/sys/bus/event_source/devices/uprobe/type").read_text().strip()
    texts = ("uprobe:file:0x1000", "uprobe:file:keep+1", f"{KEEP}/config2=1/", "uprobe/config2=4096/", f"{pmu}:0")
    with held_command(uid=0) as (pidfd, _, _), daemon.connect() as client:
        for text in texts:
            refusal = client.refusal("Measure", **probe_request(pidfd, file_fd, text))
            assert re.search("has no function|refused to all", refusal.message), text


def test_the_file_is_a_descriptor_that_can_be_read(daemon, probed):
    with held_command() as (pidfd, _, _), daemon.connect(USER) as client:
        refusal = client.refusal("Measure", fds=[pidfd], pidfds=1, on_exec=True, events=[f"uprobe:{probed}:keep"])
        assert "no descriptor of its file came" in refusal.message
        for flags in (os.O_PATH, os.O_WRONLY):
            fd = os.open(probed, flags)
            refusal = client.refusal("Measure", **probe_request(pidfd, fd, KEEP))
            os.close(fd)
            assert refusal.error == "NotAllowed" and "not open for reading" in refusal.message
        short = {**probe_request(pidfd, 0, KEEP), "fds": [pidfd]}
        assert client.refusal("Measure", **short).parameters["parameter"] == "probe_files"


def test_no_file_on_fuse_is_probed_even_through_an_overlay(daemon, probed, scratch):
    need_tool("bindfs")
    need(os.access("/dev/fuse", os.W_OK), "needs FUSE")
    for name in ("plain", "fuse", "empty", "overlay"):
        (scratch / name).mkdir()
    shutil.copy(probed, scratch / "plain/probed")
    measure = f"{' '.join(map(str, daemon.client_command()))} stat -x, -e sdt_probed:plain"
    as_ordinary = f"setpriv --reuid {USER} --regid {USER} --clear-groups"
    overlay = "mount -t overlay -o lowerdir=empty:{} overlay overlay"
    script = f"""
        bindfs plain fuse || exit
        {as_ordinary} {measure} fuse/probed
        {as_ordinary} unshare -Urm sh -c '{overlay.format("fuse")} && {measure} overlay/probed'
        umount fuse
        {overlay.format("plain")} && {as_ordinary} {measure} overlay/probed rounds 6
    """
    report = capture(["unshare", "--mount", "sh", "-c", script], cwd=scratch).stderr
    assert "it is on FUSE" in report and "an overlay that a user may have mounted" in report, report
    assert re.search(r"^6,,sdt_probed:plain", report, re.M), report


@pytest.mark.parametrize(
    "command, cause",
    [
        ({"no_new_privs": False}, "no_new_privs"),
        ({"name": b"other"}, "call itself"),
        ({"uid": OTHER_USER}, "another user"),
    ],
    ids=["privileges", "consent", "owner"],
)
def test_only_ones_own_command_that_awaits_them_gets_probes(daemon, file_fd, command, cause):
    with held_command(**command) as (pidfd, _, _), daemon.connect(USER) as client:
        refusal = client.refusal("Measure", **probe_request(pidfd, file_fd, KEEP))
    assert refusal.error == "NotAllowed" and cause in refusal.message


def test_a_running_program_gets_none_whatever_its_name(daemon, probed, file_fd, scratch):
    with held_command(shutil.copy(probed, scratch / "perfcount-probe"), "wait", 0) as (pidfd, release, output):
        release()
        assert output.readline() == "ready\n"
        assert "executed nothing" in daemon.refusal("Measure", USER, **probe_request(pidfd, file_fd, KEEP)).message


def test_no_probe_is_carried_into_a_setuid_program(daemon, probed, scratch):
    setuid = write_program(scratch / "setuid", probed.read_bytes(), 0o4755)
    need(capture([setuid, "state", "0"], **as_user(USER)).stdout.split()[2] == "0", "needs a mount that allows setuid")
    done = stat(daemon, ["sdt_probed:guarded"], setuid, "state", 0, "rounds", 4)
    assert done.stdout.split()[2] == str(USER) and counts_in(done.stderr) == {"sdt_probed:guarded": 4}


def test_other_users_are_neither_patched_nor_counted(daemon, probed, untouched):
    events = [f"uprobe:{probed}:keep", "sdt_probed:guarded"]
    with running([probed, "wait", 0, "state", 0, "threads", 400], OTHER_USER) as earlier:
        assert earlier.stdout.readline() == "ready\n"
        with running_stat(daemon, events, probed, "state", 0, "wait", 0, "threads", 8) as ours:
            semaphore, code, _ = ours.stdout.readline().split()
            assert semaphore != untouched[0] and code != untouched[1]
            assert finish(earlier)[0].split()[:2] == untouched
            later = capture([probed, "state", "0", "threads", "400"], **as_user(OTHER_USER))
            assert later.stdout.split()[:2] == untouched
            theirs = stat(daemon, events, probed, "threads", 400, uid=OTHER_USER)
            assert counts_in(theirs.stderr) == dict.fromkeys(events, 400)
            assert counts_in(finish(ours)[1]) == dict.fromkeys(events, 8)


def test_probes_are_charged_to_the_uid(start, file_fd):
    daemon = start(OPEN + "MaxProbes=3\n")
    with held_command() as (pidfd, _, _), daemon.connect(USER) as client, daemon.connect(USER) as second:
        assert client.refusal("Measure", **probe_request(pidfd, file_fd, MANY)).parameters["limit"] == "MaxProbes"
        twice = probe_request(pidfd, file_fd, "usdt:file:probed:twice")
        opened = client.call("Measure", **twice)
        assert probes_held(daemon) == 2
        assert second.refusal("Measure", **twice).parameters["limit"] == "MaxProbes"
        client.call("CloseMeasurement", id=opened["id"])
        second.call("Measure", **twice)


def test_what_is_read_of_a_file_is_charged_too(start, probed, scratch):
    daemon = start(OPEN + "MaxHeldBytes=4M\n")
    image = bytearray(probed.read_bytes())
    struct.pack_into("<Q", image, section_of(image, ".symtab")[0] + 32, 24 << 20)
    os.truncate(write_program(scratch / "wordy", image), 32 << 20)
    assert "MaxHeldBytes=" in stat(daemon, [f"uprobe:{scratch}/wordy:keep"], probed, status=125).stderr


def test_slow_closing_and_placing_stall_nobody(daemon, probed, file_fd):
    def both_users_measure():
        for uid, pidfd in ((OTHER_USER, theirs), (USER, ours)):
            with daemon.connect(uid) as other:
                opened = other.call("Measure", fds=[pidfd], pidfds=1, events=["page-faults"])
                other.call("ReadMeasurement", id=opened["id"])

    with held_command() as (ours, _, _), held_command(uid=OTHER_USER) as (theirs, _, _):
        with daemon.connect(USER) as client:
            client.call("Measure", **probe_request(ours, file_fd, MANY))
        both_users_measure()
        assert probes_held(daemon) == MANY_PLACES

        prober = prober_of(daemon)
        os.kill(prober, signal.SIGSTOP)
        with daemon.connect() as client:
            try:
                request = probe_request(ours, file_fd, KEEP)
                fds = request.pop("fds")
                client.send(encode("Measure", **request), fds)
                wait_until(lambda: probes_held(daemon, 0) == 1, "the request to wait for the prober")
                both_users_measure()
            finally:
                os.kill(prober, signal.SIGCONT)
            client.result()


def test_a_users_slow_probes_do_not_put_off_the_checks_on_their_recording(start, file_fd):
    daemon = start(OPEN + "Sample=everyone\n")
    prober = prober_of(daemon)
    with held_command() as (pidfd, _, _), daemon.connect(USER) as client:
        os.kill(prober, signal.SIGSTOP)
        try:
            request = probe_request(pidfd, file_fd, KEEP)
            fds = request.pop("fds")
            client.send(encode("Measure", **request), fds)
            wait_until(lambda: probes_held(daemon) == 1, "the request to wait for the prober")
            daemon.client("record", "-o", "/dev/null", "true", uid=USER)
        finally:
            os.kill(prober, signal.SIGCONT)
        client.result()


def test_no_probe_outlives_its_connection(daemon, probed, file_fd, untouched):
    with held_command(probed, "state", 0, "wait", 0, "state", 0) as (pidfd, release, output):
        with daemon.connect(USER) as client:
            client.call("Measure", **probe_request(pidfd, file_fd, KEEP, "usdt:file:probed:guarded"))
            release()
            assert not set(output.readline().split()[:2]) & set(untouched)
        wait_until(lambda: probes_held(daemon) == 0, "the probes to close")
        release()
        assert output.read().split()[1:3] == untouched


def test_no_probe_outlives_a_crash_under_a_service_manager(manage, probed, untouched):
    manager = manage(OPEN)
    prober = prober_of(manager)
    events = [f"uprobe:{probed}:keep", "sdt_probed:guarded"]
    client = [manager.programs / "perfcount", "--socket", manager.folder / "socket"]
    with running([*client, "stat", "-e", ",".join(events), probed, "state", 0, "wait", 0, "state", 0]) as process:
        assert not set(process.stdout.readline().split()[:2]) & set(untouched)
        assert process.stdout.readline() == "ready\n"
        manager.stop(signal.SIGKILL)
        go_on(process)
        assert process.stdout.readline().split()[:2] == untouched
    wait_until(lambda: not Path(f"/proc/{prober}/fd/3").exists(), "the prober to end")
