"""The opener as a program of its own: what is in it, how the server finds it, and what the server keeps meanwhile."""

import os
import re
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BUILD, TIMEOUT, USER, Daemon, capture, encode, need_root, wait_until

OPENER = "perfcountd-open"
INSTALLED = f"lib/perfcount/{OPENER}"
CAP_DAC_READ_SEARCH, CAP_SYS_ADMIN, CAP_PERFMON = 1 << 2, 1 << 21, 1 << 38


def status_of(pid):
    return dict(re.findall(r"^(\w+):\s*(.*)$", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE))


def opener_of(daemon):
    return Path(f"/proc/{daemon.call('Status')['opener_pid']}")


def is_counting(daemon):
    return daemon.read("system")["events"]["cpu-clock"]["state"] == "counted"


def libraries_of(process):
    return set(re.findall(r"/(lib[^/]+?)\.so", (process / "maps").read_text()))


@pytest.fixture
def prefix(programs, scratch):
    """The two programs, laid out as meson installs them."""
    for name, place in (("perfcountd", "bin/perfcountd"), (OPENER, INSTALLED)):
        (scratch / "usr" / place).parent.mkdir(parents=True)
        shutil.copy(programs / name, scratch / "usr" / place)
    return scratch / "usr"


@pytest.fixture
def start_from(scratch):
    """start_from(folder, ...) runs the perfcountd in that folder."""
    need_root()
    daemons = []

    def start_daemon(folder, **options):
        daemons.append(Daemon(folder, scratch / "run", **options))
        return daemons[-1]

    yield start_daemon
    for daemon in daemons:
        daemon.stop()


def refusal_to_start(prefix):
    """What the server says, having checked that the other modes that need an opener fail too."""
    assert capture([prefix / "bin/perfcountd", "--info"]).returncode == 1
    done = capture([prefix / "bin/perfcountd", "--config", os.devnull, "--socket", prefix / "socket"])
    assert done.returncode == 1 and str(prefix / INSTALLED) in done.stderr, done.stderr
    assert not (prefix / "socket").exists()
    return done.stderr


def test_it_maps_no_library_but_libc(start):
    daemon = start("[Set s]\nEvents=cs\nAccess=root")
    daemon.call("List")
    opener = opener_of(daemon)
    libraries = libraries_of(opener)
    if libraries & {"libasan", "libtsan"}:
        libraries -= {"libasan", "libtsan", "libubsan", "libm", "libgcc_s", "libstdc++"}
    assert libraries == {"libc"}
    assert "libjson-c" in libraries_of(Path(f"/proc/{daemon.pid}"))
    assert not re.search(rb"getpw[nu]|getgr[ng]|dlopen", (opener / "exe").read_bytes())
    assert (opener / "comm").read_text() == OPENER + "\n"


def test_a_call_outside_its_list_kills_it_and_ends_the_daemon(start, programs):
    sanitizer = f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    daemon = start(env={**os.environ, "LD_PRELOAD": str(programs / "stray_call.so"), "ASAN_OPTIONS": sanitizer})
    assert is_counting(daemon)
    with daemon.connect() as client:
        client.send(encode("Explain", events="sched:sched_switch"))
        daemon.process.wait(TIMEOUT)
    daemon.stop(expected=1)
    assert f"seccomp killed the opener {programs / OPENER}" in daemon.log.read_text()


def test_it_is_found_in_the_build_tree_even_through_a_link(start_from, scratch):
    (scratch / "perfcountd").symlink_to(BUILD / "daemon/perfcountd")
    assert (opener_of(start_from(scratch)) / "exe").readlink() == BUILD / "daemon" / OPENER


def test_it_is_found_when_installed_and_goes_on_when_an_upgrade_replaces_it(start_from, prefix):
    daemon = start_from(prefix / "bin")
    assert (opener_of(daemon) / "exe").readlink() == prefix / INSTALLED
    (prefix / INSTALLED).unlink()
    shutil.copy("/bin/false", prefix / INSTALLED)
    daemon.config.write_text("[Set new]\nEvents=cs")
    daemon.call("Reload")
    assert daemon.read("new")["events"]["cs"]["state"] == "counted"


def test_a_missing_opener_stops_the_daemon(prefix):
    (prefix / INSTALLED).unlink()
    assert f"nor {prefix}/bin/{OPENER} exists" in refusal_to_start(prefix)


@pytest.mark.parametrize(
    ("content", "mode", "told"),
    [
        ("#!/bin/sh\n", 0o755, "does not answer as an opener"),
        ("#!/bin/sh\nexec sleep 100 3>&-\n", 0o755, "does not answer as an opener"),
        ("#!/bin/sh\nprintf hello >&3\n", 0o755, "it is of build 'hello'"),
        ("no program", 0o755, "Exec format error"),
        ("#!/bin/sh\n", 0o644, "Permission denied"),
        ("#!/bin/sh\n", 0o757, "can change it"),
    ],
)
def test_a_wrong_opener_stops_the_daemon(prefix, content, mode, told):
    (prefix / INSTALLED).write_text(content)
    (prefix / INSTALLED).chmod(mode)
    assert told in refusal_to_start(prefix)


