"""Mistakes in the configuration and the metric files: at a reload, at a restart, and in --check."""

import json
import os
import signal
import time

import pytest
from harness import USER, Refusal, as_user, capture, need_root, outside_data, wait_until
from manager import Manager

CONFIG = "[Daemon]\nDefaultSets=no\n[Set s]\nMetrics=mine\nAccess=everyone\nInterval=20ms\nPublicInterval=0\n"
FAULTS = {"MetricName": "touched", "MetricExpr": "page\\-faults", "MetricGroup": "mine"}
SWITCHES = {"MetricName": "switches", "MetricExpr": "cs", "MetricGroup": "mine"}
ELSEWHERE = {"MetricName": "elsewhere", "MetricExpr": "no_such_pmu@event\\=1@", "MetricGroup": "mine"}
METRICS = json.dumps([FAULTS, SWITCHES, ELSEWHERE])
FILE = "metrics.d/mine.json"
HOUR_MS = 3_600_000

# What happens to the file, and what the refusal says.
MISHAPS = {
    "cut short": (METRICS[:-1], "mine.json:1:"),
    "emptied": ("", "mine.json:1:"),
    "removed": (None, "would lose the metric"),
    "metric removed": (json.dumps([FAULTS]), "would lose the metric 'switches'"),
    "metric out of its group": (json.dumps([FAULTS, {**SWITCHES, "MetricGroup": "mien"}]), "'switches'"),
    "bad expression": (json.dumps([FAULTS, {**SWITCHES, "MetricExpr": "(cs"}]), "is wrong"),
    "misspelled event": (json.dumps([FAULTS, {**SWITCHES, "MetricExpr": "csss"}]), "needs csss"),
}
each_mishap = pytest.mark.parametrize(("text", "told"), MISHAPS.values(), ids=MISHAPS)


def replace(path, text):
    if text is None:
        path.unlink()
    else:
        path.write_text(text)


def assert_goes_on(server, before):
    after = server.read("s", last_ms=HOUR_MS)
    assert after["epoch"] == before["epoch"]
    assert after["events"]["page-faults"]["value"] >= before["events"]["page-faults"]["value"]
    assert after["time_ns"] - after["window_ns"] <= before["time_ns"], "the history was lost"


def refusal_of(manager, method="Status", caller=0):
    with manager.connect(caller) as connection:
        refusal = connection.refusal(method)
    assert refusal.error == "BadConfiguration"
    return refusal.message


def is_serving(manager):
    try:
        return manager.call("Status")
    except Refusal:
        return None


def check(programs, config, *more, **options):
    return capture([programs / "perfcountd", "--check", "--config", config, *more], **options)


@pytest.fixture
def manager(programs, scratch):
    need_root()
    (scratch / "metrics.d").mkdir()
    (scratch / FILE).write_text(METRICS)
    running = Manager(programs, scratch, CONFIG)
    running.start()
    yield running
    running.close()


@each_mishap
def test_a_reload_that_would_cost_a_set_a_metric_changes_nothing(start, text, told):
    daemon = start(CONFIG, files={FILE: METRICS})
    before = daemon.read("s")
    replace(daemon.folder / FILE, text)
    daemon.config.write_text(CONFIG + "[Set added]\nEvents=cs\n")
    assert told in daemon.client("reload", status=1).stderr
    assert "added" not in daemon.call("Status")["sets"]
    assert daemon.read("s", last_ms=HOUR_MS)["metrics"]["switches"]["value"] is not None

    (daemon.folder / FILE).write_text(METRICS)
    assert daemon.call("Reload")["kept"] == ["s"]
    assert_goes_on(daemon, before)


def test_a_reload_is_refused_where_a_built_in_would_take_the_place_of_a_files_metric(start):
    daemon = start(CONFIG.replace("mine", "ipc"), files={FILE: json.dumps([{**FAULTS, "MetricName": "ipc"}])})
    (daemon.folder / FILE).write_text("[]")
    assert "has taken its place" in daemon.refusal("Reload").message


def test_a_newly_broken_file_is_refused_even_if_no_set_uses_it(start):
    daemon = start(files={"metrics.d/old.json": "[{"})
    assert any("old.json:1:" in warning for warning in daemon.call("Reload")["warnings"])
    for name, text in (("new.json", "[{"), ("mapfile.csv", "(,v1,folder\n")):
        (daemon.folder / "metrics.d" / name).write_text(text)
        message = daemon.refusal("Reload").message
        assert f"{name}:1:" in message and "old.json" not in message


