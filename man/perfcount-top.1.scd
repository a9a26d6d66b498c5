perfcount-top(1)

# NAME

perfcount-top - a live picture of the machine's performance counters

# SYNOPSIS

*perfcount top* [*-I* _TIME_] [*--at* _MOMENT_] [*--ascii*] [_SET_...]

# DESCRIPTION

Shows each _SET_, or all that you may read, in up to five panels. A panel with
nothing to show is left out, and the others share the screen.

*Events*
	Each event's rate, and a sparkline from 0 to the peak in view. It starts
	filled from the daemon's history, whose steps are the set's *Interval=*. An
	event without a value shows the reason.

*Metrics*
	The metrics of *perfcount-metrics*(7) over the last interval.

*Top-down*
	What became of the cores' issue slots, as a stacked bar for each core type,
	with level 2 below the legend where the CPU has it. While it is watched, the
	set holds the counter that perf needs for top-down; see *perfcount-sharing*(7).

*CPUs*
	The chosen event on each CPU, against the busiest. A few CPUs get a bar
	each. Many get a heat map in blocks of eight, each row labelled with its
	first CPU; 256 take four rows of 80 columns. If the screen has too few rows, a cell
	shows the highest of several CPUs. An offline CPU is a gap.

*Jobs*
	For each running cgroup of one cgroup set, at first the built-in _jobs_: its
	owner, its short name as in *perfcount*(1), its metrics, then its events per
	second. A wide screen also has the paths. *+* marks a job inside another,
	whose numbers include it. A user whom the set's *Access=* does not admit sees
	their own jobs. Such a set, and one with *Method=bpf*, appears only in this
	panel, and its *PublicInterval=* does not slow the other panels.

*~* marks an estimate, *>* a rate that is too low, *-* no value, and *!* a metric
over its threshold. A clock's rate is in s/s, which is a number of CPUs.

If the daemon goes away or falls silent, the last picture stays, the bottom line
says so, and top connects again by itself.

# OPTIONS

*-I*, *--interval* _TIME_
	Update this often, from 100ms to 1h; 1s by default. A bare number is
	milliseconds. A set's *PublicInterval=* may make it slower.

*--at* _MOMENT_
	Show the minute, or the *--interval*, that holds that moment, from the archive.
	*perfcount*(1) says how to write a moment. The title has the time that it covers. Jobs that ended in it
	are shown too, and there is no panel of CPUs.

*--ascii*
	Draw with ASCII, as is done anyway where the locale is not UTF-8.

*--socket* _PATH_
	The daemon's socket, in place of *$PERFCOUNT_SOCKET* or the default.

*-h*, *--help*, *-V*, *--version*
	Print the options or the version.

# KEYS

*1* to *5*, *Tab*
	Give one panel the whole screen. *0* or *Escape* shows all again.

*Up*, *Down*, *k*, *j*, *Page Up*, *Page Down*
	Choose the event for the CPUs panel. Scroll the metrics or the jobs when
	they have the whole screen.

*Left*, *Right*, *h*, *l*, *<*, *>*
	Sort the jobs by another column, which is marked \*. Columns that do not fit
	scroll into view.

*r*
	Reverse that order, which is marked ^.

*s*
	Show the next cgroup set.

*p*
	Show the jobs' full paths, or their short names again.

*[*, *]*, *T*, *t*, *{*, *}*
	Step back or forth in time by one interval, or with the last two by ten. From the
	live picture, the first step back shows the last whole minute.

*n*
	Go back to the live picture.

*?*, *Ctrl-L*, *q*
	Help; draw again; quit.

# ENVIRONMENT

*NO_COLOR*
	If not empty, use no colour. Nothing is told by colour alone.

*PERFCOUNT_SOCKET*, *PERFCOUNT_TIMEOUT*
	As in *perfcount*(1).

# EXIT STATUS

0 after *q*, and 1 after Ctrl-C or SIGTERM. If there is no first picture: 1 for an
unknown set, 2 for a mistake in the options or no terminal that can show one, 3 if
the daemon cannot be reached, 4 for a set that you may not read, 5 if nothing is kept of that time.

# SEE ALSO

*perfcount*(1), *perfcount-archive*(5), *perfcountd.conf*(5), *perfcount-jobs*(7),
*perfcount-metrics*(7)
