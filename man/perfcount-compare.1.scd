perfcount-compare(1)

# NAME

perfcount-compare - compare two saved runs, and gate a CI job on the change

# SYNOPSIS

*perfcount stat* *-r* _count_ [*--warmup* _count_] *--save* _file_ *--* _command_

*perfcount compare* [*--fail-above* _name_*=*_bound_*%*]... [*--json*|*--markdown*] _old_ _new_

# DESCRIPTION

*perfcount compare* reads two files that *perfcount stat --save* wrote. For each
event and metric it shows the two medians, the change, and whether the change
exceeds the noise. It needs no daemon. A file named *-* is standard input.

```
NAME                 OLD        NEW  UNIT  CHANGE       P  NOISE     GATE
page-faults       10,062     10,363        +2.99%  <0.001  exceeded  FAILED (2%)
duration_time  9,431,077  9,502,316  ns    +0.76%   0.436  within
```

A *~* marks an estimate from multiplexed counters. Where even one repetition has
no true value, its state stands in place of the median: see *SAVED RUNS*. A name
that only one run has is *absent* in the other.

# OPTIONS

*--fail-above* _name_*=*_bound_*%*
	Gate on this event or metric, named as in the table. The bound may have
	decimals, or be 0. May be repeated. If neither run has _instructions_, that name
	selects _instructions:u_, which is what an ordinary user's event is called. A name that neither run has is a mistake.

*--markdown*
	Print GitHub Flavored Markdown, for a pull request or a job's summary. Names,
	commands and other text from the files are code spans, so they format
	nothing and mention nobody.

*--json*
	Print one object: see *JSON*.

# THE GATE

A gate fails if the new median is above the old by more than the bound, as a
percentage of the old. Any rise from 0 is above every bound. A fall always
passes, so gate on what should be low: *cycles*, not *ipc*.

A gate has *no value*, and does not pass, if in either run:

- the name is absent, or has another unit;
- any repetition is *partial*, or has no value;
- a signal ended the command, or its exit status was not the same in all
  repetitions of both runs. A command that stops early counts less.

Estimates are judged, with a warning. To refuse them, give *stat* *--strict*.
Each gate that does not pass gets a line on standard error.

*perfcount-howto*(7) has a script that gates a CI job.

# NOISE

_P_ is from the two-sided Mann-Whitney U test of the two runs' repetitions. It is
the chance of ranks at least so far apart if both runs had the same distribution,
whatever that is. Below 0.05 the noise is *exceeded*, and otherwise the change is
*within* it.

Equal values share their mean rank, and _P_ is twice the smaller tail. It is
exact, ties included, while the smaller number of repetitions times the total is
at most 800, as for 20 and 20. Beyond that it is the normal approximation,
corrected for ties and for continuity.

