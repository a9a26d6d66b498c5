perfcount-archive(5)

# NAME

perfcount-archive - the counts of the past, and the file that keeps them

# SYNOPSIS

_/var/lib/perfcount/archive.db_

# DESCRIPTION

With a state directory, *perfcountd*(8) writes what each set has counted to an SQLite
database: once each *ArchiveInterval=* (1min), and for *Archive=* (30d for the built-in
sets, and 0 for your own). It keeps the counts of the set and of each cgroup, with their
states and holes, and each job with its owner, times and totals. It keeps nothing by CPU.

*read*, *get*, *check*, *history* and *jobs* of *perfcount*(1) take *--since* and *--until*, and
*perfcount-top*(1) takes *--at*. They join the archive, the history in memory and the live
counters. Without a state directory they answer from memory alone. *perfcount-howto*(7) follows
an incident back to its job.

# SPANS

A span is the time from *--since* to *--until*. Its answer is made of whole intervals of the
archive: those whose middles lie in the span, or else the one
that the span lies in. Intervals end at multiples of their length since 1970, so a span of
whole minutes is exact. Each answer says what it covers. Where the history in memory reaches
far enough, it answers in its own finer steps. For cgroups it does so only if the span or the step is
shorter than an interval of the archive, as it lacks the jobs that the set has forgotten.

Rates and metrics are computed from the counts of the whole span. The metrics are those
that the set has now, so a set that is not open has none. Over a hole, they are estimates from the
rest of the time. A gauge has its last level.

Time in which nothing was counted is a hole. A value is *partial* if a part of its span is
one, and absent if the whole span is. A span that is wholly before or after what is kept is an error,
which gives the first or last time. *jobs* says how much of its span was not counted, and fails if none was.
A cgroup is marked for a hole of the whole set only if the hole touches one of its jobs or lies
between two, though another cgroup of its name may have run in any hole.

[[ *After*
:< *In the archive*
|  restart, crash or upgrade under systemd
:  no hole, as the counters and the history go on
|  stop or reboot
:  a hole until the next start (daemon_stopped)
|  power cut, or a crash without systemd
:  the same, from the end of the last interval
|  a set's events change
:  each event has a hole where the set lacked it (not_in_set)
|  a set is removed or turned off
:  it stays until it expires, for trusted users, by name
|  the disk cannot be written
:  up to 512K waits in memory; the rest is a hole (not_archived)
|  the time zone changes
:  nothing, as times are in UTC

A restart does leave a hole, of up to one interval, if the set's *History=* no longer has
the end of the last interval that was written. An event whose scale or filter has changed is
another event, and the earlier one is shown as _name_*#earlier1*. A job that still runs when
its set closes is *cut_off*, and after a crash its totals are *partial*.

## When the clock is stepped

Counts keep the time that the clock showed. If it showed a time twice, the later pass answers.
A span across a step covers one unbroken stretch of real time, with both ends read by the same
setting of the clock, and the answer has a note. *perfcount status* tells of the last step. A step forward expires nothing: age is measured
from a set's own records, and by the clock only once that has run steadily for a day. Between two boots, a step forward looks like a longer stop.

## Access

*Access=*, *Owner=* and *PublicInterval=* apply as they stand now. The ends and steps of an
ordinary user's span are rounded to *PublicInterval=*, and an owner sees the jobs that
were theirs. Queries run on a worker, one at a time for each ordinary user, and what they hold is
charged to *MaxHeldBytes=*. Only the server's user and root can open the files.

# SIZE

*MaxArchiveBytes=* (256M) bounds the database and its journal together. Intervals are also added
up by the minute, the hour and the day. When room runs out, the oldest minutes are deleted and their
hours stay, then hours in the same way, and at last the oldest days. No count changes by that.
With 200 busy services and 1,000 jobs a day, a month fits, and the last three weeks keep their minutes.

*Archive=0* stops the archiving. What is there already expires by the previous *Archive=*.

# WHEN THE DISK FAILS

Counting never waits for the disk. A folder that is full, read-only, missing or hung gets a line in
*perfcount status* and in the log, and each interval brings a new try. Queries that need a hung disk fail.
If the archive has not opened since the start, they answer from memory, and say so.

A damaged file is renamed to _archive.db.damaged-_ and the time in milliseconds, and a new one begins.
It is never deleted, and does not count towards *MaxArchiveBytes=*. Counts have a checksum, and one that
fails is a hole. A file of a newer format is left as it is, and nothing is archived until perfcount is
upgraded or the file is moved away.

Removing the package keeps the archive, and purging it deletes the archive. To start afresh, delete
_archive.db_; the daemon need not be stopped. For a backup, use the *.backup* command of *sqlite3*(1).

# FORMAT

This is version 1, which is the database's *user_version*. Its *application_id* is 1885564276. Later
versions of perfcount open it whole. Open it with *-readonly*, and keep no transaction open for
long: while the journal cannot be emptied, nothing is written.

These views have a row for each count:

[[ *View*
:< *A row is one event of*
|  set_counts
:  a set in one period
|  cgroup_counts
:  a cgroup in an hour or a day that is over
|  job_counts
:  an ended job, over its whole life

[[ *Column*
:< *Contents*
|  set_name, event, cgroup
:  names
|  start_ms, end_ms
:  milliseconds since 1970
|  level
:  0 for periods under a minute, 1 for minutes, 2 for hours, 3 for days
|  value, scale, unit
:  the count, or null; times *scale*, it is in *unit*
|  state
:  as in *perfcount-protocol*(7)
|  uid, nested
:  the owner or null; 1 if an outer cgroup has the same counts too
|  job
:  a number for each job

Each level holds the same counts, so choose one. Time in which the daemon was down has no rows. Context switches
hour by hour, and the jobs that took the most CPU time:

```
sqlite3 -readonly -table /var/lib/perfcount/archive.db "
    SELECT datetime(start_ms / 1000, 'unixepoch', 'localtime')
        AS start, value, state
    FROM set_counts WHERE set_name = 'system'
        AND event = 'context-switches' AND level = 2"
```

```
sqlite3 -readonly -table /var/lib/perfcount/archive.db "
    SELECT cgroup, uid, value / 1e9 AS seconds FROM job_counts
    WHERE set_name = 'jobs' AND event = 'cpu-clock'
    ORDER BY value DESC LIMIT 10"
```

The views are made from four tables. *runs* has a row for each unbroken stretch of a set, with the hole
(*lost_ms*) and the step of the clock (*step_ms*) before it. *events* has the events of each run, *periods*
its counts, and *jobs* its jobs. The daemon reads only the blobs in those; the views read JSON copies.

A blob is unsigned LEB128 numbers and then a checksum of four bytes. A difference is zigzag-coded.

*totals*
	The length, the CPUs' known time and their idle time, in nanoseconds, and one line.

*by_job*
	The number of lines, and the lines, each labelled with its *jobs.id* less the one before. The rest is
	times in which cgroups went uncounted: a cause, 1 if it concerns all below the name, the
	owner plus 1, the length, and a name that ends with a zero byte.

A line is twice its label, plus 1 if it has flags. For each event follow the value, the enabled time as a difference
from the one before (at first, from the value), and the flags if there are any. Those say which of these come next:
the raw count (1), the running time (2), the covered time as a difference from the enabled (4), the missing time (8)
and a cause (16). 32 means that there was no counter, and 64 that it never opened.

# SEE ALSO

*perfcount*(1), *sqlite3*(1), *perfcountd.conf*(5), *perfcount-howto*(7), *perfcount-jobs*(7),
*perfcountd*(8)