def test_a_strangers_file_or_a_link_is_not_run(prefix, programs):
    need_root()
    os.chown(prefix / INSTALLED, USER, USER)
    assert "can change it" in refusal_to_start(prefix)
    (prefix / INSTALLED).unlink()
    (prefix / INSTALLED).symlink_to(programs / OPENER)
    assert "not a regular file" in refusal_to_start(prefix)


@pytest.mark.parametrize("differing", ["version", "digest"])
def test_an_opener_of_another_build_stops_the_daemon(prefix, differing):
    program = (prefix / INSTALLED).read_bytes()
    ours = re.search(rb"\d+\.\d+\.\d+-[0-9a-f]{16}", program)[0]
    theirs = b"x" + ours[1:] if differing == "version" else ours[:-1] + b"x"
    (prefix / INSTALLED).write_bytes(program.replace(ours, theirs))
    assert f"of build '{theirs.decode()}', and the server of build '{ours.decode()}'" in refusal_to_start(prefix)


def test_run_by_hand_it_says_what_it_is(programs):
    done = capture([programs / OPENER])
    assert done.returncode == 1 and "only perfcountd starts this program" in done.stderr


def test_ambient_capabilities_reach_it(start, scratch):
    wanted = "+perfmon,+sys_admin,+dac_read_search"
    become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", "--no-new-privs"]
    own = ["sh", "-c", f'chown {USER} {scratch}/d0 && exec "$@"', "sh"]
    daemon = start(prefix=[*own, *become, f"--inh-caps={wanted}", f"--ambient-caps={wanted}"])
    assert is_counting(daemon)
    held = int(status_of(opener_of(daemon).name)["CapEff"], 16)
    assert held in (CAP_PERFMON | CAP_DAC_READ_SEARCH, CAP_SYS_ADMIN | CAP_DAC_READ_SEARCH)


def test_the_capabilities_of_the_servers_file_reach_it_and_the_environment_does_not(start_from, prefix):
    if os.statvfs(prefix).f_flag & os.ST_NOSUID:
        pytest.skip("needs a temporary folder that honours file capabilities")
    wanted, revision_2_effective = CAP_PERFMON | CAP_SYS_ADMIN, 0x02000001
    attribute = struct.pack("<5I", revision_2_effective, wanted & 0xFFFFFFFF, 0, wanted >> 32, 0)
    os.setxattr(prefix / "bin/perfcountd", "security.capability", attribute)
    daemon = start_from(prefix / "bin", uid=USER)
    assert is_counting(daemon)
    assert (opener_of(daemon) / "environ").read_bytes() == b""


@pytest.mark.parametrize("mode", ["--socket", "--check", "--print-config"])
def test_privileges_are_gone_before_the_configuration_is_read(programs, scratch, mode):
    need_root()
    config = scratch / "pipe.conf"
    os.mkfifo(config, 0o600)
    arguments = [mode, scratch / "socket"] if mode == "--socket" else [mode]
    command = ["sh", "-c", f'echo $$ >{scratch}/pid && exec "$@"', "sh", programs / "perfcountd", "--config", config]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(capture, [*command, *arguments])
        with config.open("w") as pipe:
            pid = int((scratch / "pid").read_text())
            wait_until(lambda: int(status_of(pid)["CapPrm"], 16) == 0, "the drop")
            assert ("0" in status_of(pid)["Uid"].split()) == (mode != "--socket")
            pipe.write("[Set s]\nIntervall=1s\n")
    assert f"{config}:2: unknown key" in running.result().stderr


def test_a_configuration_that_only_root_can_read_still_starts_the_daemon(start, scratch):
    drop_ins = scratch / "d0/perfcountd.conf.d"
    drop_ins.mkdir(0o700, parents=True)
    (drop_ins / "secret.conf").write_text("[Set secret]\nEvents=cs")
    daemon = start()
    assert daemon.read("secret")["events"]["cs"]["state"] == "counted"
    assert "cannot be read by uid" in daemon.refusal("Reload").message


def test_metric_files_that_only_root_can_read_are_loaded_at_the_start(start, scratch):
    metrics = scratch / "d0/metrics.d"
    (metrics / "vendor/model").mkdir(parents=True)
    (metrics / "plain.json").write_text('[{"MetricName": "plain", "MetricExpr": "cs * 0 + 2"}]')
    (metrics / "mapfile.csv").write_text("Family-model,Version,Filename,EventType\n.*,v1,vendor/model,core\n")
    (metrics / "vendor/model/picked.json").write_text('[{"MetricName": "picked", "MetricExpr": "cs * 0 + 3"}]')
    metrics.chmod(0o700)
    values = start("[Set s]\nMetrics=plain\nMetrics=picked").read("s", last_ms=1000)["metrics"]
    assert (values["plain"]["value"], values["picked"]["value"]) == (2, 3)


def test_a_root_that_takes_a_capability_to_read_is_refused(programs, scratch):
    need_root()
    (scratch / "private").mkdir(0o700)
    assert capture([programs / "perfcountd", "--root", scratch / "private", "--info"]).returncode == 0
    os.chown(scratch / "private", USER, USER)
    done = capture([programs / "perfcountd", "--root", scratch / "private", "--info"])
    assert (done.returncode, done.stdout) == (1, "") and "cannot be read by uid 0" in done.stderr
