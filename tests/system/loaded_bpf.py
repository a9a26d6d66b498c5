"""BPF programs for a test or a benchmark to find, and bpftool as the referee of a listing."""

import contextlib
import subprocess

# With this the opener keeps CAP_SYS_ADMIN.
WITH_CAPABILITY = "[Daemon]\nProbe=trusted\n"
NAME, HELPER = "a_name_that_the_kernel_cuts", "helper"


class Held:
    """A running bpf_programs. `id` is its first program's."""

    def __init__(self, process):
        self.process, self.id = process, int(process.stdout.readline())

    def run(self, times=0):
        """Returns whether the kernel's statistics are on afterwards."""
        print(times, file=self.process.stdin, flush=True)
        return {"on\n": True, "off\n": False}[self.process.stdout.readline()]


@contextlib.contextmanager
def hold(program, count):
    with subprocess.Popen([program, str(count)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Held(process)


def assert_agreement(listing, programs, btf):
    """PROGRAMS and BTF each hold what bpftool showed before the LISTING and after it: others load and unload too."""

    def lasting(ours, before, after):
        by_id, later = {item["id"]: item for item in ours}, {item["id"] for item in after}
        assert list(by_id) == sorted(by_id) and len(by_id) == len(ours)
        assert all(id > max(item["id"] for item in before) for id in set(by_id) - {item["id"] for item in before})
        return [(by_id[item["id"]], item) for item in before if item["id"] in later]

    for ours, theirs in lasting(listing["programs"], *programs):
        same = {"type": "type", "tag": "tag", "uid": "uid", "size_bytes": "bytes_xlated", "jited_bytes": "bytes_jited", "btf_id": "btf_id"}
        assert {key: ours[key] for key in same} == {key: theirs.get(name) for key, name in same.items()}, theirs
        assert ours["name"] == theirs.get("name", "") and abs(ours["loaded_ms"] / 1000 - theirs["loaded_at"]) < 2
        assert ours["run_count"] is None and ours["run_time_ns"] is None
    for ours, theirs in lasting(listing["btf"], *btf):
        assert (ours["name"] or "<anon>", ours["size_bytes"]) == (theirs.get("name", "<anon>"), theirs["size"])
