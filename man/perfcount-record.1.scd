perfcount-record(1)

# NAME

perfcount-record - sample your own program without root

# SYNOPSIS

*perfcount record* [_options_] [*--*] _command_ [_arguments_]++
*perfcount record* [_options_] *-p* _pids_ [[*--*] _command_]

# DESCRIPTION

*record* samples a command with its threads and children, or running processes, and
writes _perf.data_. *perfcount-report*(1) reads that file, and so do *perf report*,
*perf script* and *perf annotate*.

Sampling is off until root sets this, and restarts *perfcountd*:

```
[Daemon]
Sample=everyone
```

You can sample your own tasks, and root anyone's, but even root only in user mode.
So time in the kernel is in no sample: read the profile together with the system time
that *perfcount stat* shows. *perfcount-security*(7) says what sampling exposes.

The recording ends when the command does. With *-p*, a command only sets the
length; without one, Ctrl-C or the end of the processes ends it.

# OPTIONS

*-e*, *--event* _events_
	Up to 16 software or core events, as in *perfcount-events*(7); may be repeated. The
	members of a group are sampled each on its own. The default is *cycles:P*.

	Where cycles cannot be sampled, *cpu-clock* is. A precision that the CPU lacks, as
	in *cycles:ppp*, is lowered. *record* says so in both cases.

*-F*, *--freq* _hertz_
	Samples a second, for each event and running thread. The default is 999. The
	frequencies of all your events and recordings may add up to *MaxSampleRate=*, 10000 by default.

*-g*, *--call-graph fp*
	Record call chains by following frame pointers. Code needs
	*-fno-omit-frame-pointer* for that.

*--call-graph dwarf*[*,*_bytes_]
	Record the registers and the top of the stack, 8192 bytes by default and at most 32768,
	for the report to unwind. It works on any code with unwind tables, on x86-64 and
	arm64, and the file is up to a hundred times as large.

*-o*, *--output* _file_
	Write there in place of _perf.data_. With *-*, write to standard output, and send the
	command's own output to standard error.

*-p*, *--pid* _pids_
	Sample these processes, with the threads and children that they start from now on.

*-i*, *--no-inherit*
	Leave out threads and children that start later.

*-q*, *--quiet*
	Say nothing unless something is lost or fails.

*--all-user*, *--user-callchains* and *-N* are accepted, as they ask for what is so in any
case. perf's options for whole CPUs, cgroups, users, single threads, the kernel, fixed
periods, ring sizes, branches and data addresses are refused, each with its reason.

# THE FILE

It holds the samples, the mappings, names, forks and exits of the tasks, the build id
of each program and library, and a description of the host. Only you can read it, since a
stack may hold anything that the program knew. Process ids are those of the daemon's pid
namespace.

An earlier file is renamed to end in _.old_. If the daemon refuses, or the command cannot
be run, it stays as it is, and so does an earlier _.old_. A symbolic link is followed, and an empty
file is used as it is, if they are yours or root's. A FIFO or a device is written as a pipe is.

The file can be read at any moment, and after any end. If *record* is killed, it
lacks the build ids, the host and the events' names. If a write fails, as on a full disk, *record* says so and stops
sampling, and the command runs on. After a signal that asks for an end, a write to a pipe fails if its reader
takes nothing for two seconds.

No copy of the binaries is kept, so make the report before you rebuild them.

# WHAT CAN BE MISSING

*record* says which of these happened.

- *Lost samples.* The daemon queues up to half of *MaxQueuedBytes=* for a reader that falls behind,
  and then drops samples. The kernel does the same when a ring is full. The file and the report count both,
  except before Linux 6.0 for a ring that stays full to the end.
- *Samples that were not from user mode.* A hardware counter's interrupt may arrive
  after a system call has begun. Such samples are dropped.
- *Setuid programs.* The kernel stops sampling a process that executes a setuid, setcap or unreadable
  program. Its parent is still sampled. This is told only if the process is still there at the next check.
- *Tasks that stop being yours.* If one changes its ids or ceases to be dumpable, as
  *ssh-agent* does, and runs on, the whole recording ends.
- *Time without a counter.* A core event has only the counters that the sets and others leave:
  see *perfcount-sharing*(7). A lease does not stop it. On a hybrid CPU the shortfall is not told.
- *Threads that start during an attach,* if that happens three times over.

A CPU that is added to the machine during a recording is not sampled. Each new task starts a period
of its own, so with *cpu-clock* one that runs for less than that, a millisecond by default, has no sample:
raise *-F* for a script of many short commands.

# EXIT STATUS

The command's, or 128 plus the signal that ended it; 126 if it cannot be run, and 127
if it is not found. Without a command it is 0. Any failure of *record* itself, a refusal
included, is 125.

# EXAMPLES

Find where a program spends its time:

```
perfcount record -g -- ./solver input.txt
perfcount report
```

Ten seconds of a running server that has no frame pointers:

```
perfcount record --call-graph dwarf -p 1234 -- sleep 10
```

# SEE ALSO

*perfcount*(1), *perfcount-report*(1), *perfcount-stat*(1), *perfcountd.conf*(5),
*perfcount-howto*(7), *perfcount-security*(7)
