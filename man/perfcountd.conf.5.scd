perfcountd.conf(5)

# NAME

perfcountd.conf - the configuration of perfcountd

# SYNOPSIS

_/etc/perfcount/perfcountd.conf_++
_/etc/perfcount/perfcountd.conf.d/\*.conf_

# DESCRIPTION

The main file is read first, then the drop-ins in the order of their names. None
has to exist. *perfcountd --check* validates them, and
*perfcountd --print-config* prints the result.

A line is a section's header, _Key_*=*_value_, or a comment that starts with *#*
or *;*. Keys and section kinds ignore case. Spaces round the *=* and quotes round
a whole value are dropped. The file is UTF-8, with any kind of line ending.

A section with an existing set's name amends that set. List keys append, and an
empty value clears them. Their items are separated by spaces or commas. In
*Events=*, those inside braces and between a PMU's slashes belong to the item.

An item may stand in single or double quotes, and may then hold spaces, commas,
*#* and *;*. There are no escapes. Since quotes round a whole value are dropped
first, *"a b"* alone is two items; for one, put a comma after it, as in
*Access="@domain users",*. A comment after a value is an error, and so is a quote
that is not closed or that encloses only a part of an item.

A duration is written as in *500ms*, *10s* or *1h 30m*; a bare number is seconds.
A size may end in *K*, *M* or *G*, which are powers of 1024.

One file can serve a mixed fleet. An event, metric, user or group that this
machine lacks is a warning, and the event reads as *unsupported*. But a running
set does not lose a metric to a change in the metric files; see *perfcountd*(8).

A user or group in *Access=* or *TrustedGroup=* that the name service does not know,
as may happen with SSSD at boot, is admitted as soon as it is found. It is looked up
again every second for ten seconds, then every ten seconds for ten minutes, and
then every minute. A name that has been found keeps its number until a reload.

# [Daemon]

*TrustedGroup=*
	Members of this group are trusted, as are root and the user who started
	the daemon. The default is *perfcount*; empty means no group. See
	*perfcount-security*(7).

*PublicInterval=*
	The least time between two readings of a set that ordinary callers can
	see. The default is 100ms.

*Measure=*
	*everyone*, the default, or *trusted*: who may open measurements, and so
	use *perfcount stat* and the counters of *libperfcount*(3).

*Sample=*
	*nobody*, the default, *trusted* or *everyone*: who may sample their own
	tasks with *perfcount-record*(1). A reload narrows it at once, but only a restart
	widens it. Read *perfcount-security*(7) first.

*Probe=*
	The same, for counting function calls and SDT probes; see *perfcount-probes*(7).
	*everyone* also lets ordinary users set breakpoints. With any value but *nobody*, the
	opener keeps CAP_SYS_ADMIN, which *perfcount bpf* needs too.

*DefaultSets=*
	With *no*, only the built-in sets that have a section of their own are
	opened.

*CountGuests=*
	With *no*, hardware events leave out what virtual machines do. The default,
	*auto*, is *no* under KVM's mediated PMU, which would start no guest otherwise,
	and else *yes*. See *perfcount-sharing*(7).

*EventTables=*
	Where perf's tables of vendor events and metrics are: the absolute path of a
	_pmu-events_ folder, or of the output of *perf list --json --details*. Empty, the
	default, means the cache that *perfcount-tables.service* fills. See
	*perfcount-events*(7).

## Limits

Past a limit, the client gets the error *LimitExceeded* with the key's name.
Those marked _uid_ are charged to the caller's uid over all its connections.

