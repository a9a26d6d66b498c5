"""Users and groups that the name service comes to know only after the start."""

from pathlib import Path

import pytest
from harness import OTHER_USER, USER, Refusal, capture, need, need_root, wait_until

READERS, ADMINS = 54331, 54332
CONFIG = """
[Daemon]
TrustedGroup=late-admins
[Set shared]
Events=cs
Access="@late readers" late-user
[Set closed]
Events=cs
"""
# Gives the daemon a passwd and a group file of the test's own.
WITH_OWN_NAMES = 'mount --bind "$0/passwd" /etc/passwd && mount --bind "$0/group" /etc/group && exec "$@"'


def may_read(daemon, name, uid, groups=()):
    with daemon.connect(uid, groups) as connection:
        try:
            return name in connection.call("Read", sets=[name])["sets"]
        except Refusal as refusal:
            assert refusal.error == "NotAllowed"
            return False


@pytest.mark.threaded
def test_names_are_admitted_once_they_resolve(start, scratch):
    need_root()
    need(capture(["unshare", "--mount", "true"]).returncode == 0, "needs a mount namespace")
    for name in ("passwd", "group"):
        (scratch / name).write_text(Path("/etc", name).read_text())
    daemon = start(CONFIG, prefix=["unshare", "--mount", "sh", "-c", WITH_OWN_NAMES, scratch])
    callers = [("shared", USER), ("shared", OTHER_USER, [READERS]), ("closed", OTHER_USER, [ADMINS])]
    assert not any(may_read(daemon, *caller) for caller in callers)

    with (scratch / "passwd").open("a") as users, (scratch / "group").open("a") as groups:
        users.write(f"late-user:x:{USER}:{USER}::/:/bin/false\n")
        groups.write(f"late readers:x:{READERS}:\nlate-admins:x:{ADMINS}:\n")
    wait_until(lambda: all(may_read(daemon, *caller) for caller in callers), "the names to be looked up again")
    assert not may_read(daemon, "shared", OTHER_USER) and not may_read(daemon, "closed", USER, [READERS])
    assert "reloaded" not in daemon.log.read_text()
