perfcount-report(1)

# NAME

perfcount-report - show which functions the samples of a recording fell in

# SYNOPSIS

*perfcount report* [*-i* _FILE_] [*-e* _EVENT_] [*--by* _KEY_,...] [*--total*] [*--limit* _N_]
\[*--json* | *--folded* | *--svg*]

# DESCRIPTION

Reads what *perfcount record* or *perf record* wrote, and prints a line for each
function, the largest first. It needs no daemon and no privileges, and never uses
the network.

```
cpu-clock:u: 1,998 samples
  SELF  SAMPLES  FUNCTION    FILE
74.97%     1498  major_part  split
25.03%      500  minor_part  split
```

*SELF* is the share of the event that fell in the function itself. Each sample is
weighted by its period, the number of events that it stands for. Where the kernel varied
the period, the shares differ a little from those of *SAMPLES*. Each event has a table of its own. Samples that were lost
while recording are counted in the first line and in a warning, and are in no share.

Warnings go to standard error. So does progress, if that is a terminal and the file
has 16 MiB or more.

# OPTIONS

*-i*, *--input* _FILE_
	Read _FILE_ in place of _perf.data_; the *-i* may be left out. *-* is standard
	input. While a pipe is read, the first Ctrl-C is left to stop the recorder.

*-e*, *--event* _EVENT_
	Show only this event. _cycles_ also selects _cycles:u_.

*--by* _KEY_,...
	What a line stands for: *function*, which is the default, *file*, *thread* or
	*process*, or several, as in *thread,function*. A thread has a line for each name
	that it had. With *--folded* and *--svg*, *thread* and *process* put _NAME_-_ID_
	at the root of each stack.

*--total*, *--children*
	Add the column *TOTAL*, the share of a function with all that it called, and sort
	by it. A function that recurs counts once. The recording needs *-g* or *--call-graph*.

*--limit* _N_
	Show the first _N_ lines of each event.

*--json*
	Print one line of JSON; see *JSON*.

*--folded*
	Print each stack, outermost function first, with its number of samples:
	_main;solve;step 1463_. A semicolon in a name becomes a colon. This and *--svg*
	show one event: that of *-e*, or the first that has samples.

*--svg*
	Print a flame graph: one file without scripts, which a browser opens. Pointing at
	a box shows its whole name and its share. Programs are orange, the kernel blue and
	JIT code green. Boxes of less than about 0.01% are left out.

*--debug-dir* _DIR_
	Look for debug files here before _/usr/lib/debug_. May be repeated.

*--root* _DIR_
	Put _DIR_ before each recorded path: the root of a container, or a copy of another
	machine's files. _DIR/usr/lib/debug_ is searched too.

*--kallsyms* _FILE_
	Name the kernel's functions from this copy of _/proc/kallsyms_, which is taken to
	be of the recorded kernel.

perf's *--stdio* and *--no-children* are accepted, and change nothing.

# NAMES

Names come from a binary's symbol table. C++ and Rust, in its legacy and v0 forms, are
demangled. An inlined function counts as the one that holds it, and the stubs that call
libraries are _[plt]_. Code without a name is _[unknown]_ in the table, and its file's name
in brackets in a stack. Control characters and bytes that are not UTF-8 are spelled \\xNN.

*Stripped binaries*
	These name only the functions that they export, unless there is a debug file. It is
	sought as _.build-id/xx/rest.debug_ in each debug folder; then by the name in
	_.gnu_debuglink_ beside the binary, in _.debug_ there, and in each debug folder,
	with and without the binary's folder. Its build id must match, or if the binary has
	none, its checksum.

*Changed binaries*
	A binary that is not the one that ran gives a warning and no names. Its build id
	decides, so a copy of the same build serves. If none was recorded, the file must have
	the same inode, and must not have changed since the recording was last written, even
	in its mode. A copy of such a recording should keep its time, as with *cp -p*.

*JIT code*
	Code outside any file is named from _/tmp/perf-PID.map_, whose lines are _START SIZE
	NAME_ with the numbers in hexadecimal. Later lines override earlier ones. The file
	must belong to you, to root or to the owner of the recording. *node --perf-basic-prof*
	and *python -X perf* write one. The jitdump format is not read.

*The kernel*
	Only perf's recordings have samples in it. They are named from _/proc/kallsyms_ if the
	same kernel is running and shows you its addresses; a module must still be where it was.

# CALLERS

With *record -g*, the kernel follows frame pointers, and misses the caller of any function that
is built without one. On arm64 the caller of a leaf is restored if the link register was recorded.

With *record --call-graph dwarf*, each sample has a copy of the top of the stack, which is unwound
here by _.eh_frame_ or _.debug_frame_, or by the frame pointer where code has neither. This works
for 64-bit programs of x86-64 and arm64, on any machine. A stack that is deeper than its
copy lacks its outermost functions.

# RECORDINGS

Both of perf's forms are read, the file and the pipe. The file form can come through a pipe too,
and is then copied to *TMPDIR*.

A recording that is cut short, or whose recorder was killed, gives what it has, with a warning.
After damage, reading resumes where the recorder began its next pass over the CPUs. Records have no checksums, so damage
that leaves their form intact goes unnoticed.

These are refused, with a message that says so: compressed files (*perf record -z*), folders
(*perf record --threads*), and files of the other byte order. Hardware traces, branch stacks, the
fields of tracepoints, counts that are read with a sample (*:S*) and guests' addresses are ignored.

# JSON

```
{"hostname":"vm","kernel":"6.12.0","architecture":"x86_64",
 "command":"...","complete":true,"lost":0,"warnings":[],
 "events":[{"name":"cpu-clock:u","samples":1998,"period":2000000000,
   "rows":[{"function":"major_part","file":"/srv/split",
            "self_percent":74.97,"self_samples":1498,
            "total_percent":74.97,"total_samples":1498}]}]}
```

The first four are null if the recording does not say. *complete* is false for one that is cut,
unfinished or damaged. *period* is the sum of the samples' periods. *function* is null for code
without a name. The rows include functions that are only callers. By *thread* they have *pid*, *tid*
and *thread*, and by *process*, *pid* and *process*.

# LIMITS

A recording may have any size. Memory grows with the distinct functions, stacks and processes in it,
and up to 512 MiB of records wait to be put in order. It may have 65,536 events, and 16,777,216 maps
in all processes together. A stack keeps its innermost 4,096 frames, and a name 64 KiB. A JIT map may
have 1 GiB. Fifty warnings about binaries are shown, and the rest counted.

# EXIT STATUS

0 if samples were shown, even with warnings. 1 if the recording cannot be read or lacks the event of
*-e*, 2 for a mistake in the options, and 5 if there are no samples.

# EXAMPLES

Each function's share with all that it calls, and then each thread's functions:

```
perfcount report --total --limit 20
perfcount report --by thread,function
```

A flame graph:

```
perfcount report --svg >flame.svg
```

# SEE ALSO

*perfcount*(1), *perfcount-record*(1), *perf-report*(1), *perfcount-howto*(7)