def test_changes_that_are_meant_and_metrics_of_other_machines_reload(start):
    daemon = start(CONFIG + "Metrics=another_vendors\n", files={FILE: METRICS})
    (daemon.folder / FILE).write_text(json.dumps([FAULTS, SWITCHES, {"MetricName": "unused", "MetricExpr": "("}]))
    assert daemon.call("Reload")["kept"] == ["s"]
    (daemon.folder / FILE).write_text(json.dumps([FAULTS, {**SWITCHES, "MetricExpr": "migrations"}]))
    assert daemon.call("Reload")["opened"] == ["s"]
    (daemon.folder / FILE).write_text(json.dumps([FAULTS]))
    daemon.config.write_text(CONFIG.replace("mine", "touched"))
    assert daemon.call("Reload")["opened"] == ["s"]


def test_vendors_files_start_and_reload(start):
    files = {f"metrics.d/{path.name}": path.read_text() for path in outside_data("metrics").glob("*.json")}
    daemon = start("[Set s]\nEvents=cs\nMetrics=TopdownL1 Summary\n", files=files)
    assert "s" in daemon.call("Reload")["kept"]


@each_mishap
def test_a_restart_that_would_cost_a_set_its_totals_waits_for_the_file(manager, text, told):
    before = manager.read("s")
    replace(manager.folder / FILE, text)
    for number in (signal.SIGTERM, signal.SIGKILL):
        manager.restart(number)
        assert told in refusal_of(manager)
    (manager.folder / FILE).write_text(METRICS)
    manager.restart(signal.SIGTERM)
    assert_goes_on(manager, before)


def test_a_restart_guards_the_metrics_of_the_last_reload(manager):
    manager.call("Status")
    manager.config.write_text(CONFIG.replace("mine", "switches"))
    manager.call("Reload")
    epoch = manager.read("s")["epoch"]
    (manager.folder / FILE).write_text(json.dumps([SWITCHES]))
    manager.restart(signal.SIGKILL)
    assert manager.read("s")["epoch"] == epoch
    (manager.folder / FILE).write_text("[]")
    manager.restart(signal.SIGKILL)
    assert "would lose the metric 'switches'" in refusal_of(manager)


def test_a_restart_goes_on_past_what_costs_no_totals(manager):
    before = manager.read("s")
    (manager.folder / "metrics.d/other.json").write_text("[{")
    (manager.folder / FILE).write_text(json.dumps([FAULTS, {**SWITCHES, "MetricName": "renamed"}]))
    manager.restart(signal.SIGTERM)
    assert_goes_on(manager, before)


@pytest.mark.threaded
@pytest.mark.parametrize("cure", ["wait", "reload", "restart"])
def test_clients_learn_of_a_bad_start_at_once_and_the_totals_outlast_it(manager, cure):
    before = manager.read("s")
    manager.stop(signal.SIGTERM)
    stored = set(manager.store)
    drop_in = manager.folder / "perfcountd.conf.d/bad.conf"
    drop_in.parent.mkdir()
    drop_in.write_text("[Set s]\nIntervall=1s\n")
    manager.start()

    began = time.monotonic()
    command = [manager.programs / "perfcount", "--socket", manager.folder / "socket", "read", "s"]
    root, user = capture(command), capture(command, cwd="/", **as_user(USER))
    assert time.monotonic() - began < 5
    assert root.returncode == 1 and f"{drop_in}:2: unknown key 'Intervall'" in root.stderr
    assert user.returncode == 1 and "configuration" in user.stderr and "bad.conf" not in user.stderr
    assert "bad.conf:2" in refusal_of(manager, "Reload") and "bad.conf" not in refusal_of(manager, "Reload", USER)
    manager.process.send_signal(signal.SIGHUP)
    assert manager.call("org.varlink.service.GetInfo")["product"] == "perfcountd"
    manager.catch_up()
    assert set(manager.store) == stored and manager.log().count("Intervall") == 1
    assert any("Not serving" in heard.get("STATUS", "") for heard in manager.heard)

    drop_in.unlink()
    if cure == "reload":
        assert manager.call("Reload")["kept"] == ["s"]
    elif cure == "restart":
        manager.restart(signal.SIGTERM)
    else:
        wait_until(lambda: is_serving(manager), "the mended configuration to be read")
    assert_goes_on(manager, before)


