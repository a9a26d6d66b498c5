"""The shell completions, typed into real shells on a pseudo-terminal."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from harness import SOURCE, TIMEOUT, need, need_tool
from probes import probed_in
from scripted import event, reading, sets

FOLDER = SOURCE / "client/completion"
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f". {BASH_COMPLETION}; . {FOLDER}/perfcount.bash"),
    "zsh": (["zsh", "-f", "-i"], f"bindkey -e; fpath=({FOLDER} $fpath); autoload compinit; compinit -u -D"),
}
# What is typed before the tab, and the line after it.
CASES = {
    "perfcount hist": "perfcount history",
    "perfcount self": "perfcount selftest",
    "perfcount read sys": "perfcount read system",
    "perfcount read bat": "perfcount read batch",
    "perfcount jobs bat": "perfcount jobs batch",
    "perfcount jobs sys": "perfcount jobs sys",
    "perfcount jobs --sort dur": "perfcount jobs --sort duration",
    "perfcount jobs batch --sort pa": "perfcount jobs batch --sort page-faults",
    "perfcount jobs --since yes": "perfcount jobs --since yesterday",
    "perfcount read --min": "perfcount read --min",
    "perfcount get system --rat": "perfcount get system --rate",
    "perfcount read --by sock": "perfcount read --by socket",
    "perfcount read --by=sock": "perfcount read --by=socket",
    "perfcount get system pa": "perfcount get system page-faults",
    "perfcount stat -e cs,sched:sched_w": "perfcount stat -e cs,sched:sched_wakeup",
    "perfcount record --call-graph dw": "perfcount record --call-graph dwarf",
    "perfcount record -g -- workloa": "perfcount record -g -- workload",
    "perfcount stat -e cs,upr": "perfcount stat -e cs,uprobe:",
    "perfcount stat -e usdt:prob": "perfcount stat -e usdt:probed:",
    "perfcount stat -e usdt:probed:probed:tw": "perfcount stat -e usdt:probed:probed:twice",
    "perfcount explain uprobe:probed:run_r": "perfcount explain uprobe:probed:run_rounds",
    "perfcount list sdt prob": "perfcount list sdt probed",
    "perfcount stat -r 3 --per-thr": "perfcount stat -r 3 --per-thread",
    "perfcount stat -e a:u -- workloa": "perfcount stat -e a:u -- workload",
}


def complete(terminal, typed):
    """Types TYPED and a tab, then makes the line an echo in place of running it."""
    os.write(terminal, f"{typed}\t\x01echo '<'LINE \x05 END'>'\n".encode())
    screen = ""
    while not (found := re.search(r"<LINE (.*) END>", screen)):
        assert select.select([terminal], [], [], TIMEOUT)[0], screen
        screen += os.read(terminal, 4096).decode(errors="replace")
    return found[1]


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(scripted, scratch, shell):
    need_tool(shell)
    need(shell != "bash" or BASH_COMPLETION.exists(), "needs bash-completion")
    server = scripted(
        Read=sets(system=reading({"page-faults": event(1)})),
        Status={"sets": {"system": {"allowed": True}, "batch": {"allowed": False, "own_jobs": True}}},
        List={"events": [{"name": "sched:sched_wakeup", "kind": "tracepoint", "available": True}]},
    )
    (scratch / "probed").symlink_to(probed_in(server.programs))
    command, setup = SHELLS[shell]
    path = f"{server.programs}:{os.environ['PATH']}"
    environment = {"PATH": path, "PERFCOUNT_SOCKET": str(server.socket), "HOME": str(scratch), "TERM": "dumb"}
    controller, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(["setsid", "--ctty", *command], env=environment, cwd=scratch, **streams) as process:
        try:
            os.write(controller, f"{setup}\n".encode())
            assert {typed: complete(controller, typed) for typed in CASES} == CASES
        finally:
            process.kill()
            os.close(terminal)
            os.close(controller)
