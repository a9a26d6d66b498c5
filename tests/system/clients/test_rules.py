"""The shipped Prometheus rules in promtool's simulated time: when an alert fires, and when a rate is withheld."""

import json
import re

from test_exporter import promtool
from test_fleet import RULES

COUNTS, SECONDS = "perfcount_events_total", "perfcount_event_seconds_total"
MISSING, STATE = "perfcount_event_missing_seconds_total", "perfcount_event_state"
LEFT_OUT, DENIED = "perfcount_exporter_cgroups_left_out", "perfcount_set_denied"
TOPDOWN = ["topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"]


def series(name, values, **labels):
    """VALUES is in promtool's notation, with a sample each minute."""
    pairs = ",".join(f'{key}="{value}"' for key, value in {"instance": "i", "set": "s", **labels}.items())
    return {"series": f"{name}{{{pairs}}}", "values": values}


def rising(name, per_second, **labels):
    return series(name, f"0+{60 * per_second:g}x60", **labels)


def steady(name, value, **labels):
    return series(name, f"{value}+0x60", **labels)


def case(name, inputs, expression, by_minute):
    """BY_MINUTE has the sum of EXPRESSION at some minutes, or None where it must have no sample."""
    checks = [
        {
            "expr": f"round(1000 * sum({expression}))",
            "eval_time": f"{minute}m",
            "exp_samples": [] if value is None else [{"labels": "{}", "value": round(1000 * value)}],
        }
        for minute, value in by_minute.items()
    ]
    return {"name": name, "interval": "1m", "input_series": inputs, "promql_expr_test": checks}


def run(scratch, cases):
    order = ["perfcount-recording", "perfcount-alerting"]
    tests = {"rule_files": list(map(str, RULES)), "group_eval_order": order, "tests": cases}
    (scratch / "test.yml").write_text(json.dumps(tests))
    promtool("test", "rules", scratch / "test.yml")


def on_counter(share, **labels):
    return [
        rising("perfcount_event_enabled_seconds_total", 1, **labels),
        rising("perfcount_event_running_seconds_total", share, **labels),
    ]


def topdown(*shares):
    return [rising(COUNTS, share, event=name) for name, share in zip(TOPDOWN, shares)]


def job_on_four_cpus(cpus, **labels):
    return [
        rising(SECONDS, 4, set="system", event="cpu-clock", job="totals"),
        *(rising(SECONDS, 1, set="system", event="cpu-clock", job="by cpu", cpu=cpu) for cpu in range(4)),
        rising(SECONDS, cpus, **{"set": "jobs", "event": "cpu-clock", "cgroup": "a", **labels}),
    ]


PARTIAL = steady(STATE, 1, state="partial")
# For each alert: the minute at which it begins to fire, the series that make it fire, and series that come close.
ALERTS = {
    "ExporterDown": (
        5,
        [steady("up", 0, job="perfcount-jobs")],
        [[steady("up", 1, job="perfcount"), steady("up", 0, job="node")]],
    ),
    "DaemonDown": (5, [steady("perfcount_up", 0)], [[series("perfcount_up", "0 0 0 0 1 " * 12)]]),
    "SetDenied": (16, [series(DENIED, "0 1+0x59")], [[steady(DENIED, 1)], [steady(DENIED, 0)]]),
    "EventFailed": (
        15,
        [steady(STATE, 1, state="failed")],
        [[steady(STATE, 1, state=state) for state in ("counted", "scaled", "partial", "unsupported")]],
    ),
    "EventLosesTime": (
        31,
        [rising(MISSING, 0.1), PARTIAL],
        [[series(MISSING, "0 9+0x59"), PARTIAL], [rising(MISSING, 1), steady(STATE, 1, state="not_counted")]],
    ),
    "JobsLeftOut": (30, [steady(LEFT_OUT, 1)], [[steady(LEFT_OUT, 0)]]),
    "CountersStarved": (
        31,
        on_counter(0.09),
        [on_counter(0.11), on_counter(0.09, set="topdown"), on_counter(0.09, set="jobs")],
    ),
    "BackendBound": (35, topdown(9, 10, 10, 71), [topdown(11, 10, 10, 69), topdown(40, 10, 10, 71)[1:]]),
    "MajorFaults": (
        20,
        [rising(COUNTS, 510, event="major-faults")],
        [[rising(COUNTS, 490, event="major-faults"), rising(COUNTS, 510, event="page-faults")]],
    ),
    "JobTakesMachine": (
        35,
        job_on_four_cpus(3.7),
        [job_on_four_cpus(3.5), job_on_four_cpus(3.7, cgroup="other"), job_on_four_cpus(3.7, nested="true")],
    ),
}


