perfcount-jobs(7)

# NAME

perfcount-jobs - counting every service, container and job, and showing each to its owner

# DESCRIPTION

A job is one life of a cgroup under one owner. *perfcount jobs* lists those that run
and those that have ended, and *perfcount-howto*(7) has examples. Any set with *CGroups=*
has jobs. In its readings a cgroup goes by its name, and counts on when that is used
again, as when a service restarts.

# THE SET jobs

It is on wherever BPF works, and has a part for:

- every service and scope, of the system and of users;
- every logged-in user, as _user.slice/user-N.slice_;
- containers of Docker, Podman, LXC and Kubernetes, and virtual machines;
- Slurm's jobs, with its plugin for cgroup v2;
- *other*, which is the rest of the machine.

The parts that lie inside no other add up to the machine, but for jobs that have
been forgotten, which stay in the total alone. Its events are cpu-clock, which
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
|  Jobs during a restart
:  marked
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

[[ *The cgroup*
:[ *Cause of the hole*
:[ *Cure*
|  ran before it was found
:  cgroup_found_late
:  *Method=bpf*, or enter it 100 ms after making it
|  was removed before it was found
:  cgroup_ended_uncounted
:  the same
|  was kept out by the cap
:  cgroups_left_out
:  raise *MaxCGroups=*
|  lies in a folder that the daemon cannot read
:  cgroup_unreadable
:  mode 0755
|  could not be watched for
:  cgroups_unwatched
:  raise fs.inotify.max_user_watches

Version 1 hierarchies have no _cpu.stat_. There, a cgroup is marked if it has tasks
when it is found, and a job that has already left it goes unnoticed.

## bpf

There is one counter for each event and CPU. A BPF program gives each matching cgroup
a slot as it is made, and at each switch books what the counters have gained. It goes on
while the daemon is down, under systemd. Holes, as from a lease or a CPU's return, touch only
the jobs that ran in them.

A cgroup that finds no slot is counted in the nearest one above it that has one, or else in
a part *other*, and *perfcount status* says how many there are. It gets a slot within
an *Interval=* of one coming free. Cgroups that users make inside other jobs get none
once half are taken, and stay a part of those. A cgroup that is itself called _other_ is shown as _/other_.

- A running task that someone else moves counts for its old cgroup until its next switch,
  or the next reading.
- The tracepoint *sched:sched_switch* may count for the task that comes, and not the one that goes.
- Interrupts count for the job that they interrupt. So does a turn of init, for the job that
  follows it, on kernels that hide init from tracing.
- Cgroups that are older than the set, and lie in a folder that the daemon cannot read,
  are not found (cgroup_unreadable).
- A set may have 32 counters, which on a hybrid machine is 16 hardware events, and 2048
  bytes of *CGroups=*. A cgroup more than 32 levels deep, or with a path of 1023 bytes, is part of
  the one above it.
- Raising *MaxCGroups=* above 4096, or changing it there, begins a new epoch.

Without BPF, *jobs* is off, a set with *Method=bpf* is *failed*, and *perfcount status* says
why. It is missing on older kernels, without BTF, under lockdown for confidentiality, in a
container's cgroup namespace, and in a build without it.

# OWNERS

With *Owner=*, a caller whom *Access=* does not admit can name the set all the same, and is shown
their own jobs alone: in *jobs*, *read*, *get*, *watch*, *history* and *top*, and through *stat -G*
and *--unit*. Their totals are of those jobs. A request that names no set includes it for them
only if it asks for cgroups.

*Owner=directory*
	The owner of the cgroup's folder, or of the nearest above it that is not root's. If all
	are root's, the N of a _user-N.slice_ that it lies in.

	When a folder changes hands, the job ends and a new one begins from zero. With
	*Method=bpf* that is when a task next enters it or starts a program there, or at a reading; one
	that is running counts for the old owner until then. So a service with *Delegate=yes* is its
	user's from its exec on. Each reading looks at 32 folders. With *Method=kernel* it is
	up to 50 ms late, and the new job is *partial* if it ran meanwhile. There, a cgroup of root's
	that had not run at the last reading is handed over whole.

*Owner=tasks*
	The one real uid other than root whose tasks have run in the cgroup or below it. With several,
	it is nobody's. This suits Slurm, whose folders are root's. What root ran there is part of
	the job.

	*Method=kernel* can only look: at each reading, when the cgroup is entered, and for 2 s after
	that until it sees a user. It can miss a task, and so give a job to nobody, or to one of
	two users. Use *Method=bpf* where that matters.

Changing *Owner=* begins a new epoch.

# FORGETTING

Past *MaxEndedCGroups=*, the owner with the most ended cgroups loses the oldest. Of one name, the
last 8 jobs are kept, or with *Method=bpf* 256, and fewer where those would be over 4096 in all.

A forgotten cgroup leaves the set's total and history exact. Only a selection of
cgroups that may match it has a hole (cgroup_forgotten), in windows that overlap its life.
The archive keeps it, for *--since* and *--until*; see *perfcount-archive*(5).

An owner's totals are of the jobs that they are shown. When they lose one, by forgetting or to
another user's task, their epoch changes. While *MaxCGroups=* keeps some cgroup out, which may be
theirs, their totals have a hole.

# SEE ALSO

*perfcount*(1), *perfcountd.conf*(5), *perfcount-security*(7)
