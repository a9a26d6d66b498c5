"""The daemon on the real kernel: its processes, its life, and true counts for a user without privileges."""

import json
import os
import re
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import OTHER_USER, TIMEOUT, USER, as_user, capture, encode, need_root, need_tool, wait_until

CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 1 << 21, 1 << 38, 1 << 39


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def has_ended(pid):
    try:
        return status_of(pid)["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def kernel_switches():
    return int(re.search(r"^ctxt (\d+)", Path("/proc/stat").read_text(), re.M)[1])


def run_daemon(programs, *arguments, **options):
    return capture([programs / "perfcountd", *map(str, arguments)], **options)


def test_an_unused_uid_sees_the_faults_of_a_pinned_workload_on_its_cpu(daemon, programs):
    cpu, pages = max(os.sched_getaffinity(0)), 20000
    before = daemon.read("system", USER, by="cpu")
    subprocess.run(["taskset", "-c", str(cpu), programs / "workload", "pages", str(pages)], check=True)
    after = daemon.read("system", USER, by="cpu")

    index = after["parts"].index(str(cpu))
    faults = [reading["events"]["page-faults"]["parts"]["value"][index] for reading in (before, after)]
    assert faults[1] - faults[0] >= pages
    for event in after["events"].values():
        assert event["state"] == "counted"
        assert sum(event["parts"]["value"]) == event["value"]


def test_cpu_clock_follows_the_clock_and_switches_follow_proc_stat(daemon):
    outer_start = kernel_switches()
    before = daemon.read("system", USER, by="cpu")
    inner_start = kernel_switches()
    for _ in range(1000):
        time.sleep(0.001)
    inner_end = kernel_switches()
    after = daemon.read("system", USER, by="cpu")
    outer_end = kernel_switches()

    def rise(name):
        return after["events"][name]["value"] - before["events"][name]["value"]

    assert rise("cpu-clock") == pytest.approx((after["time_ns"] - before["time_ns"]) * len(after["parts"]), rel=0.05)
    assert (inner_end - inner_start) * 0.98 <= rise("context-switches") <= (outer_end - outer_start) * 1.02


def test_cycles_count_or_are_unsupported_but_are_never_zero(start):
    daemon = start("[Set mixed]\nEvents={cycles,cpu-clock}\nAccess=everyone")
    events = daemon.read("mixed", USER)["events"]
    assert events["cpu-clock"]["value"] > 0
    if daemon.call("Host")["features"]["hardware_pmu"]:
        assert events["cycles"]["value"] > 0
    else:
        assert (events["cycles"]["state"], events["cycles"]["value"]) == ("unsupported", None)
        assert "PMU" in events["cycles"]["reason"]


def test_the_server_has_no_privilege_and_the_opener_has_the_least_and_no_client(daemon):
    with daemon.connect(USER) as client:
        opener_pid = client.call("Status")["opener_pid"]
        for thread in os.listdir(f"/proc/{daemon.pid}/task"):
            server = status_of(f"{daemon.pid}/task/{thread}")
            assert [int(server[key], 16) for key in ("CapPrm", "CapEff", "CapInh", "CapAmb", "CapBnd")] == [0] * 5
            assert "0" not in (server["Uid"] + " " + server["Gid"]).split() and server["Groups"] == ""
            assert (server["NoNewPrivs"], server["Seccomp"]) == ("1", "2")
        assert Path(f"/proc/{daemon.pid}/status").stat().st_uid == 0, "a dumpable process owns its files"

        assert int(status_of(opener_pid)["CapPrm"], 16) in (CAP_PERFMON, CAP_PERFMON | CAP_BPF, CAP_SYS_ADMIN)
        held = [os.readlink(path) for path in Path(f"/proc/{opener_pid}/fd").iterdir() if int(path.name) > 2]
        assert sum(name.startswith("socket:") for name in held) == 1


def test_the_probe_agrees_with_the_machine(daemon, programs):
    features = daemon.call("Host", USER)["features"]
    assert features["paranoid"] == int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    assert features["cpu_wide"] and features["kernel_mode"] and features["attr_size"] >= 120
    # Each of these is older than Linux 5.10.
    for name in "sample_identifier comm_exec context_switch text_poke aux_sample mmap2 write_backward ksymbol cgroup".split():
        assert features[name], name
    assert json.loads(run_daemon(programs, "--info").stdout)["features"] == features


def test_access_goes_by_the_peers_users_and_groups(start):
    daemon = start(f"[Daemon]\nTrustedGroup=4001\n[Set closed]\nEvents=cs\n[Set team]\nEvents=cs\nAccess=@4002 {OTHER_USER}")

    def visible(uid, groups=()):
        with daemon.connect(uid, groups) as client:
            return {"closed", "team"} & set(client.call("Read")["sets"])

    assert visible(USER) == set()
    assert visible(USER, [*range(5000, 5300), 4002]) == visible(OTHER_USER) == {"team"}
    assert visible(USER, [4001]) == visible(0) == {"closed", "team"}
    assert "Access=" in daemon.client("read", "closed", uid=USER, status=4).stderr


def test_a_low_soft_limit_is_raised(start):
    daemon = start(prefix=["sh", "-c", 'ulimit -Sn 16 && exec "$@"', "-"])
    assert daemon.read("system", USER)["events"]["cpu-clock"]["state"] == "counted"
    assert daemon.call("Status")["descriptors"]["limit"] > 1000


def test_under_a_low_hard_limit_only_the_set_that_does_not_fit_fails(start):
    limit = 64 + 12 * os.cpu_count()
    config = "[Set big]\nEvents=" + ",".join(["cs"] * limit)
    daemon = start(config, prefix=["prlimit", f"--nofile={limit}:{limit}", "setpriv", "--bounding-set=-sys_resource"])
    assert daemon.read("system")["events"]["cpu-clock"]["state"] == "counted"
    event = daemon.read("big")["events"]["cs"]
    assert event["state"] == "failed" and re.search(r"needs \d+ descriptors.*LimitNOFILE=", event["reason"])


def test_started_without_privilege_it_serves_what_it_can_and_explains_the_rest(start, programs):
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    daemon = start(uid=USER)
    assert daemon.call("Status", USER)["caller"]["trusted"]
    event = daemon.read("system", USER)["events"]["cpu-clock"]
    if paranoid > 0:
        assert event["state"] == "failed" and "perf_event_paranoid" in event["reason"]
    if paranoid <= 2:
        report = daemon.client("stat", "-x,", "-e", "page-faults", programs / "workload", "pages", 500, uid=USER).stderr
        assert int(report.split(",")[0]) >= 500
        assert report.split(",")[2] == ("page-faults:u" if paranoid == 2 else "page-faults")
        assert any(event["name"] == "page-faults" for event in daemon.call("List", USER, pattern="software")["events"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("victim", ["pid", "opener_pid"])
def test_a_signal_to_either_process_ends_both_cleanly(daemon, number, victim):
    status = daemon.call("Status")
    os.kill(status[victim], number)
    assert daemon.process.wait(TIMEOUT) == 0
    assert has_ended(status["opener_pid"]) and not daemon.socket.exists()


@pytest.mark.parametrize(("victim", "expected"), [("pid", -signal.SIGKILL), ("opener_pid", 1)])
def test_the_death_of_either_process_ends_both_and_the_stale_socket_is_replaced(daemon, victim, expected):
    status = daemon.call("Status")
    os.kill(status[victim], signal.SIGKILL)
    daemon.process.wait(TIMEOUT)
    daemon.stop(expected)
    wait_until(lambda: has_ended(status["opener_pid"]), "the opener's end")
    daemon.client("status", status=3)

    assert daemon.socket.exists()
    successor = type(daemon)(daemon.programs, daemon.folder)
    assert successor.read("system")["events"]["cpu-clock"]["value"] > 0
    successor.stop()


@pytest.mark.threaded
def test_a_stopped_opener_holds_up_no_reader(daemon):
    opener_pid = daemon.call("Status")["opener_pid"]
    os.kill(opener_pid, signal.SIGSTOP)
    try:
        with daemon.connect(USER) as measuring:
            measuring.send(b'{"method":"io.perfcount.Measure"}\0')
            assert daemon.read("system", USER)["events"]["cpu-clock"]["state"] == "counted"
    finally:
        os.kill(opener_pid, signal.SIGCONT)


def test_a_second_daemon_on_a_live_socket_is_refused(daemon, programs):
    second = run_daemon(programs, "--socket", daemon.socket)
    assert second.returncode == 1 and "already listening" in second.stderr
    assert daemon.call("Status")["pid"] == daemon.pid


def test_a_file_in_the_sockets_place_is_left_alone(programs, scratch):
    (scratch / "precious").write_text("data")
    assert "not a socket" in run_daemon(programs, "--socket", scratch / "precious").stderr
    assert (scratch / "precious").read_text() == "data"
    assert "cannot be a socket's path" in run_daemon(programs, "--socket", "/" + "x" * 200).stderr


@pytest.mark.threaded
def test_sighup_reloads(daemon):
    epoch = daemon.read("system")["epoch"]
    daemon.config.write_text("[Set added]\nEvents=cs\n")
    os.kill(daemon.pid, signal.SIGHUP)
    wait_until(lambda: "added" in daemon.call("Status")["sets"], "the new set")
    assert daemon.read("system")["epoch"] == epoch


@pytest.mark.threaded
def test_a_reload_is_answered_only_once_its_new_sets_count(daemon):
    opener_pid = daemon.call("Status")["opener_pid"]
    daemon.config.write_text("[Set new]\nEvents=faults")
    with daemon.connect() as client:
        os.kill(opener_pid, signal.SIGSTOP)
        try:
            client.send(encode("Reload"))
            wait_until(lambda: "new" in daemon.call("Status")["sets"], "the reload")
            assert not select.select([client.socket], [], [], 0.1)[0]
        finally:
            os.kill(opener_pid, signal.SIGCONT)
        assert client.result()["opened"] == ["new"]
        assert client.call("Status")["sets"]["new"]["health"] == "ok"


def test_a_bad_configuration_stops_the_start_and_fails_the_check(programs, scratch):
    config = scratch / "bad.conf"
    config.write_text("[Set s]\nEvents=cs\nIntervall=1s\n")
    for arguments in (["--check"], ["--print-config"], ["--socket", scratch / "socket"]):
        done = run_daemon(programs, "--config", config, *arguments)
        assert done.returncode == 1 and f"{config}:3: unknown key 'Intervall'; did you mean 'Interval'?" in done.stderr
    assert not (scratch / "socket").exists()


def test_check_warns_of_what_the_machine_lacks_and_strict_fails_on_it(programs, scratch):
    need_root()
    config = scratch / "fleet.conf"
    config.write_text("[Set s]\nEvents=cs,no_such_pmu/event=1/\nEvents=software/config=999/\n")
    lenient, strict = (run_daemon(programs, "--check", "--config", config, *more) for more in ([], ["--strict"]))
    assert (lenient.returncode, strict.returncode) == (0, 1)
    assert f"{config}:2: no_such_pmu/event=1/ is unsupported" in lenient.stderr
    assert f"{config}:3: software/config=999/ is unsupported" in lenient.stderr

    config.write_text(run_daemon(programs, "--print-config", "--config", "/dev/null").stdout)
    assert "[Set system]" in config.read_text() and run_daemon(programs, "--check", "--config", config).returncode == 0


def test_a_warning_about_access_names_the_line_of_the_word(programs, scratch):
    config, drop_in = scratch / "main.conf", scratch / "main.conf.d/more.conf"
    config.write_text("[Set s]\nEvents=cs\nAccess=gone\nAccess=\nAccess=everyone\n")
    drop_in.parent.mkdir()
    drop_in.write_text("[Set s]\n\nAccess=@no-such-group\n")
    warnings = run_daemon(programs, "--check", "--config", config).stderr
    assert f"{drop_in}:3: Access= of set 's' names '@no-such-group'" in warnings
    assert f"{drop_in}:3: set 's' is open to everyone" in warnings and "gone" not in warnings


def test_explain_prints_the_attr_or_a_refusal_and_reads_the_tracepoints_of_the_root(programs, scratch):
    (scratch / "sys/kernel/tracing/events/made/for_tests").mkdir(parents=True)
    (scratch / "sys/kernel/tracing/events/made/for_tests/id").write_text("77\n")
    events = json.loads(run_daemon(programs, "--root", scratch, "--explain", "faults:u,made:for_tests").stdout)["events"]
    assert [(event["attr"]["type"], event["attr"]["config"]) for event in events] == [(1, "0x2"), (2, "0x4d")]
    assert events[0]["attr"]["flags"] == ["exclude_kernel", "exclude_hv"]

    for arguments, told in (["--explain", "made:for_tests"], "made:for_tests"), (["--root", scratch / "none", "--info"], "not a folder"):
        done = run_daemon(programs, *arguments)
        assert (done.returncode, done.stdout) == (1, "") and told in done.stderr


@pytest.mark.parametrize("arguments", [["--nonsense"], ["stray"], ["--strict"], ["--check", "--info"]])
def test_wrong_usage_exits_with_2(programs, arguments):
    assert run_daemon(programs, *arguments).returncode == 2


def test_help_and_version(programs):
    assert "Examples" in run_daemon(programs, "--help").stdout
    assert re.fullmatch(r"perfcountd \d+\.\d+\.\d+\n", run_daemon(programs, "--version").stdout)


def test_socat_gets_a_line(daemon):
    need_tool("socat")
    request = '{"method":"io.perfcount.Read","parameters":{"sets":["system"],"by":"cpu"}}\n'
    command = ["socat", "-t", str(TIMEOUT), "-", f"UNIX-CONNECT:{daemon.socket}"]
    output = subprocess.run(command, input=request, capture_output=True, text=True, check=True, **as_user(USER)).stdout
    assert output.endswith("}\n") and "\0" not in output
    assert json.loads(output)["parameters"]["host"] == socket.gethostname()
