perfcount-events(7)

# NAME

perfcount-events - how to name the events that perfcount counts

# DESCRIPTION

*Events=* in *perfcountd.conf*(5), *-e* of *perfcount stat* and *perfcount record*,
*perfcount explain* and *libperfcount*(3) take a list of events in the syntax of *perf stat -e*, with commas between.
*perfcount list* shows what can be counted on this machine. *perfcount explain*
shows what a text resolves to, and why an event does not count.

An event is reported under its text as written, or under its *name=* term. A
repeated name gets *#2*, *#3* and so on. Numbers are decimal, or hexadecimal
after *0x*. Case does not matter in generic and vendor names, aliases and the
terms of a PMU's format.

# EVENTS

## Hardware

*cycles* (*cpu-cycles*), *instructions*, *cache-references*, *cache-misses*,
*branches* (*branch-instructions*), *branch-misses*, *bus-cycles*, *ref-cycles*,
*stalled-cycles-frontend* (*idle-cycles-frontend*) and *stalled-cycles-backend*
(*idle-cycles-backend*). The kernel maps each to an event of the processor, if
it has one.

## Software

*cpu-clock* and *task-clock*, in nanoseconds; *page-faults* (*faults*),
*minor-faults*, *major-faults*, *context-switches* (*cs*), *cpu-migrations*
(*migrations*), *cgroup-switches*, *alignment-faults*, *emulation-faults*,
*dummy* and *bpf-output*. These need no PMU.

## Caches

A cache, then an operation and a result in either order, with hyphens between:
*LLC-load-misses*. The operation is a load and the result an access, unless
given.

