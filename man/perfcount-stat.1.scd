perfcount-stat(1)

# NAME

perfcount-stat - count events in a command, process, service or CPU

# SYNOPSIS

*perfcount stat* [_options_] [*--*] [_command_ [_arguments_]]

# DESCRIPTION

*perfcount stat* takes the options of *perf-stat*(1) and reports in its layouts,
on standard error. The counters are opened by *perfcountd*(8), so it works
whatever *perf_event_paranoid* is. It follows the manual of perf 6.12. Each option
there, and each that perf 7.2 adds, works or is listed under *REFUSED OPTIONS*.

As in perf, a long option may be cut short while it stays unique, *--no-*_name_
takes back every *--*_name_ before it, and *--inherit*, *--aggr* and so on take
back the options that start with *--no-*. Of a repeated option the last counts,
but lists of events, metrics, tasks and cgroups add up.

Counting starts at the command's exec and includes its threads and children.
The command is a child of *perfcount*, never of the daemon, and has the
descriptors, environment and signals that it would have had alone. SIGINT, SIGQUIT,
SIGTERM, SIGHUP, SIGALRM, SIGUSR1 and SIGUSR2 sent to *perfcount* are passed on
to it. If Ctrl-C ends the command, it ends *perfcount* too once the report is
written, so that a shell leaves its loop. Once a signal has asked for an end, a reader
of the report that takes nothing for two seconds is given up on. If counting is cut short, by a setuid
exec or by the daemon going away, the report says so and the command runs on.

An ordinary user may measure their own processes, with software events and with
named hardware events in user mode, which are shown as in *cycles:u*. For whole
CPUs and cgroups they get no counters of their own. Those counts come from the sets that
they may read, or from their own jobs in a set with *Owner=*. A remark then says if the
sets leave out isolated CPUs, if *-I* is shorter than their *PublicInterval=*, or if a
default event is left out because no set counts it. See *perfcount-security*(7).

# EVENTS