def test_a_standby_does_not_start_without_a_file_that_it_cannot_read(manager):
    before = manager.read("s")
    manager.config.write_text(CONFIG + "nonsense\n")
    manager.restart(signal.SIGTERM)
    assert "perfcountd.conf:8" in refusal_of(manager)
    (manager.folder / FILE).chmod(0o600)
    manager.config.write_text(CONFIG)
    assert "mine.json: cannot be read" in refusal_of(manager, "Reload")
    manager.restart(signal.SIGTERM)
    assert_goes_on(manager, before)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("perfcountd.conf", 0o600),
        ("perfcountd.conf.d/more.conf", 0o600),
        ("perfcountd.conf.d", 0o700),
        ("perfcountd.conf.d", 0o744),
        (FILE, 0o600),
        ("metrics.d", 0o700),
        ("metrics.d/mapfile.csv", 0o600),
    ],
)
def test_check_says_what_a_reload_could_not_read(start, programs, name, mode):
    unread = ["perfcountd.conf.d/more.conf.old", "metrics.d/notes"]
    files = {FILE: METRICS, "metrics.d/mapfile.csv": "", "perfcountd.conf.d/more.conf": "", **dict.fromkeys(unread, "")}
    daemon = start(CONFIG, files=files)
    for other in unread:
        (daemon.folder / other).chmod(0o600)
    assert check(programs, daemon.config).returncode == 0 and daemon.call("Reload")["kept"] == ["s"]

    (daemon.folder / name).chmod(mode)
    done = check(programs, daemon.config)
    (line,) = (line for line in done.stderr.splitlines() if "cannot read it, so a reload would fail" in line)
    assert done.returncode == 1 and str(daemon.folder / name) in line
    assert "Permission denied" in daemon.refusal("Reload").message


def test_check_only_warns_of_a_draft_in_a_private_folder(programs, scratch):
    need_root()
    (scratch / "private").mkdir(0o700)
    (scratch / "private/draft").write_text("")
    done = check(programs, scratch / "private/draft")
    assert done.returncode == 0 and "cannot read it in this folder" in done.stderr
    assert check(programs, "/dev/stdin", "--strict", input="[Set s]\nEvents=cs\n").returncode == 0


def test_check_by_a_user_goes_by_that_user(programs, scratch):
    need_root()
    config = scratch / "own.conf"
    config.touch(0o600)
    os.chown(config, USER, USER)
    assert check(programs, config, cwd="/", **as_user(USER)).returncode == 0


def test_check_fails_for_a_file_that_a_reload_refuses(programs, scratch):
    (scratch / "metrics.d").mkdir()
    (scratch / FILE).write_text(METRICS[:-1])
    (scratch / "perfcountd.conf").write_text("")
    done = check(programs, scratch / "perfcountd.conf")
    assert done.returncode == 1 and done.stderr.count("mine.json:1:") == 1


@pytest.mark.parametrize(
    ("lines", "told"),
    [
        ("Metrics=elsewhere", "metric 'elsewhere' has no value here: needs no_such_pmu/event=1/"),
        ("Metrics=mine\nEvents=cs", "metric 'elsewhere' has no value here"),
        ("Metrics=unopened", "software/config=999/ is unsupported here"),
        ("Metrics=touched", None),
    ],
)
def test_strict_fails_for_a_metric_that_lacks_its_events(programs, scratch, lines, told):
    need_root()
    (scratch / "metrics.d").mkdir()
    unopened = {"MetricName": "unopened", "MetricExpr": "software@config\\=999@"}
    (scratch / FILE).write_text(json.dumps([FAULTS, ELSEWHERE, unopened]))
    config = scratch / "perfcountd.conf"
    config.write_text(f"[Set s]\n{lines}\n")
    strict = check(programs, config, "--strict")
    assert (check(programs, config).returncode, strict.returncode) == (0, 1 if told else 0)
    assert f"{config}:2: {told}" in strict.stderr if told else strict.stderr == ""
