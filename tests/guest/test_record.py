"""Sampling under the unit's sandbox at paranoid 3, and on a PMU whose interrupts arrive after a system call has begun."""

import base64
import gzip
import re
import sys

import pytest
from payload import SOURCE
from service import AS_USER

sys.path.append(str(SOURCE / "tests/system"))
from samples import CONTEXT_USER, USER_MODE, PerfData

OPEN = "[Daemon]\nSample=everyone\n"
# Where arm64's kernel is. A register may also hold a small negative number.
KERNEL = range(0xFFFF_0000_0000_0000, 0xFFFF_FFFF_0000_0000)


def record(service, arguments):
    said = service.run(f"cd /tmp; rm -f perf.data; {AS_USER} perfcount record {arguments} 2>&1")
    return said, PerfData(gzip.decompress(base64.b64decode(service.run("gzip -1 </tmp/perf.data | base64"))))


@pytest.mark.short("amd64", "newer")
@pytest.mark.only("amd64", "newer")
def test_an_ordinary_user_samples_at_paranoid_3(service):
    service.start(OPEN)
    assert service.run("cat /proc/sys/kernel/perf_event_paranoid") == "3"
    _, data = record(service, "-F 200 --call-graph dwarf,512 -- split 1")
    assert len(data.samples) > 50 and all(sample.stack for sample in data.samples)
    assert "Sample=" in service.attempt(f"{AS_USER} perfcount record -p 1").stderr


@pytest.mark.only("arm64")
def test_cycles_of_a_loop_of_system_calls_hold_no_kernel_address(service):
    service.start(OPEN, second_cpu=False)
    for option in ("-g", "--call-graph dwarf,256"):
        said, data = record(service, f"-e cycles {option} -- workload getppid 50000 loop 100000000")
        print(said)
        assert "cpu-clock" not in said and int(re.search(r"(\d+) samples were dropped", said)[1]) > 0
        assert len(data.samples) > 10 and {sample.mode for sample in data.samples} == {USER_MODE}
        for sample in data.samples:
            assert sample.chain[:1] in ((), (CONTEXT_USER,))
            stack = memoryview(sample.stack).cast("Q")
            assert not any(word in KERNEL for word in (sample.address, *sample.chain[1:], *sample.registers, *stack))


@pytest.mark.only("arm64")
def test_a_recording_says_when_it_lacked_a_counter(service):
    service.start(OPEN + f"DefaultSets=no\n[Set all]\nEvents={','.join(['cycles'] * 7)}\n", second_cpu=False)
    said, data = record(service, "-e cycles -- workload loop 20000000")
    assert "only 0% of the time" in said and not data.samples
    service.start(OPEN, second_cpu=False)
    said, data = record(service, "-e cycles -- workload loop 20000000")
    assert "of the time" not in said and data.samples
