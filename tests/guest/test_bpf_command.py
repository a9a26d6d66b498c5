"""perfcount bpf for a member of the trusted group, at paranoid 3 and under the unit's confinement."""

import json
import sys

import pytest
from payload import SOURCE
from service import AS_USER, wait_until

sys.path.append(str(SOURCE / "tests/system"))
from loaded_bpf import HELPER, NAME, assert_agreement

AS_MEMBER = "setpriv --reuid 1000 --regid 1000 --groups perfcount"
BPFTOOL = "LD_LIBRARY_PATH=/opt/bpftool /opt/bpftool/bpftool --json"
RUNS = 4000
pytestmark = pytest.mark.only("amd64", "newer")


def with_programs(steps):
    """A script in which $id is a program's, and `run N` runs that and sets $statistics to on or off."""
    return f"""cd "$(mktemp -d)"; mkfifo in out; bpf_programs 3 <in >out & exec 3>in 4<out; read id <&4
        run() {{ echo "$1" >&3; read statistics <&4; }}
        until_statistics_are() {{ while run 0; [ "$statistics" != "$1" ]; do sleep 0.05; done; }}
        {steps}
        exec 3>&-; wait"""


def test_the_listing_is_bpftools_and_the_runs_are_exact(service):
    service.start("[Set unused]\nEvents=cs\n")
    assert service.attempt(f"{AS_USER} perfcount bpf").status == 4

    referee = f"{BPFTOOL} prog; {BPFTOOL} btf"
    output = service.run(with_programs(f"echo $id; {referee}; {AS_MEMBER} perfcount bpf --json; {referee}"))
    id, programs, btf, listing, later_programs, later_btf = map(json.loads, output.splitlines())
    assert_agreement(listing, (programs, later_programs), (btf, later_btf))
    assert [program["functions"] for program in listing["programs"] if program["id"] == id] == [[NAME, HELPER]]

    def measure_in_time():
        steps = f"""run 500; {AS_MEMBER} perfcount bpf --stats 2s --json >listing 3>&- & client=$!
            until_statistics_are on; run {RUNS}; echo $id $statistics; wait $client; run 0; echo $statistics; cat listing"""
        id, during, after, text = service.run(with_programs(steps)).split(maxsplit=3)
        assert after == "off"
        return during == "on" and [p["run_count"] for p in json.loads(text)["programs"] if p["id"] == int(id)]

    assert wait_until(measure_in_time, "a window that holds all the runs") == [RUNS]

    # systemd's descriptor store must not keep the switch.
    pid = service.property("MainPID")
    steps = f"perfcount bpf --stats 1h 3>&- & until_statistics_are on; kill -9 {pid}; until_statistics_are off"
    service.run(with_programs(steps))
    service.wait_for_successor(pid)
