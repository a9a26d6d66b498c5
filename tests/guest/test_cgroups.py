"""Cgroup sets follow real services."""

from service import CGROUP_SET, GETPPID, Totals, by_part, inside, wait_until

FIRST, SECOND = "system.slice/work1.service", "system.slice/work2.service"


def fire(service, unit, calls):
    service.run(inside(unit, f"workload getppid {calls}"))


def test_services_are_followed_as_they_start_stop_and_restart(service):
    service.start_unit("work1")
    service.start(CGROUP_SET)
    totals = Totals(service, "units", by="cgroup")
    service.start_unit("work2")
    totals.wait_until_counting(SECOND, unit="work2")
    fire(service, "work1", 100)
    fire(service, "work2", 20)
    service.run("workload getppid 5000; systemctl stop work2")
    wait_until(lambda: totals.read().get("ended") == [SECOND], "the service's end")
    assert by_part(totals.last, GETPPID) == {FIRST: 100, SECOND: 20}

    service.start_unit("work2")
    service.run("systemctl restart work1")
    for part, unit in ((FIRST, "work1"), (SECOND, "work2")):
        totals.wait_until_counting(part, unit=unit)
        fire(service, unit, 3)
    assert by_part(totals.read(), GETPPID) == {FIRST: 103, SECOND: 23}
    assert not totals.last.get("ended")


def test_their_totals_survive_a_kill_and_what_happens_meanwhile(service):
    service.start_unit("work1")
    service.start_unit("work2")
    service.start(CGROUP_SET)
    totals = Totals(service, "units", by="cgroup")
    totals.wait_until_counting(SECOND, unit="work2")
    pid = service.property("MainPID")
    service.run(f"kill -STOP {pid}")
    fire(service, "work1", 100)
    fire(service, "work2", 20)
    service.run(f"systemctl stop work2; kill -9 {pid}")
    service.wait_for_successor(pid)
    fire(service, "work1", 1)
    assert by_part(totals.read(), GETPPID) == {FIRST: 101, SECOND: 20}


def test_stat_measures_a_unit_by_name(service):
    service.start_unit("work1")
    service.start()
    work = inside("work1", "workload pages 3000")
    report = service.run(f"perfcount stat -x, -e page-faults --unit work1 -- {work} 2>&1")
    assert 3000 <= int(report.split(",")[0]) < 3500