*-e*, *--event*, *--pfm-events* _events_
	Count these; see *perfcount-events*(7), and for function calls
	*perfcount-probes*(7). May be repeated. Without *-e*,
	*-M*, *-T*, *-n* or *--topdown*, perf's default events are counted. *duration_time*,
	*user_time* and *system_time*, also written as in *tool/duration_time/*, give
	nanoseconds; the last two are known only for the whole run of a measured command.

*--filter* _filter_
	Filter the tracepoints of the *-e* before it. Of several, all must hold. For
	root only.

*-M*, *--metrics* _names_
	Compute these metrics or metric groups, and count the events they need.
	If this machine has none of those, and nothing else is asked for, that is a
	failure. See *perfcount-metrics*(7).

*--metric-no-group*, *--metric-no-merge*, *--metric-no-threshold*
	In order: do not count a metric's events as a group; do not share its counters
	with *-e* or another metric; do not count the events that only its threshold needs.
	The built-in top-down and memory metrics always share their events.

*--topdown*
	Show the top-down shares, at every level that is built in for the processor.

*--td-level* _level_
	Show those of this level alone, from 1 to 6. Levels that are not built in come
	from the event tables. 0 changes nothing.

*-T*, *--transaction*
	The same as *-M transaction*, a group of the event tables.

*-d*, *--detailed*
	Add cache events. Up to three times, for more.

*-n*, *--null*
	Leave out the default events. With no others it only takes the time, which
	needs no daemon, and with *-x*, *-j* or *-I* shows that as *duration_time*.

*--cputype* _type_, *--pmu-filter* _pmu_
	If this PMU has an event, count it there and on no other. *cpu\_* or *uncore\_* before
	the name may be left out, as in *--cputype atom*. With a kind of core, the
	events of other kinds are not supported.

*--all-user*, *--all-kernel*
	Count in that mode only.

*-i*, *--no-inherit*
	Leave out the threads and children that the targets create.

# TARGETS

With one of these, _command_ is not measured but sets the length. With no
_command_, counting ends when the targets do, or at SIGINT or SIGTERM. With
neither a target nor a command, the whole machine is measured.

*-p*, *--pid* _pids_++
*-t*, *--tid* _tids_
	Running processes or threads, separated by commas and numbered as in the
	caller's pid namespace. As in perf, *-t* is ignored beside *-p*; a remark
	says so.

*-u*, *--uid* _user_
	Every process that this user, given by name or number, has now. For your
	own uid that includes *perfcount*, so give a command or *--timeout*.

*-G*, *--cgroup* _cgroups_
	Cgroups, by their paths below the cgroup root. As in perf, the items of all *-G*
	lists are paired in order with the events of *-e*, and a single cgroup applies to
	all the events before it. An event whose item is empty or missing counts the
	whole machine. So *-e cycles -G web -a -e cycles* counts the cgroup and then
	the machine. A glob is one item, however many cgroups it matches.

	Two forms that perf refuses show every event for every cgroup: a cgroup that comes
	before its event; and a command without *-a* or *-C*, unless the list has an item
	for each event or an empty item. The events of *-M*, *-d* and *--topdown* are
	always shown for every cgroup.

	Cgroups and the machine are read one after the other: for an ordinary user,
	one *PublicInterval=* apart.

*--for-each-cgroup* _cgroups_
	Show every event for each of these. If the list has any of the signs
	*{}[]()|\*+?^$* and its items are not all existing paths, they are extended regular
	expressions. Each selects the cgroups whose path, without a leading slash, contains
	a match, in the order of their names. See *MaxRequestCGroups=* in
	*perfcountd.conf*(5).

*--unit* _units_
	The cgroups of these systemd units. Where the perf_event controller is on
	cgroup v1, units have no cgroup there, and cannot be measured.

*-a*, *--all-cpus*++
*-C*, *--cpu* _cpus_
	Every CPU, or a list such as *0-3,8*. Ignored with *-p*, *-t* and *-u*.
	On whole CPUs, *task-clock* and *cpu-clock* count the same, and a set with either
	serves both.

# TIMING

A bare number is milliseconds; *2s* and the like are understood too.

*-I*, *--interval-print* _ms_
	Report each interval, and once more for what is left at the end.

*--interval-count* _count_
	Stop counting after this many intervals. A command runs on to its end.

*--interval-clear*
	Clear the screen before each interval. Only for the default layout, on
	standard error.

*--summary*, *--no-csv-summary*
	After the intervals, report the whole run. With *-x*, those lines have
	*summary* in their first column, unless *--no-csv-summary* is given.

*--timeout* _ms_
	Stop after this long. A command is sent SIGTERM.

*-D*, *--delay* _ms_
	Start counting after this long. With *-1*, wait for *enable* from *--control*.
	*-I* and *--timeout* run from the end of the delay.

*--control* *fd:*_n_[*,*_ack_] | *fifo:*_path_[*,*_ack_]
	Take commands from a descriptor or FIFO, one a line, and write *ack* to the
	second once each has taken effect. See *CONTROL*.

*-r*, *--repeat* _count_
	Run the command this often, and report each mean with its standard error.
	With 0, report each run until interrupted. A run that loses the daemon is
	the last. With *-I*, each run has its own intervals, and *--summary* has the
	means. With no command, *--timeout* or *--interval-count* must end each run.

*--table*
	List the time of each run of *-r*. Only for the default layout.

*--pre* _line_, *--post* _line_
	Run this with */bin/sh* before each run, or after each that succeeds. It is
	not counted. If it fails, no further run is made and the status is 125.

*--warmup* _count_
	First run the command this often, and discard those counts, so that caches are
	filled. A warm-up that fails sets the exit status as any run does. Not with *-I*.

*-S*, *--sync*
	Call *sync*(2) before each run.

# REPORT

*-A*, *--no-aggr*, *--per-core*, *--per-cache*[*=L*_n_], *--per-cluster*, *--per-die*, *--per-socket*, *--per-node*
	A line for each CPU, core and so on, in each cgroup if there are any. They
	need whole CPUs or cgroups as the target. Of several, the first in this list
	counts. Caches are those of the last level, or of *L1* to *L4*, and are numbered
	by their first CPU. A set with *Method=bpf* cannot serve cgroups that are split so.

*--per-thread*
	A line for each thread that was attached, including the threads and children that it started.
	It needs *-p*, *-t* or *-u*. Root may also give *-a*, for every thread of the
	machine that counted more than 0.

