perfcount-sharing(7)

# NAME

perfcount-sharing - how sets, measurements, perf and virtual machines share the PMU

# DESCRIPTION

A core has four to eight general counters, and on Intel a few fixed ones, of which
one, _slots_, gives all of top-down. The NMI watchdog holds a counter while it is on.

Linux gives them out in a fixed order: to pinned groups of the CPU, to pinned groups
of the running task, to the CPU's other groups, and last to the task's. Groups take
turns only with others of their own rank. So a set, which counts on CPUs, would
always win against a task, and *perfcountd* makes room itself.

# MEASUREMENTS

A measurement gets what perf would get with no sets open. This needs no option, and
holds for ordinary users too. The daemon first asks the kernel whether its events fit
beside the watchdog, the sets and any measurements of CPUs.

If they fit
	Nothing changes.

If they fit only without the sets, and are on tasks or cgroups
	The daemon pins them. The sets lose a CPU while the task runs there.

If they fit only without the sets, and are on CPUs
	The daemon stops the sets on those CPUs.

If they must take turns even without the sets
	The daemon stops the sets, except for 200 ms in every 4 s, or while they are watched,
	100 ms in every 500.

What a set loses is estimated at its latest rate on that CPU, and is *scaled*. The
estimate knows nothing of the measured program, so it is low if that keeps an idle CPU
busy. After 6 s without a turn on a CPU, the time there is a hole, and the set is
*partial*. A part or a window in which the set did not count at all has no value. A
paused measurement takes nothing from the sets. They make no room for *perfcount record*,
which has only the counters that are left.

No ordinary user can keep a whole set blank. If pinned measurements leave one of its
groups less than 2% of the time over all its CPUs, ordinary users' pinned measurements
stop for 200 ms in every 4 s, and become estimates. So a job that fills every CPU of a
small PMU for more than a few seconds passes *--strict* only inside a lease, or with
the set *cpu* turned off.

Nor does a pin put an ordinary user before a trusted one. New measurements are not pinned
while a trusted caller measures CPUs or cgroups, or measures a task and gets no counter, which
the daemon notices within 1.5 s. The sets stop for them instead. Those that are
already pinned stop, even if both would fit; they are estimated for 6 s, and then have
a hole.

A group that its owner pinned with *:D* gives way to nobody.

# PERF AND OTHER PROGRAMS

The daemon cannot see another program's counters, and so cannot make room for them.
It keeps its own use small instead.

*topdown* has *Share=10%*: it holds _slots_ for 200 ms, and then rests for 0.9 to 2.7
s. Its totals are estimates of the whole time, and its shares are those of the turns.
While someone watches it, with *perfcount watch*, *perfcount top* or an ordinary user's
*stat -a*, it counts all the time, and is exact. *cpu* holds its two counters all the
time, and is exact unless a measurement needs them. Give it a *Share=* too if perf matters more.

On Zen and Arm, top-down takes general counters. Its two groups of up to three events
alternate within each turn, so that *cpu* keeps its own. It is therefore an estimate even
while watched, though each share is a ratio within one group. On Zen with the watchdog, a
turn leaves no counter free, so every measurement of tasks there is pinned, and *cpu* is an
estimate where it meets a turn. *Enabled=no* under *[Set topdown]* frees three counters.

What perf still loses:

- Top-down for a tenth of the time, and all of it while *topdown* is watched. A command
  that is shorter than 200 ms can fall within a turn, and read *<not counted>*. On Zen
  that goes for all its hardware events, so one very short run in ten counts nothing.
- The counters that *cpu* holds. On AMD and Arm those are two general ones. On Intel they
  are the fixed ones for cycles and instructions, so perf's take general ones; the NMI
  watchdog costs one more.
- With *-a*, the CPUs on which a pinned measurement is running.

The table has the percentage of the time for which perf's events run: first alone, and in
parentheses beside the default sets. It was measured on Linux 6.1 and 6.12 with modelled counters, with the
watchdog on.

[[ *Processor*
:[ *perf stat*
:[ *with -d*
:[ *A group of four*
|  Ice Lake, Sapphire Rapids, Alder Lake
:  100 (86-100)
:  81-100 (63-88)
:  100 (100)
|  Skylake
:  100 (74)
:  48-64 (37)
:  100 (0)
|  Zen 4
:  83-100 (44-53)
:  61-72 (33-36)
:  100 (0)

The cure is a lease, which stops the core counters of all sets and measurements, though not
those of *perfcount record*. Inside it perf
runs as it does alone:

```
sudo perfcount lease -- perf stat -d make
```

Measurements that the lease's own command opens do count, so *perfcount lease --
perfcount stat* has the PMU to itself. Leases that overlap share the PMU, and do not stop
each other's measurements.

# WHO HOLDS THE COUNTERS

A group that gets no turn has one of these reasons. The daemon finds it by trying the
group beside each holder, as things stand at that reading.

[[ *The reason names*
:< *Cure*
|  a group that is too large
:  split it
|  the NMI watchdog
:  split the group, or set kernel.nmi_watchdog=0
|  a set, by its name
:  drop its :D, or turn it off
|  another client's measurement
:  wait, or use a lease
|  the measurement's own events
:  count for longer, or count fewer
|  another program
:  stop it; this is what is left when the others are ruled out

# VIRTUAL MACHINES

From Linux 7.0, KVM can lend the whole PMU to a guest (*enable_mediated_pmu=Y* on
kvm_intel or kvm_amd). It then starts no guest while any core event that would count
in guests exists, even a stopped one, so a lease does not help.

With *CountGuests=no*, sets and measurements open their core events with
*exclude_guest*, and ordinary users may not ask for *:G*. That is the default while one
of those modules has the parameter on; open sets change over by themselves, and keep
their totals. Their counts then leave out what guests do. The NMI watchdog keeps such
guests from starting as well: set kernel.nmi_watchdog=0.

# SEE ALSO

*perfcount*(1), *perfcount-stat*(1), *perfcountd.conf*(5), *perfcount-howto*(7),
*perfcount-security*(7)