[[ *Key*
:[ *Default*
:< *Limits*
|  *MaxRequestBytes=*
:  64K
:  one request
|  *MaxRequestDepth=*
:  16
:  the nesting of its JSON
|  *MaxRequestEvents=*
:  1024
:  its events, glob matches included
|  *MaxRequestGlobs=*
:  64
:  its cgroup globs. From their first wildcards on, they may have four times this many bytes in all
|  *MaxRequestCGroups=*
:  256
:  the cgroups and units that it measures
|  *RequestTimeout=*
:  10s
:  the time from a request's first byte to its last
|  *ShortestInterval=*
:  10ms
:  a stream's interval
|  *MaxConnections=*
:  2048
:  connections (uid)
|  *MaxMeasurements=*
:  256
:  open measurements and recordings (uid)
|  *MaxProbes=*
:  64
:  the addresses probed (uid); also those of one request, for trusted callers too
|  *MaxDescriptors=*
:  16384
:  counters, connections and descriptors sent (uid)
|  *MaxQueuedBytes=*
:  16M
:  unread replies and waiting requests (uid)
|  *MaxHeldBytes=*
:  128M
:  what streams and measurements keep: requests, events and readings (uid)
|  *MaxTotalBytes=*
:  1G
:  queued and held bytes, for all ordinary users together
|  *MaxSampleRate=*
:  10000
:  the frequencies of all sampled events together (uid)
|  *MaxRingBytes=*
:  64M
:  memory locked for recordings: 64K to 4M for each, on each CPU (uid)
|  *MaxCGroups=*
:  64
:  the cgroups that one set with *Method=kernel* counts
|  *MaxEndedCGroups=*
:  256
:  the ended cgroups that one set remembers
|  *MaxHistoryBytes=*
:  1G
:  the history of one set
|  *MaxArchiveBytes=*
:  256M
:  the archive of all sets, with its journal; at least 256K
|  *MaxExporterRequestBytes=*
:  8K
:  one HTTP request to *perfcount-exporter*(8)
|  *MaxExporterConnections=*
:  64
:  its connections; past this the oldest is cut
|  *MaxExporterScrapes=*
:  8
:  its scrapes that wait for the daemon

Of descriptors, of *MaxTotalBytes=*, and of the unit's *LimitMEMLOCK=*, an ordinary user may
hold no more than half of what the others have left. A recording takes smaller rings
before it is refused. Of the limits marked _uid_, only *MaxQueuedBytes=*,
*MaxSampleRate=* and *MaxRingBytes=* bind trusted callers. All the uids of a range in
_/etc/subuid_ share one quota, apart from its owner's, unless the range is root's. That file is
read at the start and at each reload.

Held bytes are an estimate on the high side. Beyond them, a connection costs the
daemon up to 10K. So by default one uid can make it take at most about 200M: its
queued bytes, for which buffers may be twice as large, its held bytes and its
connections.

# [Set NAME]

A name has up to 63 letters, digits, *\_*, *-* and *.*.

*Events=*
	A list of events in perf's syntax; see *perfcount-events*(7). It may be
	repeated. Events in *{*braces*}* are a group: they count over exactly the
	same time, and cost one read for each CPU.

*Filter=*
	A tracefs filter for the tracepoints of the *Events=* line before it.

*Metrics=*
	A list of metrics or metric groups, whose events are opened too; see
	*perfcount-metrics*(7).

*Access=*
	A list of who may read the set besides trusted callers: *everyone*,
	users, and *@*groups, by name or number. The default is *trusted*, which
	is nobody else. The first *Access=* for a built-in set replaces its own.

*CPUs=*
	A list such as *0-3,8*, or *all*. By default the set counts on every CPU
	but the isolated ones (*isolcpus=*, *nohz_full=*), since reading a CPU
	interrupts it; readings name those in *omitted_cpus*. An uncore event
	counts the sockets, caches or cores that the CPUs are in.

*CGroups=*
	A list of globs. The set then counts each cgroup that matches, and follows
	them as they start, stop and restart. Paths are below the cgroup root. A
	*\** stays within one level, a level that is just *\*\** stands for any
	number of levels, and a backslash is an ordinary character. Uncore events
	are refused here.

	A cgroup's count includes its descendants; one that lies inside another
	match is shown, and not added to the total again. An ended cgroup stays
	readable for a while without counting towards *MaxCGroups=*, and its counts stay in the
	total for good.

*Method=*
	How cgroups are counted: *kernel*, the default, or *bpf*, which misses no short
	job and costs less, but cannot split a cgroup by CPU. See *perfcount-jobs*(7).

*Owner=*
	*directory* or *tasks* shows a caller whom *Access=* does not admit their own
	cgroups. The default is *none*. See *perfcount-jobs*(7).

*MaxCGroups=*
	The most cgroups that this set counts. *perfcount status* shows how many are left out,
	and while any are, the total of the whole set is *partial*. With *Method=bpf*
	the default is 4096 and the most 65536, and those left out are counted in *other*.
	Such a set also remembers that many ended cgroups, or 256 if that is more, unless
	*MaxEndedCGroups=* has another value than its default.

*Interval=*
	How often the set is read by itself, which feeds the history and finds dead
	counters. The default is 10s, and with top-down events it is at most 4s.

*History=*
	How long those readings are kept. The default is 1h, and the most is
	100,000 readings. Each takes 48 bytes, 48 more for each event, and 8 plus
	48 an event for each cgroup. All readings have room for as many cgroups as
	the widest one kept, and up to a quarter more.

	A *History=* that would pass *MaxHistoryBytes=* with *MaxCGroups=* cgroups is
	an error. If the history reaches that limit all the same, with ended cgroups
	or the default length, its oldest readings go. With *Method=bpf* the default is
	10min, or as much of that as fits in 6M.

*Archive=*
	How long the set's counts are kept on disk, up to 3660d; see *perfcount-archive*(5). The
	default is 30d for a built-in set, and for others 0, which keeps nothing. A month is
	written *1month*, not *1M*.

*ArchiveInterval=*
	The archive's finest step, from 10ms to 1d, and never below *PublicInterval=*. The default is 1min.

*PublicInterval=*
	Overrides the one under *[Daemon]*, for this set.

*Share=*
	The part of the time in which the set holds core counters, from *1%* to *100%*.
	Below 100% it counts for that part of about every two seconds, unless someone
	watches it, and its values are *scaled*. The default is 100%, and 10% for
	*topdown* with no events added. It is an error on a set without core events. A
	group with a core event stops and starts as a whole. A core event outside any group is
	opened anew for each turn, so put core events in braces.

*Enabled=*
	With *no*, the set is not opened.

# BUILT-IN SETS

[[ *Set*
:[ *Access*
:< *Events*
|  system
:  everyone
:  cpu-clock, context-switches, cpu-migrations, page-faults, major-faults
|  cpu
:  everyone
:  cycles, instructions
|  topdown
:  everyone
:  top-down, from Ice Lake, Zen 4 and Neoverse N2 on; *Share=10%*
|  energy
:  trusted
:  RAPL, where the machine has it
|  memory
:  trusted
:  memory-controller traffic, where the machine has it; see below
|  branches
:  trusted
:  branches, branch-misses; off by default
|  cache
:  trusted
:  cache-references, cache-misses; off by default
|  services
:  trusted
:  cpu-clock, page-faults, cycles, instructions and cache-misses of each service, container and VM, by *Method=kernel*; off by default
|  jobs
:  trusted, and owners
:  every service, session, container and batch job; see *perfcount-jobs*(7)

Over whole CPUs, cpu-clock runs whether a CPU is busy or idle. It is the time
counted; *cpus_utilized* says how busy they were.

## Sets that wait to be asked for

Some built-in sets are not open at first, and *perfcount status* says why. Such a set opens
when a caller whom it admits names it, as in *perfcount read memory*, and then stays open
until the service is stopped. *Enabled=yes* opens it from the start, which the exporter
needs, since a scrape names no set. They are:

- *topdown* on AMD and Arm, while a set other than *cpu* has core events. That set would
  become an estimate.
- *memory* on AMD without *amd_umc*, where it takes turns on all of the fabric's counters.
- *memory* on Intel, where it can crash the kernel, as follows.

Linux oopses if an event is open on one of Intel's memory-mapped uncore boxes, even a
stopped one, when the last CPU of its socket or die goes offline. A suspend does that too.
The fault is in every kernel from 5.10 to 7.3, and concerns the memory controllers of Ice
Lake and later servers, and of Tiger Lake and later clients. With a single die, only
Linux 6.11 to 7.2.12 has it, and 6.12 only before 6.12.114.

Before taking a socket offline, close *memory* with
*Enabled=no* and a reload. Sets of your own and measurements on those boxes are as
dangerous, and the daemon does not hold them back.

# EXAMPLES

```
[Daemon]
PublicInterval=500ms

[Set scheduler]
Events={context-switches,cpu-migrations},sched:sched_wakeup
Access=@developers alice
Interval=5s

[Set big-writes]
Events=syscalls:sys_enter_write
Filter=count > 65536

[Set services]
Enabled=yes
Access=@developers
```

# SEE ALSO

*perfcount-archive*(5), *perfcount-events*(7), *perfcount-howto*(7), *perfcount-jobs*(7),
*perfcount-metrics*(7), *perfcount-security*(7), *perfcount-sharing*(7), *perfcountd*(8)
