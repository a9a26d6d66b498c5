perfcount(1)

# NAME

perfcount - read Linux performance counters without privileges

# SYNOPSIS

*perfcount* [*--socket* _path_] [_command_ [_arguments_]]

*perfcount* [_command_] *--help*++
*perfcount* *--version*

# DESCRIPTION

*perfcount* reads the counters that *perfcountd*(8) keeps, and has it measure or
sample a program. *perfcount-howto*(7) has recipes for the usual tasks; start there.

With no command, and on a terminal, it shows in one screen how busy the machine has been
in the last 10 seconds, which jobs lead, and what cannot be counted. Without a terminal it
prints its usage, with status 2.

Commands print tables. With *--json* they print each reply of the daemon on
one line; *perfcount-protocol*(7) describes its fields. Any spelling of an
event finds it, so *cs* finds *context-switches*.

A _time_ is written as in *500ms*, *10s* or *1h 30m*. A bare number is seconds,
except after *-I*, where it is milliseconds as in perf.

A _moment_ is written as for *journalctl*(1), in local time: *03:00*, *3pm*, *now*,
*today*, *yesterday*, *2026-12-24*, *2026-12-24 03:00*[*:30*], *-2h*, *1week ago* or
*@1798200000*. A zone may follow: *UTC*, *+01:00*, or a name of the local one, such as
*CEST*. A time that the clocks showed twice, or skipped, needs one.

# TERMS

These words mean the same throughout the manual.

_PMU_
	The hardware that holds counters. Many virtual machines have none, and count only
	the kernel's software events.

_set_
	Events that the daemon keeps counting on every CPU, such as the built-in _system_,
	_cpu_ and _jobs_. See *perfcountd.conf*(5).

_measurement_
	Counters that are opened for one client, as by *stat*.

_job_
	One run of a cgroup: a service, session, container or batch job.

_reading_, _window_
	A set's or a measurement's totals at one moment; the time between two readings,
	over which rates and metrics are computed.

_hole_
	Time in which an event should have been counted and was not.

_epoch_
	One unbroken run of totals. In a new epoch they start from zero.

_trusted_, _ordinary_
	Root, the group _perfcount_ and whoever started the daemon are trusted. Other users are
	ordinary, and share _public readings_, which are *PublicInterval=* (100ms) or more
	apart. See *perfcount-security*(7).

# COMMANDS

*read* [_set_...]
	Show the totals of the sets, or of all that you may read, with their
	rates and metrics over about the last 10 seconds. With *--by*, show a row
	of totals for each CPU, cgroup or other _part_; with *--by cgroup --last*, a row of rates.

	On a terminal the rates come first, and an event that the machine lacks has no row,
	only its reason at the end.

	It takes all the options under *SELECTING*, and *--json*, *--csv* or
	*--prometheus*, whose series are in *perfcount-exporter*(8).
	Those three formats have rates and metrics only with *--last*, or over 10
	seconds if *-e* or *--sort* names a metric.

	The built-in set _jobs_ adds up to the machine's totals, so the tables of *read*
	and *watch* leave it out unless it is named, or with *--by cgroup* or
	*--cgroup*. If a set shows you only your own jobs, its totals in every
	command are of those alone.

*get* _set_ _name_ [*--last* _time_] [*--rate*] [*--raw*] [*--min-coverage* _percent_]
	Print one bare number, an event's or a metric's. For an event it is the
	total; with *--last*, the change over that window; with *--rate*, the
	change for each second. Rates and metrics default to *--last 10s*. The
	event's scale is applied unless *--raw* is given, so that energy is in joules;
	*cpu-clock* is in nanoseconds. It also takes *--cgroup* and *--max-age*.

	With *--since* or *--until*, it is the change, rate or metric over that span.
	Standard error gives the time that was really covered if that has a hole, or if its
	start or end is off by more than both a second and 2% of the span.

	If the window is less than half or more than twice what *--last* asked
	for, standard error says so. If there is no value, or less than
	*--min-coverage* of the time was counted (90% by default; *90* and *0.9*
	mean the same), nothing is printed and the status is 5. Time in which the
	hardware counters were shared counts as covered.

