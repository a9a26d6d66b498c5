perfcount-protocol(7)

# NAME

perfcount-protocol - the Varlink interface of perfcountd

# DESCRIPTION

*perfcountd*(8) speaks Varlink on _/run/perfcount/io.perfcount_: each message is
a JSON object followed by a NUL byte. The interface is *io.perfcount*. Its every
method, parameter and field is in _/usr/share/perfcount/io.perfcount.varlink_,
which the daemon also serves. With *varlinkctl*(1), from systemd 255 on:

```
varlinkctl introspect /run/perfcount/io.perfcount io.perfcount
```

Calls may be pipelined, and are answered in order. A stream, called with
*"more":true*, holds its connection until it ends or the connection closes.
Parameters that are null count as absent, and unknown ones are errors. Beside
*method*, an extension key with a dot in it, such as *com.example.trace*, is
ignored. Later releases may add fields to replies.

For the shell, a last request that ends with the input needs no NUL, and its
replies end with a newline:

```
echo '{"method":"io.perfcount.Read",
       "parameters":{"sets":["system"],"by":"cpu"}}' |
    socat - UNIX-CONNECT:/run/perfcount/io.perfcount
```

```
{"parameters":{"host":"web7", "sets":{"system":{
  "epoch":"5f0c3a9e12d47b81", "time_ns":81250000000,
  "realtime_ms":1798200000000, "by":"cpu", "parts":["0","1"],
  "events":{"context-switches":{
    "state":"counted", "value":3358, "raw":3358,
    "enabled_ns":3770092988, "running_ns":3770092988,
    "parts":{"value":[1739,1619]}}}}}}}
```

# READINGS

*time_ns* is CLOCK_BOOTTIME. Two readings of a set with the same *epoch* may be
subtracted. Events are keyed by their names in the configuration, and a repeat
gets *#2*. Values are integers below 2^63 in the counter's own unit; where there
is a *scale*, the value times it is in *unit*. A byte of a name that is not UTF-8
is spelled \\xNN.

