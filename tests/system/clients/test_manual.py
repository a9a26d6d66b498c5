"""The examples in the manual, the README and each --help are ones that the programs accept."""

import os
import pty
import re
import shlex
import subprocess

import pytest
from harness import SOURCE, TIMEOUT, USER, as_user, capture, need_tool

PAGES = [path.read_text() for path in sorted(SOURCE.glob("man/*.scd"))]
# scdoc halves backslashes, even in a literal block.
BLOCKS = [text.replace("\\\\", "\\") for page in PAGES for text in re.findall(r"^```\n(.*?)^```$", page, re.M | re.S)]
SOCKET = "/run/perfcount/io.perfcount"


def blocks(pattern):
    found = [text for text in BLOCKS if re.search(pattern, text, re.M)]
    assert found, f"the manual has no example like {pattern}"
    return found


def check(programs, folder, config):
    """The warnings of perfcountd --check, which must pass."""
    (folder / "perfcountd.conf").write_text(config)
    done = capture([programs / "perfcountd", "--check", "--config", folder / "perfcountd.conf"])
    assert done.returncode == 0, config + done.stderr
    return done.stderr


def client_calls(text):
    """The arguments of each call of perfcount in TEXT, up to a pipe, a redirection or a comment, with a real pid."""
    calls = re.findall(r"(?:^\s*(?:sudo |\$ )?|\$\()perfcount((?: +(?:'[^']*'|[^\s'|>)#;]+))+)", text, re.M)
    return [shlex.split(re.sub(r" -p \d+", f" -p {os.getpid()}", call)) for call in calls]


def written_calls():
    sections = [section for page in PAGES for section in re.findall(r"^# EXAMPLES$(.*?)^# ", page, re.M | re.S)]
    readme = re.findall(r"^    \S.*", (SOURCE / "README.md").read_text(), re.M)
    return client_calls("\n".join(BLOCKS + sections + readme))


def calls_in_help(programs):
    overview = capture([programs / "perfcount", "--help"]).stdout
    commands = re.findall(r"^  (\w+)  ", overview, re.M)
    texts = [capture([programs / "perfcount", name, "--help"]).stdout for name in commands]
    return client_calls("\n".join(text.partition("Examples:")[2] for text in [overview, *texts]))


def test_each_command_line_gets_as_far_as_the_daemon(programs, scratch):
    written, in_help = written_calls(), calls_in_help(programs)
    assert len(written) >= 10 and len(in_help) >= 20
    for name in ("control", "ack"):
        os.mkfifo(scratch / name)
    # With no daemon to reach, stat and lease do not run their commands. top wants a terminal before it connects.
    environment = {**os.environ, "PERFCOUNT_SOCKET": str(scratch / "none"), "TERM": "xterm"}
    screen, terminal = pty.openpty()
    with open(screen, "rb"), open(terminal, "rb"):
        for call in sorted(set(map(tuple, written + in_help))):
            if call[0] == "top" and not (programs / "perfcount-top").exists():
                continue
            if call[0] == "report" and not (programs / "perfcount-report").exists():
                continue
            stdout = terminal if call[0] == "top" else subprocess.PIPE
            options = {"stdin": terminal, "stdout": stdout, "stderr": subprocess.PIPE, "text": True, "timeout": TIMEOUT}
            done = subprocess.run([programs / "perfcount", *call], cwd=scratch, env=environment, check=False, **options)
            if call[:2] == ("list", "sdt"):
                assert done.returncode == 0, done.stderr
                continue
            expected = {"report": "cannot open ", "compare": "cannot read '"}.get(call[0], "cannot reach the daemon")
            assert expected in f"{done.stdout}{done.stderr}", call


def test_each_configuration_is_valid(programs, scratch):
    for config in blocks(r"^\[(Daemon|Set .*)\]$"):
        check(programs, scratch, config)


def test_the_metric_files_load_without_a_warning(programs, scratch):
    (scratch / "metrics.d").mkdir()
    (metrics,), (mapfile,) = blocks('"MetricName"'), blocks("^Family-model,")
    (scratch / "metrics.d/example.json").write_text(metrics)
    (scratch / "metrics.d/mapfile.csv").write_text(mapfile)
    for row in mapfile.splitlines()[1:]:
        (scratch / "metrics.d" / row.split(",")[2]).mkdir()
    assert check(programs, scratch, "") == ""
    name = re.search(r'"MetricName": "(\w+)"', metrics)[1]
    assert name not in check(programs, scratch, f"[Set example]\nMetrics={name}\n")


def test_prometheus_takes_its_configuration(scratch):
    need_tool("promtool")
    for config in blocks("^scrape_configs:"):
        (scratch / "prometheus.yml").write_text(config)
        done = capture(["promtool", "check", "config", scratch / "prometheus.yml"])
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "pattern, interpreter, expected",
    [
        ("socat - UNIX-CONNECT", "sh", r'"context-switches":\{"state":"counted"'),
        ("^import ", "/usr/bin/python3", r"page-faults [1-9]"),
    ],
    ids=["shell", "python"],
)
def test_the_protocols_programs_work_for_an_ordinary_user(daemon, pattern, interpreter, expected):
    need_tool("socat")
    (program,) = blocks(pattern)
    done = capture([interpreter, "-c", program.replace(SOCKET, str(daemon.socket))], cwd="/", **as_user(USER))
    assert done.returncode == 0 and re.search(expected, done.stdout), done.stdout + done.stderr


def test_the_manual_lists_the_name_of_every_cause():
    names = re.findall(r'\[CAUSE_\w+\] = "(\w+)"', (SOURCE / "daemon/plan/cause.c").read_text())
    (section,) = re.findall(r"^# CAUSES$(.*?)^# ", "".join(PAGES), re.M | re.S)
    listed = re.findall(r"\*(\w+)\*", "".join(re.findall(r"^\t.*", section, re.M)))
    assert names and sorted(listed) == sorted(names)