*check* _set_ _name_ [*-w*|*--warning* _range_] [*-c*|*--critical* _range_]
	Test the number that *get* would print, with the same options, as a
	plug-in for Nagios and compatible monitors. It prints one line with performance data,
	and exits with 0 (OK), 1 (warning), 2 (critical) or 3 (unknown: any
	failure, or no value).

	It alerts outside the _range_: *10* is 0 to 10, *10:* is 10 or more,
	*~:10* is 10 or less, and *10:20* is between them. After *@* it alerts
	inside.

*watch* [_set_...] [*-I*|*--interval* _time_] [*-n*|*--count* _count_]
	Print a line of rates and metrics each interval (1s by default), or with
	*--by* a line for each part. It takes *-e*, *--by*, *--cgroup*, *--sort*,
	*--json* and *--csv*, and with the last two *--raw*. An ordinary user gets
	no more than a line each *PublicInterval=*.

	If the daemon goes away, *watch* waits three times *PERFCOUNT_TIMEOUT* (30s) for it
	to come back, and carries on.

*history* _set_ [*--step* _time_] [*--by cgroup*] [*--top* _count_] [*--sort* _name_]
	Show the rates and metrics between the readings that the daemon keeps,
	oldest first, each with the time at which it ended. It takes *--last*, *--since*, *--until*, *-e*,
	*--cgroup*, *--json* and *--csv*.

	*--step* adds them up into steps from the start of the span, which is the last hour
	unless it is given. Without it, steps are as fine as they are kept, or coarser where
	there would be more than 3,600. *--json* takes up to 200,000 rows.

	*--by cgroup* gives a row to each cgroup that ran in a step, the largest first: by the
	event or metric of *--sort*, or else by the first event. *--top* keeps the first _count_
	of each step. Both imply *--by cgroup*, with which _set_ defaults to _jobs_.

*jobs* [_set_] [_options_]
	List the running and ended cgroups of _set_, or of every cgroup set, with
	totals and metrics over the life of each. See *JOBS*.

*top*
	Show a live picture of the machine. This runs *perfcount-top*(1), from
	beside *perfcount* or else from *PATH*, with the same arguments.

*report*
	Show which functions the samples of a recording fell in. This runs
	*perfcount-report*(1), which is found as *perfcount-top* is.

*snapshot*
	Print every set that you may read as one line of JSON. It takes *--by*,
	*--raw*, *--last* and *--max-age*.

*stat* [_options_] [*--*] [_command_]
	Measure a command, a process, a service or some CPUs, and report as
	*perf-stat*(1) does. See *perfcount-stat*(1).

*record* [_options_] [*--*] [_command_]
	Sample a command or a process of your own, and write _perf.data_. See
	*perfcount-record*(1).

*compare* [_options_] _old_ _new_
	Compare two runs that *stat --save* wrote, and fail if a count rose by more
	than a bound. See *perfcount-compare*(1).

*list* [*-a*|*--all*] [_options_] [_pattern_...]
	List the events and metrics that can be counted here, each with its
	aliases, its description, its unit in parentheses, and its encoding or
	expression in brackets. *--all* adds the rest, with the reasons. A
	_pattern_ is a glob, a part of a name, a metric group, or a kind such as
	*sw* or *metric*.

	It takes the options of *perf-list*(1): *--unit*, *--deprecated*, *--output*,
	*--desc*, *--no-desc*, *--long-desc*, *--details*, *--raw-dump* and *-j*
	(*--perf-json*). See *LISTING* in *perfcount-events*(7).

*list sdt* _path_
	List the SDT probes of a program or library, each with its provider, its name and
	its number of places. It needs no daemon. See *perfcount-probes*(7).

*explain* _events_...
	Show the *perf_event_attr*, PMU and CPUs of each event, whether it counts here,
	whether you may measure it, and which source knew its name. The syntax is in
	*perfcount-events*(7). For names of metrics or metric groups, show each metric's
	formula, threshold and constraint, and then the events that they need.

*bpf* [*--stats* _time_] [*--json*]
	List the BPF programs and BTF objects that are loaded in the kernel, and
	measure what the programs cost. For trusted users. See *BPF PROGRAMS*.

*info* [*--cpus*]
	Describe the host, its caches and PMUs, and what its kernel can do.
	*--cpus* shows each CPU's core, die, socket, node and siblings instead.