*--no-merge*
	A line for each PMU of an event that has several, as in *cycles [cpu_atom]*.
	On whole CPUs it implies *-A*, unless another split is given.

*--metric-only*
	No counts, but a column for each metric, under a line of headings: those of
	*-M* if it is given, and else all that the events give. A metric
	without a value is *-*, an empty field with *-x*, and *none* with *-j*, where
	the headings are the keys.

*--no-scale*
	Show counts as read, without making up for the time in which the hardware
	was shared.

*-x*, *--field-separator* _separator_
	perf's CSV layout. The columns are: time (with *-I*), part, its number of
	CPUs (for cores and larger), value, unit, event, cgroup (with *-G*),
	variance (with *-r*), running time, running percentage, metric, and the
	metric's unit.

*-j*, *--json-output*
	perf's JSON layout: one object a line.

*-B*, *--big-num*, *--no-big-num*
	The default layout has the decimal point and the grouping of *LC_NUMERIC*.
	*--no-big-num* leaves out the grouping, and *-B* puts commas between thousands
	where numbers would be as in the C locale. CSV and JSON never follow the locale.

*-o*, *--output* _file_, *--append*, *--log-fd* _fd_
	Report to a file, to its end, or to an open descriptor. In a file, a line
	*# started on* comes first, except with *-j*.

*--quiet*
	Write no report and no remark. Failures are still reported.

*--scale*, *--hybrid-merge*, *--no-affinity*
	These ask for what *perfcount* does anyway.

*--save* _file_
	Also save each repetition's counts, for *perfcount-compare*(1).

*-v*, *--verbose*
	Show each *perf_event_attr* as it was opened, and every remark in every layout.

*--strict*
	Exit with 125 unless every event was counted exactly and throughout, on
	every CPU asked for, and every metric asked for has a value. For gating CI on counts.

An event with no value is shown as *<not supported>* or *<not counted>*. A
running percentage below 100 marks a count that is an estimate, or that has a
hole. The *#* column holds metrics, or else the rate for each second of
*task-clock* or *cpu-clock*.

Remarks below the report say why anything did not count. With *-x* or *-j* they
go to standard error if the report goes elsewhere. If both would share standard
error, they are written as lines that start with *#*, or as objects with the one key *note*.
They are then limited to counts that failed, are too low, were cut short, or cover other
CPUs or intervals than were asked for.

# CONTROL

*enable*, *disable*
	Start or stop counting all events.

*enable* _event_, *disable* _event_
	The same for the events that are shown by this name, and for the groups that
	they lead. While others count, a disabled event keeps its place on the PMU,
	and what it counts is left out. *duration_time*, *user_time* and *system_time*
	cannot be switched.

*evlist* [*-v* | *-g* | *-F*]
	List the events on standard error: with their attrs, in their groups, or with
	their sampling period of 0.

*stop*
	End the counting and the repeats, and write the report. A command runs on to
	its end.

*ping*
	Do nothing.

As in perf, each of these is acknowledged even if its argument is wrong, which a
message then says. Any other line, *snapshot* too, gets a message and no *ack*.

# RUNNING AS PERF

For tools that have the name *perf* built in, _/usr/lib/perfcount/perf_ is a link to
*perfcount*. Put its folder first on the path for that tool alone, or give the tool the
link itself:

	PATH=/usr/lib/perfcount:$PATH ./benchmark.sh

Under that name *perfcount* serves *stat*, *list*, *record* and *version*, and refuses
other commands. It finds the daemon by *PERFCOUNT_SOCKET* or at the default path. *stat*
then follows perf more closely:

- Of a repeated *-p*, *-t* or *--for-each-cgroup*, the last counts.
- *--topdown* implies *--metric-only*, and *-A* implies *--no-merge*.
- *-B* adds no commas of its own, and the heading names no cgroup.
- With *-x*, the time of *-I* is not padded to 16 characters.
- *Events enabled* and the like are written to standard error, as otherwise only
  with *-v*.

# REFUSED OPTIONS

