"""Probes for an ordinary user at paranoid 3, under the unit's sandbox."""

import pytest
from service import AS_USER, wait_until

PROBED = "/usr/bin/probed"
OTHER_USER = AS_USER.replace("1000", "1001")


def counts_in(report):
    rows = [line.split(",") for line in report.splitlines()]
    return {row[2]: row[0] for row in rows if len(row) > 5}


@pytest.mark.short("amd64", "arm64", "newer")
def test_probes_count_exactly_and_harm_nobody(service):
    service.start("[Daemon]\nDefaultSets=no\nProbe=everyone\n")
    assert service.run("cat /proc/sys/kernel/perf_event_paranoid") == "3"
    expected = {
        f"uprobe:{PROBED}:counted": "407",
        f"usdt:{PROBED}:probed:plain": "407",
        "sdt_probed:guarded": "407",
        "sdt_probed:twice": "814",
        "usdt:/usr/lib/libprobed.so:library:guarded": "407",
    }
    stat = f"{AS_USER} perfcount stat --strict -x,"
    if service.run("uname -r").startswith("5.10."):
        assert "Linux 5.13" in service.attempt(f"{stat} -e sdt_probed:guarded probed rounds 7").stderr
        return
    assert counts_in(service.run(f"{stat} -e {','.join(expected)} probed rounds 7 threads 400 2>&1")) == expected

    report = service.attempt(f"{stat} -e sdt_probed:guarded probed rounds 5 child 9 2>&1").stdout
    assert counts_in(report) == {"sdt_probed:guarded": "5"} and "child processes" in report
    assert "main thread" in service.attempt(f"sleep 5 | {stat} -e sdt_probed:plain probed orphan 9 2>&1").stdout
    assert "instruction" in service.attempt(f"{stat} -e uprobe:{PROBED}:unprobeable probed 2>&1").stdout

    service.run(f"cp {PROBED} {PROBED}-setuid; chmod 4755 {PROBED}-setuid")
    assert service.run(f"{AS_USER} probed-setuid state 0").split()[2] == "0"
    assert service.run(f"{stat} -e sdt_probed:guarded probed-setuid state 0 2>/dev/null").split()[2] == "1000"

    # A probed command waits, while another user runs the same file and the daemon is then killed.
    untouched = service.run("probed state 0").split()[:2]
    events = f"-e uprobe:{PROBED}:keep,sdt_probed:guarded"
    service.run(f"mkfifo /run/gate; {stat} {events} probed state 0 wait 0 state 0 <>/run/gate >/run/states 2>/dev/null &")
    patched = wait_until(lambda: service.run("cat /run/states").split()[:2], "the command")
    assert not set(patched) & set(untouched)
    assert service.run(f"{OTHER_USER} probed state 0").split()[:2] == untouched
    theirs = service.run(f"{OTHER_USER} perfcount stat --strict -x, {events} probed threads 40 2>&1")
    assert list(counts_in(theirs).values()) == ["40", "40"]

    pid = service.property("MainPID")
    service.run(f"kill -KILL {pid}")
    service.wait_for_successor(pid)
    service.run("echo >/run/gate")
    assert wait_until(lambda: service.run("cat /run/states").split()[4:6], "the command to go on") == untouched