*status* [*--limits*]
	Show the sets, who may read each and what is wrong with it, the leases,
	and the daemon's clients and cost. *--limits* shows the limits instead.
	A cgroup set also has its *Owner=* and *Method=*, and a note if
	*MaxCGroups=* leaves cgroups out. _your own jobs_ marks a set of which you
	see only those. _ARCHIVED_ is how far back the archive has the set.

*selftest* [*--json*] [_check_...]
	Run short workloads with known answers through the daemon, and say of each
	kind of counter whether it is right. Run it first on new hardware, as root.
	See *SELFTEST*.

*lease* [*--for* _time_] [*--*] _command_
	Stop the daemon's core hardware counters, run _command_, and start them
	again, so that another profiler has the whole PMU. For trusted users. The lease
	also ends after *--for* (10m by default) or when the daemon restarts;
	*perfcount* then says so, and the command runs on. Totals show the gap as
	a hole. Recordings go on, and so does a *perfcount stat* that _command_ runs. See
	*perfcount-sharing*(7).

*reload*
	Make the daemon read its configuration again, and show which sets were
	kept, opened and closed. A mistake in the file changes nothing and is
	printed. For root and the user who started the daemon.

# SELECTING

*-e*, *--events* _names_
	Only these events and metrics, separated by commas. May be repeated.

*--by* _part_
	Split by *cpu*, *core*, *die*, *socket*, *node*, *pmu* or *cgroup*. The
	history is kept for totals and cgroups only; rates and metrics for the other
	parts come from *watch*.

*--cgroup* _glob_
	Only these cgroups of a cgroup set. May be repeated. If none matches, the
	status is 1 and near names are shown.

*--sort* _name_
	With *--by*, put the parts with the most of this event or metric first.

*--last* _time_
	Compute rates and metrics over about that long. Readings are kept once
	each *Interval=* of the set, so the window may differ from the one asked
	for; the output states the real one.

*--since* _moment_, *--until* _moment_
	A span of the past, across restarts and reboots; see *perfcount-archive*(5). Totals are
	then those of the span. Without *--until* it ends now. Without *--since* it begins
	*--last* before its end, or else where the archive does. It can be split only by cgroup. Not for *watch* or *--prometheus*.

*--raw*
	Show counts in the counter's own unit, beside the count as the kernel gave
	it and the times for which it was enabled and running.

*--max-age* _time_
	Accept a reading this old. An ordinary user otherwise gets the last public
	reading, which may be up to *PublicInterval=* old; *--max-age 0*
	waits for the next.

# JOBS

A service that was restarted has a job for each run. Ordinary users see their own jobs;
*perfcount-jobs*(7) says whose each is.
Each set gets a table, oldest first. If there are no jobs, standard error says
why and the status is 0.

*--cgroup* _glob_
	Only the jobs whose path matches. May be repeated.

*--uid* _user_
	Only this user's, by name or number.

*--since* _moment_, *--until* _moment_
	Those that ran at some time in that span, archived ones included, up to 200,000.
	Each has the totals of its whole life.

*--sort* _name_
	By an event or a metric, named in full or by its heading, or by *start*,
	*end* or *duration*: the largest or latest first, and jobs without a value
	last. *name* sorts by name. Any other _name_ is a mistake, unless there are no
	jobs to sort.

*--top* _count_
	Only the first _count_ jobs, over all sets. Without *--sort*, those with the
	most CPU time, or else the most of the first event.

*--full-paths*
	Show paths in place of short names.

*--json*
	Print one object, whose array *jobs* has *set*, *cgroup*, *uid*, *start_ms*,
	*end_ms*, *duration_ms*, *events* and *metrics* for each; see *perfcount-protocol*(7). *uid*
	is null for nobody's job, and *end_ms* while it runs.

*--csv*
	Print a row for each event and metric of each job. *start* and *end* are in
	seconds since 1970, and *nested* and *found_running* are 0 or 1. The other
	columns are *set*, *cgroup*, *uid*, and those of the same names under *OUTPUT*.

JSON and CSV have full paths and exact numbers. The table rounds times, and
counts from 100,000 up. On a terminal it cuts long names and leaves out, with a
note, the columns that do not fit. *+* marks a job inside another, whose numbers
include it, and *<* one that ran before counting began. *>* before a duration means "at least": the
job ran before counting began, or after it ended.