[[ *Option*
:< *Why*
|  *record*, *report*
:  Unlike *perf stat record*, it keeps no counts in _perf.data_; use *--save*. To measure a command of such a name, put *--* before it.
|  *-g*, *--group*
:  perf has dropped it too. Write the group in braces.
|  *-b*, *--bpf-prog*
:  The daemon attaches nothing to another's BPF program.
|  *--bpf-counters*, *--bpf-attr-map*
:  The daemon shares counters in its own way; see *perfcount-sharing*(7).
|  *--iostat*
:  PCIe ports are not mapped to counters. Name the *uncore_iio* events.
|  *--smi-cost*
:  It would set *freeze_on_smi* for the whole machine. Count *msr/smi/*.
|  *--percore-show-thread*
:  The term *percore* has no effect here. Use *--per-core*.
|  *--record-tpebs*, *--tpebs-mode*
:  Retirement latencies come from samples, and *stat* takes none.

Options that would have no effect are refused too: *--table* with *-x* or *-j*, and
*-D -1* without *--control*.

# WHAT CAN BE LOST

Both of these are holes. They lower the running percentage, get a remark and fail
*--strict*, in the intervals in which they happened.

*Threads born during an attach*
	A thread that starts while the others' counters open may or may not inherit
	them. The attach is then repeated so that none does. If no repeat succeeds,
	the time for which those threads run is a hole in the total; the lines of
	*--per-thread* are whole. The attach waits up to 50 ms for them to end.

	If they are more than 512, or come too fast to be followed, all time is a
	hole until a reading finds no thread that is newer than the attach, and no
	child process. Orphans that they left behind are missed from then on.

	If a process keeps starting threads, the attach stops after
	4 s. The rest are part of that hole, and have no line of their own.

*Setuid, setcap and unreadable programs*
	The kernel stops counting a task that executes one, without notice. The
	daemon finds that by the target's new name and ids, by setuid descendants
	that are alive at a reading, and by CPU time that the counters did not see.
	With *-p*, *-t* and *-u*, *perfcount* asks for a reading every 100 ms.

	The check of CPU time notices a loss of about 40 ms or more, and takes two
	descriptors a thread. Beside work with many page faults, context switches or
	execs, the loss must be larger: up to that work's system time, or about a third of
	the time of processes too short for the kernel's tick to see. It is not tried on more than 8
	processes, or on one that has more than 64 threads with its descendants. It
	misses orphans, and what a process did between the last reading and being
	reaped. It can miss a tiny static program, of some 30 page faults in all.

# DIFFERENCES FROM PERF

- _.perfconfig_ is not read. Of perf's *tool* events there are only *duration_time*,
  *user_time* and *system_time*.
- JSON has the keys of perf 6.1 and 6.12, and *metric-value* is a number, as in 6.1.
- A command that a signal ends, that of *--timeout* too, gives 128 plus the
  signal, where perf gives 0. With *-r*, the status is that of the last run that
  failed.
- A task or cgroup that did not run counts a true 0, not *<not counted>*.
- CSV fields are quoted where they need to be, and JSON strings are escaped.
- An event's counts on the core types of a hybrid machine are added up, each
  scaled to the time that the task spent on that type.
- The daemon's sets make room for a measurement; see *perfcount-sharing*(7).

# EXIT STATUS

The command's, or 0 if there is none; 126 if it cannot be run, and 127 if it is
not found. 125 means that *perfcount* failed, or that *--strict* was not met. If
the counters cannot be opened, the command is not run. A report that cannot be
written is a failure, unless it goes to standard error and there is a command.

# EXAMPLES

	perfcount stat -- make

Ten runs, for the variance:

	perfcount stat -r 10 -e task-clock,page-faults -- ls /

Each thread of a running process, once a second:

	perfcount stat -p 1234 --per-thread -I 1000

One phase of a script:

```
mkfifo control ack
cat > phases <<'END'
echo enable > control; head -n 1 ack > /dev/null
ls -R /usr > /dev/null
echo disable > control; head -n 1 ack > /dev/null
END
perfcount stat -D -1 --control fifo:control,ack -- sh phases
```

# SEE ALSO

*perfcount*(1), *perfcount-compare*(1), *perfcount-record*(1), *perf-stat*(1), *libperfcount*(3),
*perfcount-events*(7), *perfcount-metrics*(7), *perfcount-probes*(7), *perfcount-security*(7),
*perfcount-sharing*(7)
