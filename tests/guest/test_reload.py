"""Reloading through systemd."""

import pytest
from service import AS_USER, CONFIG, EXACT_SET, Totals, wait_until

ADDED = "[Set added]\nEvents=minor-faults\n"


@pytest.mark.parametrize("command", ["systemctl reload perfcountd", "systemctl kill --kill-who main -s HUP perfcountd"])
def test_a_good_file_keeps_unchanged_sets(service, command):
    service.start(EXACT_SET)
    totals, pid = Totals(service, "exact"), service.property("MainPID")
    service.configure(EXACT_SET + ADDED)
    service.run(f"workload getppid 40; {command}; workload getppid 2")
    wait_until(lambda: service.attempt("perfcount get added minor-faults").status == 0, "the new set")
    assert totals.value() == 42
    assert service.property("MainPID") == pid
    # What a reload opened is in the store too.
    added = Totals(service, "added")
    service.run("systemctl restart perfcountd")
    assert added.value("minor-faults") > 0


def test_a_bad_file_fails_with_the_reason_and_changes_nothing(service):
    service.start(EXACT_SET)
    totals, pid = Totals(service, "exact"), service.property("MainPID")
    service.configure(ADDED + "Intervall=1s\n")
    assert service.attempt("systemctl reload perfcountd").status != 0
    assert any(f"{CONFIG}:3" in entry["MESSAGE"] and "Interval" in entry["MESSAGE"] for entry in service.journal())
    service.configure(EXACT_SET)
    assert "added" not in service.ask("status")["sets"]
    assert totals.value() == 0
    assert service.property("MainPID") == pid


def test_a_running_watcher_loses_its_access(service):
    service.start(EXACT_SET + "Access=user\n")
    service.run("rm -f /tmp/ended; : >/tmp/watch")
    service.run(f"({AS_USER} perfcount watch exact --json || echo $? >/tmp/ended) >/tmp/watch 2>&1 &")
    wait_until(lambda: "epoch" in service.run("cat /tmp/watch"), "the watcher")
    service.configure(EXACT_SET)
    service.run("systemctl reload perfcountd")
    assert wait_until(lambda: service.attempt("cat /tmp/ended").stdout, "the watcher to be refused") == "4\n"
