perfcountd(8)

# NAME

perfcountd - keep Linux performance counters open, and serve them to users

# SYNOPSIS

*perfcountd* [*--config* _file_] [*--socket* _path_] [*--state-dir* _dir_] [*--root* _dir_] [*-v*]

*perfcountd* *--check* [*--strict*] [*--config* _file_]++
*perfcountd* *--print-config* [*--config* _file_]++
*perfcountd* [*--root* _dir_] *--info*++
*perfcountd* [*--root* _dir_] [*--config* _file_] *--explain* _events_

# DESCRIPTION

*perfcountd* probes the kernel once, keeps _sets_ of events counting on every
CPU, and answers *perfcount*(1) and any other Varlink client on a UNIX socket.
It stays in the foreground and needs no configuration.

It runs as two processes, or three:

The _server_
	Talks to clients. It has no capabilities, and cannot execute a program, open a
	counter or make a network socket.

The _opener_, *perfcountd-open*
	A small program that opens counters for the server. It keeps CAP_PERFMON and
	CAP_BPF, or CAP_SYS_ADMIN where the kernel insists or *Probe=* admits someone. If
	either it or the server ends, both do.

The _prober_
	A fork of the opener that places the probes of *perfcount-probes*(7), and exists
	only if *Probe=* admits someone. It keeps CAP_SYS_ADMIN, and ends with the server.

The server starts the opener once, from the folder of its own executable or else
from _../lib/perfcount_, so copy the two together. If the opener is missing, is
of another build, or fails the checks in *perfcount-security*(7), the daemon
ends with a message that names the file.

Started as root, the server becomes the user *perfcount*, or *nobody* if there
is none, and the opener stays root with only those capabilities. Under the systemd
unit neither is root. Started without privileges, the daemon serves what the
kernel lets it, which is usually the user's own tasks in user mode, and explains
the rest.

The server drops its privileges before it parses anything. At the start it opens
the configuration and metric files first, so only a reload needs them to be
readable by the server's user. The folder of *--root* always must be.
*--check*, *--print-config*, *--info* and *--explain* likewise drop their
capabilities, but keep their uid.

# OPTIONS

*--config* _file_
	Read _file_, which must exist, and then the drop-ins in _file_*.d*. See
	*perfcountd.conf*(5).

*--socket* _path_
	Listen there. A stale socket is replaced, and a live one is refused. A
	socket that systemd passes is used in its place.

*--state-dir* _dir_
	Keep the archive there, in place of *$STATE_DIRECTORY*, which the unit sets. With neither,
	nothing is written to disk. The folder is made if it is missing, and if it is empty
	and root's, a daemon started as root hands it to the server's user. See *perfcount-archive*(5).

*--root* _dir_
	Describe the machine from _dir_*/sys* and _dir_*/proc*. It has event tables
	only through *EventTables=*.

*-v*, *--verbose*
	Also log each call, with no limit on the rate.

*--check*
	Validate the configuration, the metric files and the event tables, try each
	configured event, and exit. An event that this machine lacks is a warning, and so is a
	set's metric that lacks its events. With *--strict*, any warning is a
	failure. A metric file or table that cannot be read or parsed is an error.

	Run as root, it also tries each file and folder as the service's user, and
	one that a reload could not read is an error. That is only a warning if the
	user cannot even enter the folder of *--config*, as with a draft. It does not
	ask the running daemon, so a metric that a running set would lose gets only a warning
	here, though a reload would refuse it.

*--print-config*
	Print the configuration in force, defaults included, as a file that reads
	back the same.

*--info*
	Print the host description and the kernel's features as JSON.

*--explain* _events_
	Print how _events_, or metrics, resolve, as JSON. It opens nothing, and takes
	the tables and metric files from the configuration. See
	*perfcount-events*(7).

*--help*, *--version*
	Print that, and exit.

# WHAT HAPPENS TO THE TOTALS

Totals never fall within an _epoch_. Time that could not be counted is a _hole_:
the value is then *partial*, and carries the hole's length and cause.

