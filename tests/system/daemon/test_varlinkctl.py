"""Varlink tools that others wrote understand the daemon."""

import json
import shutil
import subprocess
import sys

import pytest
from harness import SOURCE, capture, need_tool

INTERFACE = SOURCE / "daemon/server/io.perfcount.varlink"


@pytest.fixture(scope="session")
def varlinkctl_command():
    """The installed one, or else Debian 13's, unpacked and run with its own libraries."""
    if shutil.which("varlinkctl"):
        return ["varlinkctl"]
    need_tool("apt-get")
    sys.path.append(str(SOURCE / "tests/guest"))
    from archive import unpacked_command

    return unpacked_command("trixie", "systemd", "usr/bin/varlinkctl")


@pytest.fixture
def varlinkctl(varlinkctl_command, daemon):
    def command(verb, *arguments):
        return [*varlinkctl_command, "--no-pager", verb, daemon.socket, *arguments]

    return command


def run(command, status=0):
    done = capture(command)
    assert done.returncode == status, done.stderr
    return done


def test_info_names_the_interfaces(varlinkctl):
    info = json.loads(run(varlinkctl("info", "--json=short")).stdout)
    assert {"io.perfcount", "org.varlink.service"} <= set(info["interfaces"])


@pytest.mark.parametrize("interface, method", [("io.perfcount", "Read"), ("org.varlink.service", "GetInfo")])
def test_the_interfaces_parse(varlinkctl, interface, method):
    # Unlike introspect, which prints what it cannot parse as it came, list-methods needs the parse.
    assert f"{interface}.{method}" in run(varlinkctl("list-methods", interface)).stdout.split()
    done = run(varlinkctl("introspect", interface))
    assert f"method {method}(" in done.stdout and not done.stderr


def test_a_call_reads_a_set(varlinkctl):
    reply = json.loads(run(varlinkctl("call", "io.perfcount.Read", '{"sets":["system"],"by":"cpu"}')).stdout)
    event = reply["sets"]["system"]["events"]["cpu-clock"]
    assert event["value"] == sum(event["parts"]["value"]) > 0


def test_an_error_is_named(varlinkctl):
    done = run(varlinkctl("call", "io.perfcount.Read", '{"sets":["nothing"]}'), status=1)
    assert "io.perfcount.NoSuchSet" in done.stderr


def test_a_watch_streams(varlinkctl):
    command = varlinkctl(
        "call", "--more", "--json=short", "io.perfcount.Watch", '{"sets":["system"],"interval_ms":100}'
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            # Each reply is a JSON text sequence's record.
            replies = [json.loads(watcher.stdout.readline().lstrip("\x1e")) for _ in range(2)]
        finally:
            watcher.kill()
    first, second = (reply["sets"]["system"] for reply in replies)
    assert second["time_ns"] - second["window_ns"] == first["time_ns"]


def test_the_go_generator_accepts_the_interface(tmp_path):
    need_tool("varlink-go-interface-generator")
    run(["varlink-go-interface-generator", shutil.copy(INTERFACE, tmp_path)])
    assert "func Read()" in (tmp_path / "ioperfcount.go").read_text()
