perfcount-metrics(7)

# NAME

perfcount-metrics - numbers worked out from events: built-ins, top-down, vendors' metrics, metric files

# DESCRIPTION

A metric is a formula over what some events counted in a window of time.
*Metrics=* in *perfcountd.conf*(5) and *perfcount stat -M* take the names of
metrics or of groups, in any letter case, and open the events that are not
counted yet. Two to four core events go in one weak group, so that their ratio
holds when counters are shared. *perfcount list metric* shows the metrics that
can be had here, and *--all* the rest with the reason.

```
perfcount stat -M ipc,Cache -- make
perfcount get cpu ipc --last 1m
```

A metric is null, with a reason, if an input has no value or a divisor is 0. If
the machine lacks one of its events, none is opened for it. It is marked as an
estimate if an input was scaled or partial.

# BUILT-IN METRICS

Any set or measurement that holds a built-in's events shows it unasked, however
the events were spelled. They must count in the same modes and on the same core
types: _cycles:u_ goes with _instructions:u_, and not with _instructions_.

If that gives a metric in several modes, the narrower ones have their modifiers
after the name, as in _ipc:u_. A metric of only one core type of a hybrid machine, or of one
memory controller among several, always has its PMU after the name, as in _ipc:cpu_atom_.
A sum of only some controllers gets no metric.

If some core type lacks one of a metric's events, any metric, built in or not, is worked
out on the types that have them all, and says which (*pmus*). The history is not kept by
core type, so such a metric has no value over the past unless each event is named with its PMU.