[[ *After*
:< *The totals*
|  restart, crash or upgrade under systemd
:  go on, and include the time in which the daemon was down
|  *systemctl stop*, reboot, or a restart without systemd
:  a new epoch, from zero; the archive has the earlier ones
|  reload, new event tables, or a PMU comes or goes
:  go on, unless the set's events, CPUs, cgroups, method or owner changed
|  a CPU goes offline and returns; suspend
:  go on, with a hole
|  *perfcount lease*
:  go on, with a hole in the core PMU's events
|  *Share=*, or room made for a measurement
:  go on, as estimates; see *perfcount-sharing*(7)
|  a group gets no turn on the PMU for a second, or for six after it was stopped to share the PMU
:  go on, with a hole; *perfcount status* names who holds the counters
|  a total would pass 2^63-1
:  a new epoch, from zero

For a CPU that returns, the hole runs from when the daemon last saw the CPU offline,
which is at most one *Interval=* earlier. After suspend it includes the time asleep. A
cgroup that appears during a restart is marked if it ran before the new daemon found it, but with
*Method=bpf* it is counted.

Three losses leave no mark:

- an offline CPU that comes and goes again between two readings, without the daemon
  hearing of it;
- until the next reading, and for an event outside any group, a CPU that went and came
  back within the last 10 ms;
- a cgroup that is made and removed during an upgrade from format version 1.

Restarts go through systemd's descriptor store, with one entry for each set's
history, each set and each counted or ended cgroup, and one that lists the sets'
metrics. A set with *Method=bpf* has one for all its cgroups. Measurements, recordings and
leases end with their connections, and so with a restart.

The daemon writes its kept state in format version 2, which has checksums. It
opens versions 1 and 2 whole: counters, totals, epochs, holes, history and ended
cgroups. A set begins a new epoch, and the log says so, if its state is of a newer
version, as after a downgrade, is damaged, or if the daemon has died twice while taking it over. A damaged history is logged and
begins again, while its set's totals go on.

# A CONFIGURATION WITH MISTAKES

A reload takes effect whole or not at all. It is refused for an error in the
configuration, for a metric file or event table that cannot be read or parsed, and if a running
set would lose a metric that came from a metric file and that its *Metrics=* still names,
alone or by its group. To give such a metric up, take that name out of *Metrics=* and reload.
A broken file that the daemon was started with stays a warning until its fault
changes.

A start is refused for an error in the configuration, and if the loss of such a
metric would cost a set the totals that were kept for it. Otherwise a broken
metric file is a warning. After *systemctl stop* nothing is kept.

Started by hand, the daemon then logs why and exits with status 1. On a socket
from systemd it logs why and stands by: the unit is active, with a status line
that says so, and the kept state stays as it is. Each call fails at once with
*BadConfiguration*, which gives trusted callers the file, line and cause. The
files are read again every second and at a reload, and once they are sound the
sets go on with their totals and epochs. While the server's user cannot read
them, it exits after ten seconds instead, for systemd to start it again.

# DESCRIPTORS

A set takes one descriptor for each event and CPU, and with *Method=kernel* that many
for each cgroup. The daemon raises its soft limit to the hard one, and the hard
one if it may and has to. A quarter of the limit, up to 1024, is kept for
clients. A set that does not fit fails alone and says how many it needs: raise
*LimitNOFILE=* with *systemctl edit perfcountd*.

# SIGNALS

*SIGTERM*, *SIGINT*
	Write what is pending to the archive, and exit.

*SIGHUP*
	Reload the configuration, the metric files and the event tables. If the configuration has an
	error, it is logged and nothing changes. *perfcount reload* and *systemctl
	reload perfcountd* do the same, but fail with the reason, or return once the
	new sets count. The files must be readable by the server's user.

# EXIT STATUS

0 for success, 1 for a failure or a refused configuration or event, and 2 for
wrong usage.

# FILES

_/etc/perfcount/perfcountd.conf_, _/etc/perfcount/perfcountd.conf.d/_
	The configuration.

_/etc/perfcount/metrics.d/_
	Metric files; see *perfcount-metrics*(7).

_/var/cache/perfcount/perf-list.json_
	The event tables; see *perfcount-events*(7).

_/var/lib/perfcount/archive.db_
	The archive; see *perfcount-archive*(5).

_/etc/subuid_
	Which uids share a quota; see *perfcountd.conf*(5).

_/usr/lib/perfcount/perfcountd-open_
	The opener, where the server is _/usr/bin/perfcountd_.

_/usr/lib/perfcount/perf_
	The client under the name perf; see *perfcount-stat*(1).

_/run/perfcount/io.perfcount_
	The socket.

Under systemd the log goes to the journal, where a message about a set has the
field *PERFCOUNT_SET*. Messages that clients cause are held to ten a minute.

# EXAMPLES

Turn the service on, and see how it stands:

```
systemctl enable --now perfcountd.socket perfcountd.service
perfcount status
```

See what the kernel would be asked for:

```
perfcountd --explain '{cycles,instructions}:u'
```

# SEE ALSO

*perfcount*(1), *perf_event_open*(2), *perfcount-archive*(5), *perfcountd.conf*(5),
*perfcount-howto*(7), *perfcount-protocol*(7), *perfcount-security*(7), *perfcount-sharing*(7),
*perfcount-exporter*(8)
