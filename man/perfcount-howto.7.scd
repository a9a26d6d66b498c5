perfcount-howto(7)

# NAME

perfcount-howto - recipes for the usual tasks

# DESCRIPTION

If the service is not running, start it with *systemctl enable --now perfcountd.socket
perfcountd.service*. Then run *perfcount* alone, which shows how busy the machine is and
what it can count. *TERMS* in *perfcount*(1) explains words such as set, job and hole.

Any user can run the commands below that lack *sudo*, and members of the group _perfcount_
can leave it out before *perfcount*. Put each piece of configuration in a file such as
_/etc/perfcount/perfcountd.conf.d/local.conf_, and check it with *perfcountd --check*.

# FIND THE NOISY JOB

See which services, containers and sessions use the most CPU time now, and then what one
of them has been doing:

```
sudo perfcount read jobs --by cgroup --last 1m --sort cpu-clock
sudo perfcount history jobs --cgroup '*/backup.service' --last 10m
```

*sudo perfcount top jobs* shows the same live. If a neighbour's *ipc* falls while the suspect
is busy, the two compete for caches or memory.

The job may have ended already. This lists those that faulted most, among all that ran in the
last hour. The totals are of each job's whole life, so they favour old jobs.

```
sudo perfcount jobs --since -1h --sort page-faults --top 10
```

A container is shown by 12 characters of its id, which *docker inspect*, *podman inspect* and
*crictl inspect* take. Without *sudo*, you see your own jobs alone.

# LOOK BACK AT LAST NIGHT

A service was slow at 03:00. See what changed on the machine, and when:

```
perfcount history system --since 02:45 --until 03:15
```

Say that page faults rose from 02:58 to 03:07. See who had the most of them in each of those
minutes; then whose job that was, when it began and ended, and what it used in all:

```
sudo perfcount history jobs --top 3 --sort page-faults --since 02:55 --until 03:10
sudo perfcount jobs --cgroup '*/backup.service' --since 02:55 --until 03:10
```

For an earlier day, write *'yesterday 03:00'* or *'2026-12-24 03:00'*. *perfcount-archive*(5) says
how long the past is kept.

# GIVE BATCH USERS THEIR OWN FIGURES

Slurm's cgroups belong to root, so the set _jobs_ does not show them to their users. Add a set
that gives each cgroup to the user whose tasks ran in it:

```
[Set batch]
Events={cpu-clock,page-faults},{cycles,instructions}
CGroups=system.slice/slurmstepd.scope/job_*
Method=bpf
Owner=tasks
```

After a reload, each user sees their own jobs on that node, and nobody else's:

```
sudo systemctl reload perfcountd
perfcount jobs batch
```

For a report at the end of each job, name this script as *Epilog=* in _slurm.conf_. It appends a
table with the job's CPU time and IPC to _perfcount-jobs.log_ in the user's home. It
writes as the user, and always succeeds, since a failed epilogue drains the node.
*--sort start --top 1* takes the latest run of a job that was requeued.

```
#!/bin/sh
PATH=/usr/local/bin:/usr/bin:/usr/sbin
cgroup=system.slice/slurmstepd.scope/job_$SLURM_JOB_ID
perfcount jobs batch --cgroup "$cgroup" --sort start --top 1 |
    runuser -u "$SLURM_JOB_USER" -- sh -c 'cat >>~/perfcount-jobs.log'
exit 0
```

# GATE A CI JOB

Time varies with whatever else the runner does. Instructions in user mode hardly
do. Most hosted runners have no PMU to count them, but page faults need none, and
show a program that touches more memory. They do not show one that only computes
more.

Install *perfcountd*(8) on the runner; a job in a container needs its socket
mounted. Build the target branch in _base_ and the change in _head_, and measure
both in the one job, so that the machine, the kernel and the libraries are the
same:

```
#!/bin/sh -e
event=instructions:u
if ! perfcount stat --strict -e $event -- true 2>/dev/null; then
    echo "cannot count $event here; gating on page-faults" >&2
    event=page-faults
fi
perfcount stat -e $event -r 10 --warmup 1 --save base.json -- base/benchmark
perfcount stat -e $event -r 10 --warmup 1 --save head.json -- head/benchmark
perfcount compare base.json head.json --fail-above $event=2% --markdown > summary.md
```

The script's status is the job's. Post _summary.md_ in a step that also runs
after a failure; on GitHub Actions, append it to *$GITHUB_STEP_SUMMARY*.

Give the benchmark fixed input, and enough work that starting it is a small part.
The layout of the address space moves a count by a few page faults, which matters
in a program that has only a hundred. Transparent huge pages can move it by
hundreds: where they are *always* on, have the benchmark turn them off with
*PR_SET_THP_DISABLE*.

# PROFILE WITHOUT ROOT

Root turns sampling on once, after reading what that exposes in *perfcount-security*(7):

```
[Daemon]
Sample=everyone
```

It takes a restart, which loses no count. Then any user can see where a program of theirs
spends its time, as a table and as a flame graph:

```
sudo systemctl restart perfcountd
perfcount record --call-graph dwarf -- ./solver
perfcount report
perfcount report --svg >flame.svg
```

To count how often it calls one function, see *perfcount-probes*(7). To count one region of its
code, see *libperfcount*(3).

# RUN BESIDE PERF OR VTUNE

The daemon's sets hold some of the CPU's counters, so another profiler may get too few. A lease
stops them for as long as its command runs, and the sets show that time as a hole:

```
sudo perfcount lease -- perf stat -d -- ./solver
```

A lease ends after ten minutes, so ask for longer if you need it, as in
*perfcount lease --for 1h -- vtune* _arguments_. *perfcount stat* needs no lease. *perfcount-sharing*(7) says what perf loses without one.

# WATCH A FLEET

On each host, let the exporter see every job:

```
[Set jobs]
Access=perfcount-exporter
```

Then start it, and try it:

```
sudo systemctl reload perfcountd
sudo systemctl enable --now perfcount-exporter.socket
curl 'http://127.0.0.1:9767/metrics?set=jobs&by=cgroup'
```

*perfcount-exporter*(8) shows how to open the port to Prometheus alone, and has the lines for
_prometheus.yml_. Copy the rules in _/usr/share/perfcount/prometheus_ to that server, and import
_dashboard.json_ from the same folder into Grafana. The graphs begin after five minutes.

# SEE ALSO

*perfcount*(1), *perfcount-compare*(1), *perfcount-record*(1), *perfcount-report*(1),
*perfcount-stat*(1), *perfcountd.conf*(5), *perfcount-jobs*(7), *perfcount-exporter*(8)