[[ *Group*
:[ *Metric*
:< *Formula*
|  Summary
:  cpus_utilized
:  task-clock or cpu-clock / elapsed time
|  Summary
:  ghz
:  cycles / task-clock or cpu-clock
|  Summary
:  ipc
:  instructions / cycles
|  Branches
:  branch_miss_rate
:  branch-misses / branches, in %
|  Cache
:  cache_miss_rate
:  cache-misses / cache-references, in %
|  Cache
:  cache_mpki
:  cache-misses in 1000 instructions
|  Stalls
:  frontend_stall_rate
:  stalled-cycles-frontend / cycles, in %
|  Stalls
:  backend_stall_rate
:  stalled-cycles-backend / cycles, in %

The group Cache also has *l1d_miss_rate*, *l1i_miss_rate*, *llc_miss_rate*,
*dtlb_miss_rate* and *itlb_miss_rate*: each cache's load misses over its loads,
in %.

The group Power has *package_watts*, *core_watts*, *dram_watts*, *gpu_watts* and
*platform_watts*, from the RAPL energy events. On AMD, *core_watts* is the sum of
*power_core/energy-core/* over the cores.

The group Memory has *memory_read_bandwidth*, *memory_write_bandwidth* and their
sum *memory_bandwidth*, in MB/s, from the memory controllers of Intel, AMD and Arm's
CMN. Some give only the sum; see *perfcount-events*(7).

Over whole CPUs, as against tasks or cgroups, the clocks include idle time.
*cpus_utilized* leaves that out, so it is the number of CPUs that were busy. The idle
time comes from _/proc/stat_, in steps of 10 ms, so a window under half a second is
marked as an estimate, and a very short one has no value. *ghz* does fall as CPUs idle.

## perf 7's names

perf 7 has names for the figures of its default report. *CPUs_utilized* and its miss rates of
branches, loads and TLBs are the built-ins above. The others, below, are shown only when asked for,
and are in no group. A metric or group of the same name in a metric file or the event tables takes
precedence, and in a formula so does an event.

[[ *Metric*
:< *Formula*
|  cs_per_second, migrations_per_second, page_faults_per_second
:  that event in each second of cpu-clock
|  branch_frequency
:  millions of branches in each second of cpu-clock
|  insn_per_cycle, cycles_frequency
:  as ipc and ghz
|  frontend_cycles_idle, backend_cycles_idle
:  as the stall rates, but from 0 to 1
|  stalled_cycles_per_instruction
:  the greater of the two stalls / instructions
|  l1_prefetch_miss_rate
:  L1-dcache-prefetch-misses / L1-dcache-prefetches, in %

# TOP-DOWN

Top-down divides a core's issue slots by what became of them, in percent. The
groups are TopdownL1, TopdownL2, and Topdown for both; *perfcount stat --topdown*
and the built-in set _topdown_ show it too. Each name below starts with
*topdown\_*.

[[ *Level 1*
:[ *The slots*
:< *Level 2*
|  retiring
:  did useful work
:  light_operations, heavy_operations
|  bad_speculation
:  did wasted work
:  branch_mispredicts, machine_clears
|  frontend_bound
:  had no instruction
:  fetch_latency, fetch_bandwidth
|  backend_bound
:  waited for resources
:  memory_bound, core_bound

What is built in depends on the kind of core:

[[ *Cores*
:[ *Levels*
:< *Counters taken*
|  Sapphire Rapids, Alder Lake's large cores, later
:  1 and 2
:  one fixed
|  Ice Lake, Tiger Lake
:  1
:  one fixed
|  Atom from Tremont on, hybrid small cores
:  1
:  four general
|  Sandy Bridge to Skylake, Goldmont
:  1
:  up to seven general
|  Zen 4 and 5
:  1
:  five general; the built-in set holds three at a time
|  Neoverse N2, V1 and later; any Arm core that states its width
:  1
:  as on Zen

The _topdown_ set leaves out Atom and the cores before Ice Lake; for those, make a set
with *Metrics=TopdownL1*. From Sandy Bridge to Skylake with SMT, two of the kernel's events count both threads of a core. They are
used for CPUs, by trusted callers, and the shares then hold for whole cores. For tasks and
cgroups, a thread has four slots in each cycle in which its sibling is idle, and two in
the others: *crystal-cycles-alone* over *crystal-cycles* tells how often the sibling was idle.
Ordinary users may measure top-down in this way.

On Zen, the slots that went to the SMT sibling are in none of the four shares. On Arm the
shares follow the architecture's formulas, with the erratum of N2 before r0p3 corrected.
The formulas in the event tables differ a little: they move a few slots between the shares
for each mispredicted branch.

Deeper levels come from the event tables: TopdownL3 to TopdownL6 on Intel, and PipelineL2
on AMD.

Where a PMU has _slots_, its top-down events count only in a group that _slots_
leads. Those written alone are gathered into one group, and _slots_ is moved to
the front or added, with the same modifiers. The hardware keeps 8-bit shares, so
they are read at least every four seconds.

# VENDORS' METRICS

The metrics and groups of perf's tables work wherever a built-in's name does; see *EVENT
TABLES* in *perfcount-events*(7). They keep their descriptions, thresholds and constraints,
and an event in them stands for its raw count, as in perf.

```
perfcount list metric
perfcount explain tma_fetch_latency
perfcount stat -M TopdownL3 -- make
```

A name that a built-in or a metric file has keeps that meaning, so new tables never change
which metrics a configuration has. Put *tables:* before it for the tables' own, as in *tables:Summary*;
*perfcount list* spells them so. The one exception is *stat -M TopdownL1* and *TopdownL2*,
which show both.

A metric that needs an event that you may not count is null with that reason, and the rest
of its group work. For ordinary users, those are the ones with uncore events, kernel mode,
or terms such as *cmask* that give a code with no name.

# METRIC FILES

The daemon reads _\*.json_ in the folder _metrics.d_ beside its configuration file,
in order of name, at start and at each reload. The format is perf's, so the files
under _tools/perf/pmu-events_ in Linux, and Intel's _\*\_metrics_perf.json_, can be
copied there, with the entry *{"EventValues": "raw"}* added. A metric replaces any earlier
one of its name, and any built-in.

```
[{
  "MetricName": "major_fault_share",
  "MetricExpr": "major\\\\-faults / page\\\\-faults",
  "ScaleUnit": "100%",
  "MetricGroup": "Paging",
  "MetricThreshold": "major_fault_share > 0.05",
  "BriefDescription": "Page faults that went to disk"
}]
```

*MetricName*, *MetricExpr*
	Required. An entry with neither, such as the definition of an event, is
	skipped: events are named as *perfcount-events*(7) describes.

*ScaleUnit*
	A factor and then a unit. Other metrics and thresholds see the value before
	the factor.

*EventValues*
	What an event stands for: *scaled*, the default, is its value in its unit, and
	*raw* is its count, as perf takes it. For *cas_count_read* they differ 16,384 times.
	An entry that has only this key applies to the whole file. *perfcountd --check*,
	*explain* and *status* warn of an event with a scale in a file that does not say.
	There, a scale that only the event tables give is not applied.

*MetricGroup*
	Names of groups, with semicolons between.

*MetricThreshold*
	An expression. While it is not 0, the metric is marked as over its threshold.

*MetricConstraint*
	Any that starts with NO\_ keeps the events out of a group.

*Unit*
	With cpu_core or cpu_atom, the metric is for that core type, its bare event
	names mean that type's events, and its name gains the suffix.

*BriefDescription*, *PublicDescription*
	Shown by *perfcount list*, the second with *-v*.

Files are UTF-8, with or without a byte-order mark, and with any line ends.
*perfcountd --check* reports what is wrong with the file, the metric and the
position. A wrong metric is null, as are those that use it, and the rest work. A
reload is refused if a whole file has broken, or if a running set would lose a
metric; see *perfcountd*(8).

## Mixed fleets

A _mapfile.csv_ in _metrics.d_ picks one more folder, whose files are read last.
The first row that matches the cpuid shown by *perfcount info* counts. A pattern is
a POSIX extended regular expression for the whole cpuid, with or without its
stepping. It may have 4,096 bytes, where each + doubles its length and each {N}
multiplies it. On Arm it is a MIDR, which also matches later revisions.

```
Family-model,Version,Filename,EventType
GenuineIntel-6-(8F|CF),v1,sapphirerapids,core
AuthenticAMD-25-[[:xdigit:]]+,v1,zen4,core
0x00000000410fd0c0,v1,neoverse-n1,core
```

# EXPRESSIONS

From the loosest binding to the tightest:

```
A if CONDITION else B
|    or           (also ||)
^    exclusive or
&    and          (also &&)
<  >  <=  >=  ==  !=
+  -
*  /  %           (% works on whole numbers)
-A
```

Logic and comparisons give 1 or 0. If a condition depends only on the machine,
the events of the other branch are not opened.

A name is *duration_time* (the window, in seconds), another metric, an event, a metric
of the tables, or else one of perf 7's names. In an event, write *@* for */*,
and a backslash before *-*, *,* and *=*; JSON doubles each backslash:

```
"cpu@inst_retired.any\\\\,cmask\\\\=1@ / cpu\\\\-cycles"
```

*min*(_A_, _B_), *max*(_A_, _B_)
	The lesser and the greater.

*d_ratio*(_A_, _B_)
	_A_ / _B_, but 0 where _B_ is 0.

*source_count*(_EVENT_)
	How many PMUs are summed in the event, such as the boxes of one socket.

*has_event*(_EVENT_), *strcmp_cpuid_str*(_PATTERN_)
	Whether the event's name is known here; whether the CPU matches, as in
	_mapfile.csv_.

Constants describe the machine as it was when the files were read:

*#num_cpus*, *#num_cpus_online*, *#num_cores*, *#num_dies*, *#num_packages*
	How many there are; the last three count those that are online.

*#smt_on*, *#core_wide*
	Whether cores run several threads, and the opposite: a formula's branch for
	single threads is taken even where whole cores are measured.

*#target_cpu*
	Always 1. perf's formulas choose cpu-clock by it, which counts for tasks too.

*#system_tsc_freq*, *#slots*, *#has_pmem*
	Intel's time-stamp rate in Hz; an Arm core's issue width; whether the
	firmware lists persistent memory.

An expression may nest 64 deep and have 4,096 terms and operators. Metrics may use
one another 32 deep, and never in a cycle. The top-down and memory built-ins
cannot be used in other metrics.

# SEE ALSO

*perfcount*(1), *perfcount-stat*(1), *perfcountd.conf*(5), *perfcount-events*(7),
*perfcount-sharing*(7), *perfcount-exporter*(8)
