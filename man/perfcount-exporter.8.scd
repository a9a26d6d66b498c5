perfcount-exporter(8)

# NAME

perfcount-exporter - serve performance counters to Prometheus

# SYNOPSIS

*perfcount-exporter* [_OPTION_...]

# DESCRIPTION

*perfcount-exporter* answers HTTP requests for _/metrics_ with a reading of the
sets of *perfcountd*(8), in Prometheus's text format.
*perfcount read --prometheus* prints the same text, without a bound on cgroups.
The exporter is off until it is enabled:

```
systemctl enable --now perfcount-exporter.socket
curl http://127.0.0.1:9767/metrics
```

It is an ordinary client without privileges, and its unit runs it as the
untrusted user _perfcount-exporter_. To give it a set that is not open to
everyone, add to *perfcountd.conf*(5):

```
[Set energy]
Access=perfcount-exporter
```

There is no authentication and no TLS: whoever reaches the port reads those sets.
To listen beyond loopback, add this with *systemctl edit perfcount-exporter.socket*,
and then restart that unit:

```
[Socket]
ListenStream=
ListenStream=9767
IPAddressDeny=any
IPAddressAllow=localhost 192.0.2.0/24
```

# OPTIONS

*-l*, *--listen* _ADDRESS_:_PORT_
	Listen at a numeric address, such as 127.0.0.1:9767 or [::1]:9767. May be
	repeated. Without it, and without a socket from systemd, the address is
	127.0.0.1:9767.

*--max-cgroups* _N_
	With *by=cgroup*, export at most this many cgroups of each set, besides
	_other_; 500 by default. See *CGROUPS*.

*--socket* _PATH_
	The daemon's socket, in place of *$PERFCOUNT_SOCKET* or the default.

*--timeout* _TIME_
	Report the daemon as down if it has not answered by then; 5s by default. An
	HTTP connection is cut after four times as long.

*--help*, *--version*
	Print the options or the version.

# REQUESTS

A request is a GET or a HEAD with no body; any other method gets status 405. Each
connection serves one. Without a query the answer has the totals of every set that
the exporter may read, but for _jobs_, which must be named.

*set*=_NAME_, *event*=_NAME_, *cgroup*=_GLOB_
	Only these sets, events or cgroups. Each may be repeated.

*by*=_PART_
	In place of each total, a sample for each cpu, core, die, socket, node, pmu
	or cgroup, under a label of that name. A cgroup that lies inside another
	counted one also has *nested="true"*: leave those out of sums. Cgroups whose
	names are spelled alike are told apart by *namesake="2"* and so on.

*last*=_TIME_
	Also give the metrics of *perfcount-metrics*(7), over this long.
	*perfcount_event_missing_seconds_total* is then left out.

A mistake in the query gets status 400 and a line that explains it. If the
daemon is down or silent, the status is 200 and *perfcount_up* is 0.

The exporter's limits are keys of *perfcountd.conf*(5). It starts with their
defaults, and takes up the daemon's values at each scrape and after each request
that was too long. A request past one gets status 431 or 503, and a line that
names the key.

# RULES AND DASHBOARD

This configuration of Prometheus loads the rules, and scrapes the totals, each job,
and the CPU time of all jobs together. The last two need *Access=perfcount-exporter*
under *[Set jobs]*.

```
rule_files: ["/usr/share/perfcount/prometheus/*.rules.yml"]
scrape_configs:
  - job_name: perfcount
    static_configs: &hosts [{targets: ["localhost:9767"]}]
  - job_name: perfcount-jobs
    params: {set: [jobs], by: [cgroup]}
    static_configs: *hosts
  - job_name: perfcount-busy
    params: {set: [jobs], event: [cpu-clock]}
    static_configs: *hosts
```

The recording rules give rates, instructions per cycle, miss ratios, watts and
Intel's top-down shares, over five minutes. There is no sample for five minutes
after an event is first scraped, gets a hole or begins again from 0. A hole in one
job hides that event for all jobs of the set on that host. A new job shows from its
first scrape, unless *--max-cgroups* had left some out.

The dashboard is for Grafana, and needs those rules. It graphs the top ten hosts and
jobs, and lists what it cannot show and which values are estimates. Its queries are
tested against Prometheus, but it has never been opened in Grafana.

The alerts' names begin with _Perfcount_. The first two fire after 5 minutes, the
next three after 15, and the rest after 30.

[[ *Alert*
:< *Fires when*
|  ExporterDown
:  a scrape job whose name begins with _perfcount_ gets no answer
|  DaemonDown
:  the exporter answers, and the daemon does not
|  SetDenied
:  a set that admitted the exporter in the last day no longer does
|  EventFailed
:  an event is failed or not_counted
|  MajorFaults
:  there are over 500 a second
|  EventLosesTime
:  an event keeps getting holes
|  CountersStarved
:  an event has a counter less than a tenth of its time
|  BackendBound
:  over 70% of the issue slots are backend bound
|  JobTakesMachine
:  one job uses over 90% of the CPUs
|  JobsLeftOut
:  there are more cgroups than *--max-cgroups*

# CGROUPS

Where a set has more cgroups than *--max-cgroups*, running ones are preferred to ended
ones, and then outer ones to nested ones. Among equals, a
cgroup that the last scrape with the same *cgroup* globs exported keeps its place;
free places go to those with the most of the first event.

The part _other_ is always exported. What is left out is not added to it, so no
counter falls, but the parts then add up to less than the set's total.

The set _jobs_ counts the same work as _system_, _cpu_ and _services_. Choose one
set before summing; the shipped rules keep the label *set* for that.

# SERIES

An event's series have the labels *set* and *event*. An event without a value
has no total, and never shows as 0. Totals survive a restart of the daemon; a
new epoch starts them from 0, which *rate()* takes as a reset. In labels, control
characters other than a line feed are spelled \\xNN.

*perfcount_up*
	1 if the daemon answered.

*perfcount_set_denied*
	For each set, 1 if its *Access=* shuts the exporter out. A set with *Owner=*
	then still gives the jobs of the exporter's own user, when asked for by name
	or by cgroup.

*perfcount_exporter_cgroups_left_out*
	With *by=cgroup*: for each set, how many cgroups *--max-cgroups* left out.

*perfcount_events_total*
	The total of an event that counts occurrences. One with a unit that is not
	listed below has a *unit* label.

*perfcount_event_seconds_total*, *perfcount_event_joules_total*, *perfcount_event_bytes_total*
	The total of an event that measures time (*cpu-clock*, *task-clock*), energy
	or data, in that unit.

*perfcount_event_level*, *perfcount_event_level_bytes*
	An event that can fall, such as a temperature or a cache's occupancy.

*perfcount_event_enabled_seconds_total*, *perfcount_event_running_seconds_total*
	How long the event was meant to count, and how long it had a counter, summed
	over CPUs. Where the second rises more slowly, the total is an estimate.

*perfcount_event_running_ratio*
	Their ratio since the epoch began.

*perfcount_event_missing_seconds_total*
	The length of the total's holes; 0 if it has none.

*perfcount_event_state*
	1, with a *state* label: counted, scaled, partial, not_counted, unsupported
	or failed.

*perfcount_metric_value*
	With *last*: a metric in its own unit, with the labels *set*, *metric* and
	*unit*.

# FILES

_/usr/share/perfcount/prometheus/_
	_recording.rules.yml_, _alerting.rules.yml_ and _dashboard.json_.

# SEE ALSO

*perfcount*(1), *perfcountd.conf*(5), *perfcount-howto*(7), *perfcount-jobs*(7),
*perfcount-metrics*(7), *perfcount-security*(7)