[[ *Repetitions in each run*
:< *Lowest possible P*
|  1, 2, 3
:  1, 0.33, 0.1: shown as *too few runs*
|  4
:  0.029, if no old value overlaps a new one
|  5
:  0.008
|  10
:  0.00001

*within* means that no difference was shown, not that there is none. Of rows in
which nothing changed, up to one in twenty is *exceeded* by chance. The test takes
repetitions to be independent: a machine that was busier during one run gives a
real difference in its times, which is not the program's.

*The gate does not use this test.* A rise above the bound fails though it is
within the noise, so that few or noisy repetitions cannot hide it, and a rise
below the bound passes however certain it is. To choose a bound, compare one build
with itself a few times, and stay well above the changes that you see.

# WARNINGS

They follow the table, and do not change the exit status by themselves.

[[ *Kind*
:< *Cause*
|  machine
:  a member of _host_ differs, other than the memory
|  privileges
:  the callers differ in being root, trusted or ordinary
|  options
:  _options_ differs
|  events
:  a name is in one run only, or changed its unit
|  multiplexed
:  a value is an estimate
|  no_value
:  a value is partial or missing, with the reason
|  exit_status
:  the command failed

# SAVING

*--save* keeps the totals of the whole target, however the report is split, and
scaled even with *--no-scale*. It always adds *duration_time*, and for a measured
command *user_time* and *system_time*. It does not combine with *-I*, *-r 0*,
or a *-G* that gives the events different cgroups.
The file holds the command line and the host's name, but not the environment.

A file that cannot be written is refused before the first run. It is replaced at
the end, in one step, so its folder must be writable too; its mode, and links to
it by name, are kept. A pipe, a device, or *-* for standard output, is written to
as it is.

If *stat* is interrupted, loses the daemon, cannot start the command or cannot
write, nothing is saved, an earlier file stays as it was, and the status is not 0.
A command that fails is saved, with its status.

# SAVED RUNS

A saved run is one JSON object in UTF-8. Every later *perfcount* reads it. Keys may
be added, and readers ignore those that they do not know. _version_ rises only when
an older reader would misread the file, and that reader then refuses it.

```
{"format":"perfcount-saved-run","version":1,
"written_by":"perfcount 0.1.0","start_ms":1798200000000,
"command":["./benchmark"],"options":[],"warmup":1,
"host":{"name":"ci-7","kernel":"6.12.9","arch":"x86_64"},
"caller":{"uid":1001,"trusted":false},
"exit_status":[0,0],
"events":{
"page-faults":{"value":[10062,10064],"state":["counted","counted"]},
"cycles:u":{"value":[8120345,null],"state":["scaled","not_counted"],
            "running":[0.5,null]}},
"metrics":{}}
```

These are required:

*format*, *version*
	As above.

*exit_status*
	The command's in each repetition, as a shell gives it; 0 with no command.
	Its length is the number of repetitions. Warm-ups are not among them.

*events*, *metrics*
	For each name, the arrays _value_ and _state_, with an element for each
	repetition. A value is in _unit_, if there is one, with any scale applied;
	counts are exact up to 2^53. _running_, if an event was multiplexed, is the
	share of the time in which it counted. _reason_ explains the worst state.

The states are those of *perfcount-protocol*(7), and the value is null for *not_counted*,
*failed* and *unsupported*. Here a value is also *partial* if it lacks isolated CPUs or a kind
of core. A metric is *scaled* or *partial* if an input is, and *not_counted* if it has no result.

The rest describe the run, and may be absent:

*written_by*, *start_ms*, *command*, *warmup*
	The program, the time in milliseconds since 1970, the command's words, and the
	number of warm-ups.

*options*
	Those of *stat* that change what a count covers, such as *--all-user* and
	*--cpu=0-3*.

*host*
	_name_, _kernel_ and _arch_; and unless *stat* needed no daemon, _cpu_model_,
	_cpuid_, _online_cpus_, _memory_bytes_, _virtualized_ and _hardware_pmu_.

*caller*
	_uid_, and whether the daemon _trusted_ it.

The limits are 10,000 repetitions, 4,096 names, 250,000 values and 32 MiB; *stat*
stops after the first run if it would pass them. A byte order mark, CRLF, other
spacing and another order of keys make no difference. A file that is cut short,
damaged, newer, or not a saved run is refused with its name and the cause.

# JSON

*old*, *new*
	Each run's _file_, _command_, _repetitions_, _start_ms_ and _host_.

*events*, *metrics*
	For each name: _old_ and _new_, each with the worst _state_ or *absent*, the
	_median_ and any _unit_; _change_percent_, which is null from a median of 0
	to another; _p_value_; _exceeds_noise_, which is null with too few runs;
	_bound_percent_; and _gate_. Whatever has no value is null.

*warnings*
	Objects with a _kind_ and a _message_.

*gate*
	*passed*, *failed*, *no_value*, or null with no *--fail-above*.

# EXIT STATUS

[[ 0
:< compared, and every gate passed
|  1
:  a file cannot be read, or is not a saved run that this version reads
|  2
:  a mistake on the command line, or an unknown name
|  5
:  a gate has no value, and none failed
|  6
:  a gate failed

# SEE ALSO

*perfcount*(1), *perfcount-stat*(1), *perfcount-events*(7), *perfcount-howto*(7),
*perfcount-metrics*(7)