[[ *Cgroup*
:< *Short name*
|  a systemd unit
:  its name, with escapes undone
|  docker-ID.scope, docker/ID
:  docker: and 12 characters of the ID
|  libpod-ID.scope
:  podman: and the same
|  cri-containerd-ID.scope, crio-ID.scope, kubepods/.../ID
:  k8s: and the same
|  lxc.payload.NAME
:  lxc:NAME
|  machine-qemu-N-NAME.scope
:  vm:NAME
|  job_7
:  job_7
|  user-1000.slice
:  user: and the account's name

Other cgroups keep their paths, as do two that would get the same name. Users
name the cgroups inside their own, so judge a job by its user and its path.

# BPF PROGRAMS

*perfcount bpf* shows each program's id, name, type and tag as *bpftool*(8) does, the user
who loaded it, the size of its instructions, its BTF object, and its functions as named there.
Then come the BTF objects. What is unloaded meanwhile is left out.

*--stats* switches the kernel's statistics on for that time, an hour at most. It adds each
program's runs, the mean time of one, and its share of one CPU, and puts the most costly first.
The daemon's own programs are among them: *on_switch* is what the set _jobs_ costs.

```
$ perfcount bpf --stats 1s
Runs in 1s; 100% is one whole CPU.

ID  PROGRAM    TYPE     RUNS  NS/RUN     %CPU  TAG               ...
31  on_switch  tracing   564     813   0.0458  daebf051de2bf657  ...
33  on_exec    tracing    12   1,306  0.00157  1a4354d085752b96  ...
```

- Statistics are on for the whole machine, and slow each run by about 0.1 µs. They go off when the
  time is up, or when the client or the daemon ends in any way.
- If something else has statistics on too, the runs include those made while the programs were being listed.
- The kernel books a program that is reached by a tail call, or that replaces a function, to its caller.
- A listing may take 32 MiB, which is over 100,000 programs.

The kernel wants CAP_SYS_ADMIN for all this. The daemon holds that where counting needs it, as at
Debian's *kernel.perf_event_paranoid* of 3. Elsewhere, set *Probe=trusted* in
*perfcountd.conf*(5) and restart it. Until then the status is 4.

# SELFTEST

*selftest* takes under 10 seconds, and prints a line for each check, or for each
one named: *ok* or *wrong* with the count and the expected answer, or *absent*
with the reason. A check is absent if the machine lacks the counter, if you may
not count it, or if the machine is too busy to tell. The status is 1 if any is
wrong.

A check that fails is tried again with longer work. It is wrong only if it
fails at least twice and never passes.

[[ *Check*
:[ *Compared with*
:< *Passes*
|  page-faults
:  fresh pages touched
:  100 to 105%
|  task-clock
:  the thread's CPU clock
:  90 to 110%
|  context-switches
:  *getrusage*(2)
:  exactly
|  software-group
:  the first two, in one group
:  as above
|  tracepoint
:  calls of *getppid*(2)
:  exactly
|  breakpoint
:  writes to an address
:  exactly
|  tsc
:  the TSC, for *msr/tsc/*
:  90 to 110%
|  instructions, branches
:  a loop of known length
:  98 to 105%
|  branch-misses
:  half of some random branches
:  65 to 180%
|  cache-misses
:  loads of evicted lines
:  60 to 800%
|  cycles
:  a chain of one-cycle steps
:  90 to 180%; to 400% with SMT or in a guest
|  cycles
:  *msr/aperf/*, except in a guest
:  80 to 120%
|  ref-cycles
:  the TSC
:  60 to 115%; to 160% in a guest
|  topdown
:  *slots*, for the four shares
:  90 to 110%
|  topdown
:  the loop, for the slots that retire
:  70 to 185%
|  group
:  the loop, and the event alone
:  98 to 105%, 90 to 110%
|  multiplexing
:  the loop, for the mean of 16 to 64 estimates
:  75 to 130%
|  hybrid
:  the loop, run on each kind of core in turn
:  98 to 105%
|  energy
:  _/sys/class/powercap_, for the packages
:  85 to 115%
|  memory
:  64 MB read from memory
:  65 to 170%; no upper limit on a busy machine
|  system-set
:  the clock, on one CPU
:  75 to 130%
|  cpu-set
:  the thread's own cycles, on its CPU
:  85 to 160%

The limits widen by what the calls to the daemon, other tasks or a hypervisor may
have added, and to 75 and 130% for a count that was scaled. Where there is
nothing to compare a count with, as for energy without powercap, it need only be
physically possible; the line then shows a range.

On a hybrid machine the checks from *instructions* to *topdown* run on each kind
of core, and are shown as in *cycles:cpu_atom*. *memory* runs only where the set
*memory* is open. Work of known length exists for x86-64 and arm64. Elsewhere,
and on an x86 that QEMU emulates in software, only the checks against time or against other
counters are made.

*--json* prints one object, without the host's name:

[[ *Key*
:< *Contents*
|  version, daemon_version
:  of *perfcount* and *perfcountd*
|  kernel, arch, cpu_model, cpuid, online_cpus
:  as in *perfcount info*
|  virtualized, emulated, trusted, elapsed_ms
:  how it ran
|  checks
:  by name: *result*, *reason* if absent, *attempts*, *elapsed_ms*, *comparisons*
|  comparisons
:  each has *what*, *counted*, *source*, *ok*, and *expected*, *low* and *high* or null

# OUTPUT

In a table, a number is exact unless it is marked, and the reason for each mark
follows the table. A total and its rate are marked apart: an old hole marks the
total for good, and the rate only while its window overlaps the hole.

[[ *Mark*
:[ *State*
:< *Meaning*
|  ~
:  scaled
:  an estimate: the hardware was shared
|  >
:  partial
:  too low: some of the time was not counted
|  -
:  not_counted, unsupported, failed
:  there is no value

*--csv* prints a heading and then one row for each event and metric, in each
part, at each time. A field with no value is empty.

[[ *Column*
:< *Contents*
|  time
:  seconds since 1970
|  set, part, name
:  what was counted; the part is empty without *--by*
|  kind
:  count, gauge or metric
|  state
:  counted, or one of those above; in a window, that of the delta
|  value, unit
:  the total, level or metric; scaled to the unit unless *--raw*
|  window_seconds, delta, per_second
:  the window, and the change in it
|  raw, enabled_ns, running_ns
:  with *--raw* only

No output follows the locale, except the numbers in *stat*'s default
layout. In names, control characters and bytes that are
not UTF-8 are written as in *\\x1b*. A CSV field is quoted as in RFC 4180 where
it needs to be, and text that a spreadsheet would take for a formula gets an
apostrophe before it.

# ENVIRONMENT

*PERFCOUNT_SOCKET*
	The daemon's socket, unless *--socket* is given. The default is
	_/run/perfcount/io.perfcount_.

*PERFCOUNT_TIMEOUT*
	How long the daemon may stay silent; 10s by default. Where a reply may
	rightly take longer, as in *watch*, *perfcount* waits for as long as the
	daemon answers other calls.

# EXIT STATUS

[[ 0
:< done
|  1
:  failed, or *selftest* found a counter wrong
|  2
:  a mistake on the command line
|  3
:  the daemon is unreachable or silent
|  4
:  not allowed
|  5
:  *get* has no value to give, or nothing is kept of the span, or *compare* has none to judge
|  6
:  *compare* found a rise above a bound

*stat*, *record* and *lease* return their command's status: 128 plus the signal if one
ended it, 126 if it cannot be run, and 127 if it is not found. Any failure of
their own is 125. *check* has the statuses of a plug-in.

# EXAMPLES

Context switches on each CPU:

	perfcount read system --by cpu -e cs

A number for a script:

	faults=$(perfcount get system page-faults --rate --last 1m) || exit

An alert when instructions per cycle fall:

	perfcount check cpu ipc --last 5m -w 0.5: -c 0.2:

Yesterday's instructions per cycle:

	perfcount get cpu ipc --since yesterday --until today

# SEE ALSO

*perfcount-howto*(7), *perfcount-stat*(1), *perfcount-compare*(1), *perfcount-record*(1),
*perfcount-report*(1), *perfcount-top*(1), *libperfcount*(3), *perfcountd.conf*(5), *perfcount-archive*(5),
*perfcount-events*(7), *perfcount-jobs*(7), *perfcount-metrics*(7), *perfcount-probes*(7),
*perfcount-protocol*(7), *perfcount-security*(7), *perfcount-sharing*(7),
*perfcount-exporter*(8), *perfcountd*(8)