def test_each_alert_fires_on_time_and_only_with_cause(scratch):
    promtool("check", "rules", *RULES)
    assert set(re.findall(r"alert: Perfcount(\w+)", RULES[1].read_text())) == ALERTS.keys()
    cases = []
    for name, (minute, cause, near_misses) in ALERTS.items():
        firing = f'ALERTS{{alertname="Perfcount{name}",alertstate="firing"}}'
        cases.append(case(name, cause, firing, {minute - 1: None, minute: 1}))
        cases += [case(f"not {name}", inputs, firing, {minute: None, minute + 5: None}) for inputs in near_misses]
    firing = 'ALERTS{alertname="PerfcountCountersStarved",alertstate="firing"}'
    run(scratch, [*cases, case("topdown starves", on_counter(0.009, set="topdown"), firing, {30: None, 31: 1})])


def test_a_rate_is_true_or_absent(scratch):
    cases = []
    families = {"events": COUNTS, "seconds": SECONDS, "watts": "perfcount_event_joules_total", "bytes": "perfcount_event_bytes_total"}
    for record, total in families.items():
        rate = f"event:perfcount_{record}:rate5m"
        one_hole = [rising(total, 2, cgroup="a"), series(MISSING, "0+0x7 9+0x20"), PARTIAL]
        cases += [
            case("first scraped", [rising(total, 2)], rate, {4: None, 5: 2}),
            case("no longer scraped", [series(total, "0+120x7 stale")], rate, {7: 2, 8: None}),
            case("new epoch", [series(total, "0+120x7 0+120x9")], rate, {7: 2, 8: None, 11: None, 13: 2}),
            case("hole", one_hole, rate, {7: 2, 8: None, 11: None, 13: 2}),
            case("hole of unknown age", [rising(total, 2), PARTIAL], rate, {9: None}),
            case("another event's hole", [rising(total, 2), rising(MISSING, 1, event="b")], rate, {9: 2}),
        ]
    idle = [rising(COUNTS, 0, event=name) for name in ("cache-misses", "cache-references")]
    admitted_late = [*job_on_four_cpus(3, cgroup=""), series(DENIED, "1+0x7 0+0x9", set="jobs")]
    cases.append(case("own jobs only", admitted_late, "instance:perfcount_cpus_busy:ratio_rate5m", {7: None, 11: None, 13: 0.75}))
    run(scratch, [*cases, case("no divisor", idle, "set:perfcount_cache_misses:ratio_rate5m", {9: None})])


def test_a_job_that_ends_before_its_first_scrape_is_counted(scratch):
    cases = []
    for total, rate in [(SECONDS, "cgroup:perfcount_cpus_utilized:rate5m"), (COUNTS, "event:perfcount_events:rate5m")]:
        job = series(total, "_x8 30+0x9", event="cpu-clock", cgroup="a")
        for name, left_out, denied, expected in [
            ("new", "0+0x20", "0+0x20", 30 / 300),
            ("old, and was left out", "1+0x7 0+0x9", "0+0x20", None),
            ("old, and was denied", "0+0x20", "1+0x7 0+0x9", None),
            ("old, on a new host", "_x8 0+0x9", "_x8 0+0x9", None),
        ]:
            inputs = [job, series(LEFT_OUT, left_out), series(DENIED, denied)]
            cases.append(case(name, inputs, rate, {7: None, 8: expected, 12: expected, 13: 0}))
        while_nested = series(total, "30+0x7 stale", event="cpu-clock", cgroup="a", nested="true")
        inputs = [while_nested, job, steady(LEFT_OUT, 0), steady(DENIED, 0)]
        cases.append(case("old, and was nested", inputs, rate, {8: None}))
    run(scratch, cases)
