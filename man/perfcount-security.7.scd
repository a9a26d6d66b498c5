perfcount-security(7)

# NAME

perfcount-security - who may count what, and what that exposes

# DESCRIPTION

Lowering *kernel.perf_event_paranoid* opens sampling, and a large part of the
kernel, to every user. perfcount leaves it as it is. The daemon holds the
counters, and users get numbers. A counter's descriptor never goes to a client,
and the daemon never runs a client's command.

With the opener's capability the kernel makes no check of its own, so the rules
below are the only guard.

# THE RULES

A caller is known by the socket's peer credentials, groups included, as they were
when it connected. It is _trusted_ if it is root, a member of *TrustedGroup=*, or
the user who started the daemon, and otherwise _ordinary_. When a check cannot be made, the answer is no.

[[ *What*
:[ *Ordinary*
:< *Trusted*
|[ Host description, event list, explanations
:[ yes, without tracepoints
:[ yes
|[ A set
:[ if its *Access=* admits them; else, with *Owner=*, their own jobs
:[ all
|[ How fresh
:[ public readings
:[ at once
|[ Measure a task
:[ their own
:[ the same; root any
|[ Measure CPUs or a cgroup
:[ from what they may read of the sets
:[ yes
|[ Software events
:[ all but bpf-output
:[ yes
|[ Named core events
:[ in user mode
:[ yes
|[ Pinned, exclusive or precise events; those of both threads of a core
:[ no
:[ yes
|[ Raw codes, uncore, tracepoints
:[ no
:[ yes
|[ Breakpoints
:[ with *Probe=everyone*, in their own tasks and user mode
:[ yes
|[ Probes in a command of their own
:[ with *Probe=everyone*
:[ unless *Probe=nobody*
|[ Sample their own tasks in user mode
:[ with *Sample=everyone*
:[ with *Sample=trusted* too; root any task
|[ Tracepoint filters
:[ no
:[ root
|[ Borrow the PMU; see everyone's usage
:[ no
:[ yes
|[ List and time the BPF programs
:[ no
:[ yes
|[ Reload
:[ no
:[ root, or who started it

The rules apply to what an event resolves to, not to its spelling. A raw code
that is exactly a named event counts as that event, so event tables must be
root's. Refused to everyone, by the
opener itself, are sampling in the kernel or on a whole CPU, the kprobe PMU, codes of the uprobe PMU,
trace PMUs such as
intel_pt, *ftrace:function*, and breakpoints on kernel addresses.

A reload applies at once: a watcher, a measurement or a recording that is no longer allowed
ends with an error. A connection keeps the groups that it was made with.

## Whose task it is

The rule is the kernel's for *ptrace*(2), with real ids. It depends on the user
namespace that the task is in.

[[ *The task's namespace*
:< *It may be measured if*
|[ the caller's
:[ its real, effective and saved ids are the caller's uid and gid, it is dumpable,
   and its permitted capabilities are among the caller's
|[ the caller's or one below, and the caller has CAP_SYS_PTRACE
:[ always, unless it is not dumpable and executed its program outside
|[ one that the caller made
:[ the same
|[ any other
:[ never

So a desktop login, which holds CAP_WAKE_ALARM, measures its own programs. The
root of a rootless container measures what is inside it, as does the user who
started it, and has no right over a task outside.

The caller's capabilities and namespace are those of the process that connected,
and are read at each request. That process may since have executed a setuid or
setcap program, so it has no capability unless its ids are still those of the
connection, and then only its ambient ones. All its permitted ones count if it is
the root of its namespace, or has executed nothing since it was forked. If it has
exited, the caller has none, and is in the daemon's namespace.

Without CAP_SYS_PTRACE the daemon sees only a namespace's maps of ids. It takes two
tasks to share a namespace if their maps are the same, and either they have a
common ancestor with that map or the caller has its own pid namespace. It takes the
caller to have made a namespace that maps only the caller's uid and the caller's
ranges in _/etc/subuid_, unless the maps are such as only root could have written.

The opener checks each thread before and after each open, holding it by a
descriptor, so a reused pid is never measured.

## Public readings

All the readings of a set that ordinary callers can see, through reads, watches,
history, the archive and measurements together, lie *PublicInterval=* or more apart, also over
a restart. Timer jitter may take up to 5% off one gap, and never more than 5 ms.

The archive is served under the rules as they stand now, so widening *Access=* opens a set's past too.
A set that is no longer open is for trusted callers. The files are closed to other users.

# WHAT EACH CHOICE EXPOSES

*The default sets*
	*system* tells little that _/proc/stat_ and _/proc/vmstat_ do not, but by
	CPU. *cpu* and *topdown* tell how much, and what kind of, work each CPU did
	in each interval, the kernel's and other users' included. On a quiet machine
	that can show when someone types, or which program runs. Raise
	*PublicInterval=*, or set *Access=trusted*, where that matters.

*Owner=*, and so the set *jobs*
	Shows users the counts of their own cgroups, in the kernel too, and with those of
	setuid programs and of root's tasks inside them, such as *sudo* in a session. With
	*Owner=directory*, that includes cgroups that lie inside theirs and belong to others.

	Their replies are made from their own jobs alone. No name, count, error or epoch depends
	on another's, with these exceptions: when slots or the room for ended jobs run out, theirs
	can be marked, go uncounted or be forgotten sooner; their history is shorter when there are many
	cgroups; and *status* shows everyone the daemon's memory and CPU time. The names of cgroups
	are no secret in any case, as _/sys/fs/cgroup_ is open to all.

*Access=* on *energy*
	Fast energy readings have been used to recover keys (CVE-2020-8694). Give
	such a set a *PublicInterval=* of a second or more.

*Access=* on *memory*
	Whoever may read it can have it opened, with the danger that
	*perfcountd.conf*(5) describes.

*Access=* on a cgroup set
	Shows each service's and container's activity, including that of setuid
	and non-dumpable programs inside it.

*Access=* on tracepoints
	Shows how often everyone on the machine does that thing.

*TrustedGroup=*
	Members can watch any CPU or cgroup at any rate and in kernel mode, and can
	take the PMU from the sets. They see every BPF program's name, functions and
	loader, though not its code or maps, and can have all programs timed, which slows
	each run a little. Treat it as close to root for secrecy.

*Measure=everyone*
	Users can count their own programs as often as they like. Their cache and
	branch misses are a side channel on whatever shares the core, as timing is.
	The sets make room for their counters, and then read as *scaled* or *partial*,
	but are never left wholly blank. A set, and *perf stat -a*, can lose the CPUs and
	cgroups that their programs run on. See
	*perfcount-sharing*(7).

*Sample=*
	Users get addresses, call chains, registers and stack of their own tasks, which
	they could also get with *ptrace*(2) unless Yama's *ptrace_scope* forbids that. Yama is not
	applied, so with *--call-graph dwarf* one of a user's programs can read the stack of another.
	Their programs also run the kernel's sampling code, which has had more flaws than its counting
	code. They choose only an event, a frequency and a kind of call chain, and never an attr.

	The daemon drops each sample that is not from user mode, and the unfilled part of
	each copy of a stack, as both can hold kernel addresses. How many samples were dropped is told.

	It takes the records at its own pace, at least ten times a second unless it is overloaded, and checks each task that has any before
	it sends them. One that has exited by then cannot be checked. So a task that ceases to
	be dumpable, and exits or becomes dumpable again before the next check, can be seen for that long.

	When the interrupts of hardware samples take long, the kernel lowers
	*kernel.perf_event_max_sample_rate* for everyone, until root raises it again. That goes by the time that one
	sample takes, and not by how many there are. *MaxSampleRate=* and the limit on a stack's size bound
	the load and the length, but on a virtual machine or with deep stacks the rate can still fall. *cpu-clock*
	never lowers it.

*Probe=*
	Those admitted learn nothing of anyone else: a probe patches and counts only their
	own command. But they reach the kernel's uprobe code, which decodes and steps over
	instructions from a file of their own making, and is otherwise root's alone. They also
	have the server parse that file with libelf, and the opener and the prober keep
	CAP_SYS_ADMIN. While probes are placed or removed, whatever else opens a probe or a tracepoint,
	perf included, waits for up to a fifth of a second at a time, and so can a *fork*(2) for
	a moment. *everyone* also opens the CPU's breakpoint registers. See *PROBES* below.

# PROBES

A probe's place and semaphore come from its file's symbols and notes, never from a request.
The client opens the file and sends the descriptor, so it is one that the caller can read.
It may not be on FUSE, or on an overlay that a user could have laid over FUSE, because the
kernel reads it under a lock that all tracing needs. A probe is not inherited, so forks work
as usual. It lasts only as long as its connection, is never kept over a restart, and is
charged to *MaxProbes=*.

Probes are placed by the _prober_, a fork of the opener that keeps CAP_SYS_ADMIN and nothing
else. The opener itself refuses the uprobe PMU whatever *Probe=* says. The
server is given the prober's socket only if *Probe=* admits someone at the start; otherwise
the prober ends before any client is served. It runs under the opener's allow-list with two
calls more, takes one request of fixed size, and parses no file. With each place it loads
one fixed BPF program of eleven instructions, which adds to a count of its own.

The prober itself checks the file, and checks the process before and after it places a probe.
That process must be the caller's by the rule above, and have _no_new_privs_, so that no
probe reaches a setuid program. It must also have asked: it has one thread, has executed
nothing since its fork, and has named itself *perfcount-probe*, which nobody else can do for it.

So someone who took over the server could put breakpoints and semaphores at any offset of any
file that they can read, but only in a command that is at that moment being launched with
probes. That can corrupt the command, and should be taken to give them its user's rights:
root's, if root launches one. They could not probe any other process or the kernel, read
memory or registers through a probe, or attach a program of their own.

# WHAT IS STILL POSSIBLE

- A caller's own SELinux, AppArmor or seccomp confinement is not applied. A
  process that may not call *perf_event_open*(2) can still count, if it can reach
  the socket.
- A user namespace that is nested in another with the very same map is taken for
  that other, and so is its like in the same pid namespace. A task that is the root
  of a user namespace always looks dumpable. Both concern only tasks that the
  user who made the namespace may measure.
- A process in a user namespace can connect and exit. What it leaves the socket
  to can then measure that user's plain tasks outside, if it has their pidfds.
- A setuid or setcap program that hands out ambient capabilities under the
  caller's own ids hands them to a connection made before it was executed.
- uid 0 in a container without a user namespace is root. Do not mount the socket
  into one that you do not trust.
- Quotas go by uid, and by range of _/etc/subuid_. A user who has many uids in
  some other way has a quota for each, and can use up what all ordinary users
  share. Trusted callers and the sets keep their reserve.
- The kernel charges a counter's memory to nobody, and copies inherited counters
  for each new thread. That is bounded only by *MaxDescriptors=* times the user's
  own limit on tasks.
- Replies that a client leaves unread also fill its socket's buffer in the kernel,
  up to *net.core.wmem_default* for each connection.
- A user who may create cgroups that a *CGroups=* glob matches can fill
  *MaxCGroups=*. The globs of *services* match none that a login session can make. Those
  of *jobs* do, but such cgroups get only half of the slots.
- A probed file on a network file system or a slow device can still delay the kernel's
  read, and with it everyone's probes and tracepoints.
- A setuid exec stops a task's counters without notice. The daemon infers it, and
  can miss some; *perfcount-stat*(1) says which.
- If _/proc_ is mounted with *hidepid*, other users' tasks cannot be checked, and
  so cannot be measured, unless the unit has the mount's group in
  *SupplementaryGroups=*.

# THE DAEMON'S OWN DEFENCES

The server has no capability, is not dumpable, and runs under a seccomp filter,
all from before it parses the configuration, metric files, sysfs, kept state or
clients' input.

The opener is a separate program that uses no library but libc, and no name
service. It takes only fixed-size requests of numbers and descriptors. The one
exception is a tracepoint filter, which only root can give, and which it hands to
the kernel unread where the kernel wants a capability for that.

Apart from the prober's, only the opener loads BPF, and only the one program that is built into it. A request gives it
the sizes of the maps and a few flags. The program sees each switch, and each cgroup that is made,
entered or removed. It reads a few numbers of tasks and cgroups and a new cgroup's path, and
writes only to its own maps. No client's input reaches it. Of *bpf*(2), the server may only look
up, change and delete items of the maps that it holds, and run that program.

To list BPF programs and BTF objects, the opener opens each for a moment, and never a map or a link.
The server gets their descriptions and the bytes of the programs' BTF, which the opener does not read,
and one descriptor that only keeps the statistics on. That takes CAP_SYS_ADMIN. Where counting does
not, the opener drops it before any client is served, unless *Probe=* admits someone.

On x86-64 and arm64, with or without libseccomp, the opener has a seccomp
allow-list, and any other system call kills it. It cannot execute a program, map
executable memory, make a socket, mount, or open a file for writing. It can
unlink files, since it removes the daemon's socket at the end.

The server finds the opener from _/proc/self/exe_, and no option or environment
variable changes that. The file must be a regular one, owned by root or by the
owner of *perfcountd*, and writable by its group or by others only if
*perfcountd* is too. Before any request, the two compare their version and a
digest of the sources that define their messages.

Someone who took over the server could have any counting event opened on any CPU,
cgroup or task, more copies of that program loaded, and all programs listed and timed.
They could not sample, probe, or read memory,
unless the configuration allowed that when the daemon started: the opener learns *Sample=* and
*Probe=* once, before any client is served. If *Sample=* admits anyone, they could sample any
task's user mode, read its stack, and see the kernel addresses that the server otherwise drops.
*PROBES* says what *Probe=* adds.

Each uid is served in turn, and whatever may block runs off the loop. The limits
are in *perfcountd.conf*(5).

# SEE ALSO

*perfcount-record*(1), *perf_event_open*(2), *perfcountd.conf*(5), *perfcount-jobs*(7),
*perfcount-probes*(7), *perfcountd*(8)