[[ *Cache*
:[ *Also written*
:< *Operations*
|  L1-dcache
:  l1-d, l1d, L1-data
:  all
|  L1-icache
:  l1-i, l1i, L1-instruction
:  load, prefetch
|  LLC
:  L2
:  all
|  dTLB
:  d-tlb, Data-TLB
:  all
|  iTLB
:  i-tlb, Instruction-TLB
:  load
|  branch
:  branches, bpu, btb, bpc
:  load
|  node
:  none
:  all

The operations are *load* (*loads*, *read*), *store* (*stores*, *write*) and
*prefetch* (*prefetches*, *speculative-read*, *speculative-load*). The results
are *refs* (*Reference*, *ops*, *access*) and *misses* (*miss*).

## Events of a PMU

_PMU_/_TERM_[=_VALUE_],.../ names an event by what the kernel describes in
_/sys/bus/event_source/devices/PMU_:

```
cpu/event=0x0e,umask=1,inv,cmask=1/
cpu/mem-loads,ldlat=30/u
power/energy-pkg/
hv_24x7/PM_PB_CYC,chip=2/
```

A term is a field of the PMU's _format_ folder, and is 1 without a value. One
term may instead name an event: an alias from the _events_ folder, a generic
event, a vendor event or a raw code. The other terms then replace its fields.
An alias brings its scale and unit, and may be a gauge: a level that can fall. A field that the alias
gives as *?* must be supplied. An alias can also stand alone, as *mem-loads*.

The PMU's name may be a glob, and may leave out *uncore\_* before it and the number of the
_box_, one of several like PMUs, after it. *imc/cas_count_read/* is the sum over *uncore_imc_0*,
*uncore_imc_1* and the rest, and *--by pmu* shows them apart. An alias that
stands alone and is found on different kinds of PMU gives an event for each
kind, unless the cores have it.

## Vendor events

The names in processor manuals and in *perf list*, such as *l1d.replacement*,
*UNC_M_CAS_COUNT.RD* and *ex_ret_ops*, come from perf's tables: see *EVENT TABLES*.
A name is looked for among the PMU's aliases, then in those tables, and last in libpfm4.
*perfcount explain* says which answered: *sysfs*, *built-in*, *tables* or *libpfm4*.

## libpfm4

The daemon loads this library when a name is found nowhere else. It also answers for its
own spelling, as in *L1D:REPLACEMENT:c=2*. For AMD it has the manuals' titles
(*RETIRED_OPS*), and perfcount adds the mnemonics that perf's core metrics for Zen 4 use.
*perfcount list* shows its names where there are no tables, and for the argument *pfm*.

Its spellings of the kernel's own events need no library: *perf::page-faults*,
*PERF_COUNT_HW_CPU_CYCLES* and *PERF_COUNT_HW_CACHE_L1D:READ:MISS*. They take perf's
modifiers, so write *:u* for its *:u=1*.

Two kinds of name are refused, since later versions of the library give them another
event's code: _TOPDOWN.\*\_SLOTS_ as a fixed counter, and free-running uncore counters.

From Sandy Bridge to Sapphire Rapids, a name in Intel's event files has Intel's
code or is unknown: where libpfm4 4.13 has another event's code, perfcount
corrects it. That library lacks many names, among them most offcore responses
before Ice Lake and the uncore from Ice Lake on.
These differences remain:

- *INST_RETIRED.ANY*, *CPU_CLK_UNHALTED.THREAD*, *UOPS_RETIRED.TOTAL_CYCLES* and
  *UNC_M_CLOCKTICKS* may have another code that counts the same, and
  *EXE.AMX_BUSY* has a *config1* that the kernel ignores.
- *LLC_LOOKUP* and Skylake's *TOR* events count nothing without a filter, so they
  get one that passes everything. A filter term replaces it. Skylake's
  *LLC_VICTIMS.TOTAL\_\** likewise select both local and remote lines.
- Some QPI and PCU events have the extra select bit 21, which perf's tables lack.
- Ivy Bridge's *UNC_P_FREQ_MIN_PERF_P_CYCLES*, Cascade Lake's
  *UNC_CHA_TOR_OCCUPANCY.ALL*, the deprecated *UNC_C_TOR\_\*.IRQ*, and on Zen 1
  and 2 *l2_pf\_\** and *ls_tlb_flush*, have libpfm4's code and not perf's.

Names that only libpfm4 has, and other processors, mean what its tables say.

## Raw codes

*rNNN* is a code of the core PMU, always in hexadecimal. _TYPE_:_CONFIG_ gives
those two fields of *perf_event_attr*. *perfcount explain* shows the name of a
code that has one.

## Tracepoints

_SYSTEM_:_NAME_, as in *sched:sched_switch*. Either half may be a glob, and each
match is an event of its own. *Filter=* and *stat --filter* restrict them.

## Breakpoints

*mem:*_ADDRESS_[/_LENGTH_][:_ACCESS_] counts accesses to an address in user
space. _ACCESS_ is *r*, *w*, *rw* (the default) or *x*. _LENGTH_ is 4 bytes by
default, and the size of a pointer for *x*. Ordinary users need *Probe=everyone*.

## Function calls and SDT probes

*uprobe:*_PATH_:_FUNCTION_, *usdt:*_PATH_:_PROVIDER_:_NAME_ and *sdt\_*_PROVIDER_:_NAME_
count in a command that *stat* launches. See *perfcount-probes*(7).

# LISTING

*perfcount list* shows the events and metrics that count on this machine, where *perf list*
also shows those that do not. It takes up to 64 arguments of 2 KiB in all, and lists what any of them selects:

[[ *Argument*
:< *Selects*
|  hw, hardware; sw, software; cache, hwcache
:  the generic events of that kind
|  pmu
:  the aliases in sysfs; in perf's layouts, the vendor events too
|  vendor; pfm
:  the vendor events; with pfm, libpfm4's too
|  tracepoint
:  the tracepoints, for trusted callers
|  raw; breakpoint
:  the ways to write those
|  metric, metrics
:  the metrics
|  metricgroup, metricgroups
:  the metrics by group; in perf's layouts, the groups' names
|  any other
:  what has it in its name, topic or metric group, or matches it as a glob

Case does not matter. *sdt* must be followed by a file, since there is no cache of probes.

*-a*, *--all*
	Add what cannot be counted here, each with the reason, and the deprecated events.

*--deprecated*
	Add the events that the tables mark so. JSON has them in any case.

*--unit* _pmu_, *--cputype* _type_
	Only the events of that PMU, and the metrics that use one. It is named as in an event,
	or is *software*, *tracepoint* or *tool*. The generic hardware and cache events belong
	to each core PMU. A _type_ may be *core* or *atom* for *cpu_core* or *cpu_atom*.

*-o*, *--output* _file_
	Write to _file_, once the daemon has answered.

*--json*
	Print the daemon's reply; see *perfcount-protocol*(7).

The options below print in perf's layouts, in place of perfcount's table. So does a link named
*perf*, under which *--json* means *-j*. These layouts also have *duration_time*, *user_time* and
*system_time*, under the topic *tool*.

*-d*, *--desc*, *--no-desc*, *-v*, *--long-desc*
	Print with the short descriptions, without any, or with the long ones.

*--details*
	Add each event's encoding, and each metric's formula and threshold.

*--raw-dump*
	Print the names alone, with spaces between and no line break. An event that has an
	alias is there under both, since versions of perf differ in which they print.

*-j*, *--perf-json*
	Print an array with the keys of *perf list -j*. With *--all*, an entry that does not
	count here has the reason as *Unavailable*. Unlike perf 6.12's, it heeds globs and *--unit*.

A later *--no-* before one of perf's flags takes it back. *--debug* is refused, since the
daemon tries the events and not the client; *--all* shows why each one failed.

```
perfcount list sw hw
perfcount list --unit uncore_imc --details
perfcount list --raw-dump metricgroups
```

# EVENT TABLES

perfcount ships no vendor tables. It reads perf's, with their metrics, when a name first
needs them.

## From the installed perf

No set-up is needed with perf 6.2 or later. *perfcount-tables.service* runs *perf list*
without privileges, and keeps the result as _/var/cache/perfcount/perf-list.json_, owned
by root. It runs beside each start of the daemon, and when perf or the machine's PMUs
change. It lists anew only if perf, the kernel, the processor or the PMUs differ.

The daemon does not wait for it. Sets and measurements take up new tables within 10 s, and
measurements at once if there were none before. A set whose events change begins a new
epoch. A cache that was written for another processor is not used.

## From elsewhere

Debian 12's perf 6.1 cannot list its tables. There, install a later perf, or set
*EventTables=* in *perfcountd.conf*(5) to one of these:

- the folder _tools/perf/pmu-events_ of Linux's source, or a copy, which holds _arch_.
  One copy serves a fleet of x86, arm64, POWER and s390 machines;
- the output of *perf list --json --details --deprecated* on a machine of the same kind.

The folder is the better source: *perf list* leaves out the metrics' constraints, the
groups' descriptions, and a metric's core type, which perfcount infers where it can.
A change inside a folder takes a reload.

## Trust and faults

Ordinary users may count any core event that has a name, so the tables are part of the
access rules. Each file and folder must be root's, writable by no other user, and readable
by the service's user. A daemon without privileges also trusts its own user's. The rules of
*perfcount-security*(7) still apply to whatever a name resolves to.

A wrong entry, or a value too wide for its field, makes only that event unusable, with the reason.
A file that is not trusted, is cut short, or has over 32 MiB is refused with its name, as are
more than 4,096 files, 65,536 events or 16,384 metrics. *perfcountd --check* and a reload
then fail, and tables that are in use stay. So does a reload that would leave a running set
without them.

An event has the code and scale that perf gives it, even where the tables are wrong. These
known faults get a note:

- Uncore names that have lost their unit mask, such as *unc_cha_tor_inserts.miss*, where that
  leaves two with one code.
- *LLC_LOOKUP* up to Skylake, and Skylake's *TOR* events, without the filter that they need.
- QPI's flits of groups 1 and 2, without the extra select bit.

libpfm4 has the last two right, so a set that names them changes when tables arrive.
*perfcountd --check* warns of each uncore name on which the two differ. A colon in place of
the dot, as in *UNC_C_LLC_LOOKUP:DATA_READ*, always asks libpfm4.

# TERMS OF EVERY EVENT

These go between slashes after any event, as in *cycles/name=clock/u*.

*name=*_TEXT_
	The name to report it under. In quotes it may hold commas, slashes and
	spaces.

*config=*, *config1=*, *config2=*, *config3=*
	A whole word of *perf_event_attr*.

*inherit*, *no-inherit*
	Whether a measurement counts it in the threads and children that the target
	creates.

*period*, *freq*, *time*, *call-graph*, *stack-size*, *max-stack*,
*branch_type*, *nr*, *overwrite*, *no-overwrite*, *aux-output*, *aux-action*,
*aux-sample-size*, *metric-id* and *percore* are accepted with a note, and have
no effect. For sums by core, use *--by core*.

# MODIFIERS

Modifiers follow one colon, or the closing slash: *cycles:uk*, *cpu/event=1/u*.

[[ *u*, *k*, *h*
:< Count only in user, kernel or hypervisor mode, or in those named
|  *G*, *H*
:  Count only in guests, or on the host
|  *I*
:  Do not count while the CPU is idle
|  *p*, *P*
:  Precision, up to *ppp*, or the highest there is; dropped if refused
|  *D*
:  Pinned: never share the hardware by turns
|  *e*
:  Exclusive: be the only group on the PMU
|  *W*
:  Weak: if the group does not open whole, open its members one by one; top-down events stay together

perf's *S*, *b* and *R* are refused.

Context switches, migrations and most tracepoints happen in kernel mode, so
*cs:u* could only read 0. Such an event is *unsupported*, with that reason.
Tracepoints that count with *:u* are those of *syscalls*, and uprobes in the
systems *uprobes*, *probe\_\** and *sdt\_\**.

# GROUPS

The events of *{cycles,instructions}* are on the hardware at the same times and
are read together, so their ratio is exact. A name before the brace is accepted.
Modifiers after it add to each member's; *D* and *e* apply to the group as a
whole.

The kernel keeps a group within one hardware PMU. A group that spans several
becomes one group for each, with a note if no PMU has all its members. Software
events stay in a group that counts on every CPU, and otherwise form their own.

# WHERE EVENTS COUNT

*Uncore PMUs*
	A PMU with a _cpumask_ is opened once for each CPU in it, which stands for a
	_domain_: a socket or die for most, a core for *cstate_core* and *power_core*,
	a cache for *amd_l3*. The domain is the PMU's _associated_cpus_, or else the
	largest part of the topology of which the mask never has two. A list of CPUs
	takes each domain that holds one of them, on whichever CPU the kernel has
	chosen, even an isolated one. An alias marked _per-pkg_ is opened once a socket.

	If *--by* splits more finely than the domain, the whole count is shown under the part
	that has the CPU it was opened on, with a remark. A metric that mixes it with that part's own events
	has no value there.

*Hybrid and big.LITTLE processors*
	A generic event, a raw code or an alias is opened on each kind of core, on
	that kind's CPUs, and summed. *cpu_atom/cycles/* names one kind. Where the
	kernel cannot aim a generic event at one kind, each PMU's own alias for it is
	used; an event without one is *unsupported*.

	An event that names one kind is exact for that kind, and 0 for a task that never
	ran there. One that names none, and that some kind lacks, is *partial* once a
	task has run there. Telling where a task ran can take a descriptor for each CPU
	of the smaller kinds, for each thread.

*The energy set*
	Every *energy-\** alias of *power* and *power_core*. One of *power* that stays at
	0, as *energy-psys* does on most servers, has no value; *energy-gpu* may be 0.

*The memory set*
	Traffic at the memory controllers, from the first PMU below that the machine has.
	Where the kernel names no such event, perfcount supplies the alias itself, in MiB and
	without the event tables.

[[ *PMU*
:[ *Aliases*
:< *Supplied on*
|  uncore_imc, or its free-running counters
:  cas_count_read, cas_count_write, and the like
:  Sapphire and Emerald Rapids, if missing
|  amd_umc
:  cas_count_read, cas_count_write
:  Zen 4 and later
|  amd_df
:  dram_read_ch0 to 11, dram_write_ch0 to 11
:  EPYC of Zen 4 and 5
|  amd_df
:  dram_traffic_ch0 to 7
:  EPYC of Zen 2 and 3
|  arm_cmn
:  dram_traffic
:  CMN-600, 650 and 700
|  HiSilicon's DDRC, ali_drw
:  the kernel's
:  none

*dram_traffic* is reads and writes together. The events of *amd_df* outnumber its
counters, so they are estimates, and there the set waits until it is asked for.

PMUs that a module brings later reach the sets by themselves, at once or within 10 s.
A set that gains events or boxes begins a new epoch.

# ERRORS

A mistake gets its cause, the text, and a caret:

```
$ perfcount explain cpu/event=0x1ff/
perfcount: 0x1ff is too large for event: the maximum is 255 (0xff)
cpu/event=0x1ff/
          ^
```

In a configuration, a PMU, alias, term, vendor event or tracepoint that this
machine lacks is not an error, so that one file serves different machines. The
event is *unsupported*, and *perfcountd --check* warns of it. Malformed text, a
value that is too large and a near miss of a generic name (*page-fautls*) are
errors everywhere.

A kernel module or tracepoint that comes or goes is noticed within a second, for names
that are looked up after that.

A broken file in sysfs affects only the alias or term that it describes.

These are refused to all, however they are spelled: the *kprobe* PMU, codes of the
*uprobe* PMU, PMUs that only trace or sample (*intel_pt*, *ibs_op*, *arm_spe* and the
like), *ftrace:function*, and breakpoints on kernel addresses.
*perfcount-security*(7) says who may use the rest.

# LIMITS

A list of events may have 256 KiB, a group 2048 events, an event 64 terms, and a word or
value 255 bytes. All the lists of one request together may have 2 KiB of tracepoint globs,
come to 16384 counters over all PMUs, and take 65536 look-ups of an event on a PMU; a long
glob or many terms count as several look-ups.

# DIFFERENCES FROM PERF

- A term replaces an alias's field. perf 6.1 adds their bits, which gives
  another event.
- *OCR.\** events have all of Intel's response bits. perf 6.1 keeps the low 32 on
  Sapphire Rapids.
- A term that is given twice with different values is an error.
- *exclude_guest* is set only by *H*, by *CountGuests=*, or where the PMU needs it.
- *duration_time*, *user_time* and *system_time* exist only in *perfcount stat*.

# SEE ALSO

*perfcount*(1), *perfcount-stat*(1), *perf-list*(1), *perf_event_open*(2), *libpfm*(3),
*perfcountd.conf*(5), *perfcount-metrics*(7), *perfcount-probes*(7), *perfcount-security*(7)