[[ *state*
:[ *value*
:< *Meaning*
|  counted
:  exact
:  It ran all the time. An idle task or cgroup is a true 0.
|  scaled
:  an estimate
:  It shared the hardware. *raw* is what was really seen.
|  partial
:  too low
:  It has a hole, of about *missing_ns*.
|  not_counted
:  null
:  It was enabled, and never ran.
|  unsupported
:  null
:  The machine lacks it, or it could only read 0.
|  failed
:  null
:  It could not be opened.

The last four come with a *reason*. Each interval between two reads is scaled by
its own times and added to the total, so a total never falls; only a *gauge*, such
as a temperature, can. An interval in which the group had no turn is estimated at
its latest rate, for up to a second; longer is a hole. For a counter that stopped,
*missing_ns* is an upper bound. For a job that was missed, it is the CPU time that the
job is known to have used, or else a nominal 10 ms.

A reply with a _window_ also has *window_ns*, *metrics*, and a *delta* for each
event. There *state*, *reason*, *cause* and *missing_ns* describe the window alone,
while *value* stays the total. Where the total's state differs, as after a hole that
lies before the window, it is in *total_state* and *total_reason*. An empty window's
*delta* is null.

With *by*, each part has a state of its own, in the arrays *state* and *total_state* of
*parts*. They are left out when every part is *counted*. A metric, and each of its parts,
has *estimate* if an input was scaled or partial.

# CAUSES

A *reason* is a sentence for people, and its wording may change. Programs should
match on the *cause* beside it, which an event in a reading and a problem in
*Status* both have. These names never change, but later versions may add others.
An event that is known to be *unsupported* before it is opened has a reason and
no cause.

The machine lacks the event:
	*no_pmu*, *no_pmu_in_guest*, *no_such_event*, *not_accepted*, *no_perf*,
	*kernel_too_old*, *no_cgroup_events*, *stuck_at_zero*

Trying again will not help:
	*paranoid*, *needs_sys_admin*, *needs_capability*, *selinux*, *seccomp*,
	*denied*, *forbidden*, *not_owner*, *task_gone*, *group_too_large*,
	*bad_filter*, *not_per_task*, *privileged_exec*, *other_cores*, *some_cores*,
	*split_off*, *cgroup_forgotten*, *threads_missed*, *driver_refused*, *no_bpf*,
	*children_unprobed*, *main_thread_gone*

It may pass:
	*cpu_offline*, *pmu_busy*, *no_breakpoints*, *no_descriptors*,
	*no_system_files*, *no_memory*, *opener_failed*, *unexpected*, *pin_lost*,
	*cpu_was_offline*, *leased*, *reopened*, *unreadable*, *nothing_matches*,
	*not_started*, *cgroups_left_out*, *cgroup_found_late*, *no_description*,
	*cgroup_ended_uncounted*, *cgroup_unreadable*, *cgroups_unwatched*,
	*driver_failed*, *switch_unseen*

A span of the past has time that was not kept:
	*daemon_stopped*, *not_in_set*, *not_archived*

The kernel had no counter for it:
	*starved*, *starved_by_watchdog*, *starved_by_size*, *starved_by_set*,
	*starved_by_measurement*, *starved_by_program*, *starved_by_own_events*

The daemon stopped it for a while, to share the PMU:
	*between_turns*, *gave_way*

# SETS

*Read* gives a reading of each set. All parameters are optional.

*sets*
	Their names. Without it, every set that the caller may read and that suits
	the other parameters.

*events*
	Only these events, in any spelling, and these metrics.

*by*
	Also split each value into *parts*: by *cpu*, *core*, *die*, *socket*,
	*node*, *pmu* or *cgroup*. The parts add up to the total, but for cgroups
	that are listed in *nested* or that the set has forgotten; see *perfcount-jobs*(7).

	A die is named as *S0-D0* and a core as *S0-D0-C3*, by the kernel's ids.
	Where core ids begin anew in each cluster or node, the second core of a name
	gets *#2*, and so on. Only the cores of the reading are numbered, so sets with
	different *CPUs=* can name such a core differently.

*raw*
	Also give each part's *raw*, *enabled_ns*, *running_ns* and *state*. It
	implies *by* cpu unless another is given.

*cgroups*
	Only the cgroups that match these globs. With this, and with *by* cgroup,
	the *epoch* also changes whenever the set forgets an ended cgroup, since
	such a value can then fall. Windows carry on regardless.

	The value is *partial* if a cgroup that may match was missed or forgotten in
	the time concerned. Globs that take in all of *CGroups=* give the set's own
	total, forgotten cgroups included. Globs that match nothing in any set are the
	error *NoSuchTarget*, with near names.

*max_age_ms*
	A reading this recent will do. Without it, a trusted caller gets a new
	one, and an ordinary caller the latest public one, which is new if
	*PublicInterval=* has passed. If the latest is too old, an ordinary
	caller waits for the next.

*last_ms*
	Open a window at the kept reading nearest that age. *window_ns* says what
	it really covers. The history has totals and cgroups, so other parts get no
	*delta*.

*since_ms*, *until_ms*
	A span of the past, in milliseconds since 1970; see *perfcount-archive*(5). Each *value* is
	then the change in the span, like its *delta*, and the reading's own *since_ms* and *until_ms* say
	what it covers. A request that names no sets leaves out those that have nothing of it.

*Watch* takes the same parameters, except *since_ms* and *until_ms*, and also *interval_ms* (1000 by default). It streams a reply
each interval, with the window since the reply before, or that of *last_ms* if
given. Watchers with the same interval share their ticks and readings, so a
first window can be half an interval shorter or longer. A client that is slow to
read misses replies but no counts. An ordinary caller gets at most one reply each
*PublicInterval=*.

*History* gives one set's kept windows as columns. With a span, *step_ms* or *by*, they are steps of
that span, or of the last hour. By cgroup, *windows* has a reading for each, with its *top* largest
parts by *sort*. A reply ends after 3,600 steps, or sooner if they are wide, and then has *next_ms*:
make the same call again, with that as *from_ms*.

*Jobs* lists the running and ended cgroups of a *set*, or of all that the caller may see, with
totals and metrics over each one's life; see *perfcount-jobs*(7). It takes *cgroups* and an owner's *uid*,
and waits for a new reading. The reply has about 1K for each job, and is bound by *MaxQueuedBytes=*.
With a span, it has the jobs that ran in it, archived ones included, in pages of about 1,000 for each
set: while there is a *next_ms*, call again with that as *from_ms*.

A set with *Method=bpf* can be split only by cgroup. A request that names no sets leaves it out if it
asks for other parts, or for *raw* without parts.

# MEASUREMENTS

*Measure* opens counters and returns an *id*, which is good on that connection
alone. They close with *CloseMeasurement* or with the connection.
*ReadMeasurement*, *WatchMeasurement*, *PauseMeasurement* and *ResumeMeasurement*
take that *id*. The target is one of:

[[ *Parameters*
:< *Target*
|  none
:  the process that made the connection
|  *pids*, *pidfds*
:  those processes; with *threads*, only those threads of them
|  *uid*
:  that user's processes
|  *all_processes*
:  every process, for root
|  *cpus*
:  whole CPUs
|  *cgroups*, *units*
:  those cgroups, on all CPUs or on *cpus*

With *events*, a pause or a resumption is of those events alone. With *each_cgroup* or
*each_pmu*, a reply also has *slices*: the same reading for each cgroup or PMU, split as *by* says.

*pidfds* is the number of pidfds that are sent with the request's first byte, as
SCM_RIGHTS. A caller in another pid namespace must use them in place of *pids*.
To measure a command exactly, fork it, have the child wait, send its pidfd with
*on_exec*, and then let it execute. Read the measurement before reaping the child:
the daemon looks at it to tell whether a setuid exec stopped the counting. Of a
process that another reaps, it knows only what it saw at the readings.

Probes need more steps: see *IN THE PROTOCOL* in *perfcount-probes*(7).

This program measures a phase of its own work:

```
import json, socket

daemon = socket.socket(socket.AF_UNIX)
daemon.connect("/run/perfcount/io.perfcount")

def call(method, **parameters):
    request = {"method": "io.perfcount." + method,
               "parameters": parameters}
    daemon.sendall(json.dumps(request).encode() + b"\\0")
    reply = b""
    while not reply.endswith(b"\\0"):
        reply += daemon.recv(65536)
    return json.loads(reply[:-1])["parameters"]

number = call("Measure", events=["task-clock,page-faults"])["id"]
squares = [n * n for n in range(1000000)]
reading = call("ReadMeasurement", id=number)["reading"]
for name, event in reading["events"].items():
    print(name, event["value"])
```

# SAMPLING

*Sample* names its tasks as *Measure* does, and is called with *"upgrade":true*, since
binary records follow its first reply. They are those of a _perf.data_ pipe, in the
machine's byte order: each starts with a 32-bit type, 16 bits of flags and a 16-bit size, as
in *perf_event_open*(2).

[[ *Type*
:< *Holds*
|  64
:  the attr of an event, in 128 bytes, and its id. These come first
|  9
:  a sample. A copy of the stack is cut to the part that was filled
|  3, 4, 7, 10
:  a task's name, exit, fork or mapping
|  2, 13
:  how many records were lost just now, and at the end in all
|  68
:  the end of one pass over the CPUs' rings, within which records are not in order of time
|  0
:  nothing. It is the last, and a JSON reply with the totals follows it

To end the sampling, shut down the writing side of the socket and read on. It also ends
when the processes have exited. The daemon sends no mappings from before the call; the
caller reads those from _/proc_.

# OTHER METHODS

*Host*, *Status*, *List*, *Explain* and *Reload* are behind the commands *info*,
*status*, *list*, *explain* and *reload* of *perfcount*(1). *Status* takes no
reading: it tells how each set stood at its last. Its *limits* give durations in
milliseconds.

*Bpf* is behind the command *bpf*. With *stats_ms* its one reply comes after that time, and
closing the connection ends the measurement.

*Lease* streams. Its first reply comes once the core counters of all sets and measurements
have stopped, and they start again when the last lease has ended. Measurements that the
calling process or its descendants open meanwhile are not stopped.

# ERRORS

Every error has a *message* for people, those of *org.varlink.service* too. After
an error the connection goes on, unless it is a *LimitExceeded* for connections,
descriptors sent, unread input or the time to finish a request.

[[ *Error*
:< *Cause*
|  BadRequest
:  The message is not a Varlink call.
|  BadValue
:  The parameters make no sense together.
|  BadEvent
:  Event text does not resolve; the message has a caret.
|  BadConfiguration
:  A reload was refused; or, for any call, the daemon started with a bad configuration.
|  NoSuchSet, NoSuchEvent, NoSuchTarget, NoSuchMeasurement
:  What was named is not there.
|  NotArchived
:  Nothing is kept of that span. The message says what is.
|  NotAllowed
:  See *perfcount-security*(7).
|  LimitExceeded
:  *limit* is the key in *perfcountd.conf*(5).
|  Failed
:  Anything else.

# SEE ALSO

*perfcount*(1), *varlinkctl*(1), *libperfcount*(3), *perfcount-security*(7), *perfcountd*(8)
