perfcount-jobs(7)

# NAME

perfcount-jobs - counting every service, container and job, and showing each to its owner

# DESCRIPTION

A job is one run of a cgroup under one owner. *perfcount jobs* lists those that run
and those that have ended, and *perfcount-howto*(7) has examples. Any set with *CGroups=*
has jobs. The other commands show cgroups by name, so there a service that restarts
keeps one total over all its runs.

# THE SET jobs

It is on wherever BPF works, unless *[Set jobs]* has *Enabled=no*. It has a part for:

- every service and scope, of the system and of users;
- every logged-in user, as _user.slice/user-N.slice_;
- containers of Docker, Podman, LXC and Kubernetes, and virtual machines;
- Slurm's jobs, with its plugin for cgroup v2;
- *other*, which is the rest of the machine.

The outermost parts add up to the machine's total, except that forgotten jobs remain
only in that total; see *FORGETTING*. The set's events are cpu-clock, which
leaves out idle time, page-faults, context-switches, cycles and instructions.

It reads those last two from the counters of the set *cpu*, and so takes nothing more
of the PMU. If *cpu* is off, it opens its own. If *cpu* lacks either, or has other
CPUs, *jobs* goes without.

It has *Method=bpf*, *Owner=directory*, *Access=trusted* and *PublicInterval=1s*. A
section *[Set jobs]* amends it, unless that has *Events=* or *Metrics=*: then it is an
ordinary set, and there is no built-in one.

# METHODS

[[ *Method=*
:[ *kernel*
:[ *bpf*
|  Needs
:  a perf_event cgroup hierarchy
:  Linux 6.1 with BTF, and cgroup v2
|  Cost of a switch
:  grows with the events
:  less, and the same for any number of cgroups
|  Cgroups by default
:  64
:  4096
|  Start of a job
:  missed if it is entered at once
:  counted
|  Jobs during a restart of the daemon
:  partial
:  counted
|  Split by CPU
:  yes
:  no
|  Top-down
:  yes
:  no
|  Ended jobs are kept
:  10 minutes
:  1 hour

## kernel

Each cgroup has counters of its own. It is found within about 50 ms of being made, and
its _cpu.stat_ then tells whether anything has run in it. So a job that enters its cgroup later than that is *counted*,
and any other is *partial*, in its own part and in the totals of the windows concerned.

The hole has one of these causes:

*cgroup_found_late*, *cgroup_ended_uncounted*
	The cgroup ran, or was removed, before it was found. Use *Method=bpf*, or enter it
	100 ms after making it.

*cgroups_left_out*
	The set was full. Raise *MaxCGroups=*.

*cgroup_unreadable*
	It lies in a folder that the daemon cannot read. Give that mode 0755.

*cgroups_unwatched*
	The daemon ran out of inotify watches. Raise _fs.inotify.max_user_watches_.

Version 1 hierarchies have no _cpu.stat_. There, a cgroup is marked if it has tasks
when it is found, and a job that has already left it goes unnoticed.

## bpf

There is one counter for each event and CPU. A BPF program gives each matching cgroup
a slot as it is made, and at each context switch adds what the counters have gained to the
slot of the task that ran. It goes on while the daemon is down, under systemd. Holes, as from a
lease or a CPU's return, touch only the jobs that ran in them. But a job between the same two
readings is also marked *partial* if a hypervisor held up its CPU in the middle of a switch.

A cgroup that finds no slot is counted in the nearest one above it that has one, or else in
a part *other*, and *perfcount status* says how many there are. It gets a slot within
an *Interval=* of one coming free. Cgroups that users make inside other jobs get none
once half the slots are taken, and are counted in the enclosing job. A cgroup that is itself called _other_ is shown as _/other_.

- A running task that someone else moves counts for its old cgroup until its next switch,
  or the next reading.
- The tracepoint *sched:sched_switch* may count for the task that comes, and not the one that goes.
- Interrupts count for the job that they interrupt. On kernels that hide init from tracing,
  what init does counts for the job that runs next.
- Cgroups that are older than the set, and lie in a folder that the daemon cannot read,
  are not found (cgroup_unreadable).
- A set may have 32 counters, which on a hybrid machine is 16 hardware events, and 2048
  bytes of *CGroups=*. A cgroup more than 32 levels deep, or with a path of 1023 bytes, is part of
  the one above it.
- Any change of *MaxCGroups=* to or from a value above 4096 begins a new epoch.

Without BPF, *jobs* is off, a set with *Method=bpf* is *failed*, and *perfcount status* says
why. BPF is missing on older kernels, without BTF, under lockdown for confidentiality, in a
container's cgroup namespace, and in a build without it.

# OWNERS

With *Owner=*, a caller whom *Access=* does not admit can name the set all the same, and is shown
their own jobs alone: in *jobs*, *read*, *get*, *watch*, *history* and *top*, and through *stat -G*
and *--unit*. Their totals are of those jobs. A request that names no set includes it for them
only if it asks for cgroups.

*Owner=directory*
	The owner of the cgroup's folder, or of the nearest above it that is not root's. If all
	are root's, the N of a _user-N.slice_ that it lies in.

	When a folder changes hands, the job ends and a new one begins from zero. A service with
	*Delegate=yes* is an example.

	*Method=bpf* notices when a task next enters the cgroup or starts a program there, so such a
	service is its user's from its exec on. Each reading also checks 32 folders. A task that is
	already running counts for the old owner until then.

	*Method=kernel* notices up to 50 ms late, and the new job is *partial* if it ran meanwhile.
	A cgroup of root's that had not run at the last reading is handed over whole.

*Owner=tasks*
	The one real uid other than root whose tasks have run in the cgroup or below it. With several,
	it is nobody's. This suits Slurm, whose folders are root's. What root ran there is part of
	the job.

	*Method=kernel* has to poll for tasks: at each reading, when the cgroup is entered, and for 2 s after
	that until it sees a user. It can miss a task, and so give a job to nobody, or to one of
	two users. Use *Method=bpf* where that matters.

Changing *Owner=* begins a new epoch.

# FORGETTING

Past *MaxEndedCGroups=*, the owner with the most ended cgroups loses the oldest. Of one name, the
last 8 jobs are kept, or with *Method=bpf* 256, and fewer where those would be over 4096 in all.

A forgotten cgroup leaves the set's total and history exact. Only a selection of
cgroups that may match it has a hole (cgroup_forgotten), in windows that overlap its life.
The archive keeps it, for *--since* and *--until*; see *perfcount-archive*(5).

An owner's totals are of the jobs that they are shown. Their epoch changes when one of those is
forgotten, or stops being theirs because another user's task ran in it. While *MaxCGroups=* keeps some cgroup out, which may be
theirs, their totals have a hole.

# SEE ALSO

*perfcount*(1), *perfcount-top*(1), *perfcount-archive*(5), *perfcountd.conf*(5),
*perfcount-howto*(7), *perfcount-security*(7)
