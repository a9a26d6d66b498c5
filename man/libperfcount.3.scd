libperfcount(3)

# NAME

libperfcount - count events in regions of a program, and read perfcountd's sets

# SYNOPSIS

```
#include <perfcount.h>

cc program.c $(pkg-config --cflags --libs perfcount)
```

# DESCRIPTION

libperfcount asks *perfcountd*(8) to count, so the program needs no privilege.
What each user may count is in *perfcount-security*(7). The library is for C and
C++, is shared and static, and needs only libc. On Debian it is in the packages
*libperfcount0* and *libperfcount-dev*, which _scripts/package_ builds beside the service's;
the RPMs are *perfcount-libs* and *perfcount-devel*.
After installing from source, run
*ldconfig*(8).

A function that can fail returns 0 or a negative errno, and writes its outputs only
on success. The library never prints, exits, aborts or raises a signal, not even
when memory runs out, and it starts no thread.

A _socket_path_ of NULL means *$PERFCOUNT_SOCKET*, or else
_/run/perfcount/io.perfcount_.

# COUNTERS

```
int perfcount_counter_open(
    const char *socket_path, enum perfcount_scope scope,
    const char *events, struct perfcount_counter **ret);
int perfcount_counter_read(
    struct perfcount_counter *counter,
    struct perfcount_reading **ret);
void perfcount_counter_close(struct perfcount_counter *counter);
```

A counter counts from its open to its close, and a read gives all that it has
counted so far. _events_ is a list as in *perfcount-events*(7), such as
"page-faults,{cycles,instructions}", or NULL for the default events of
*perfcount-stat*(1). An event that the machine lacks does not fail the open: it is
_unsupported_ in the readings. The _scope_ is one of:

*PERFCOUNT_THREAD*
	The calling thread alone.

*PERFCOUNT_PROCESS*
	All threads of the process, and the threads and child processes that they go
	on to start.

# REGIONS

```
int perfcount_region_begin(
    struct perfcount_counter *counter, const char *name);
int perfcount_region_end(
    struct perfcount_counter *counter, const char *name,
    struct perfcount_reading **ret_pass);
int perfcount_region_read(
    struct perfcount_counter *counter, const char *name,
    struct perfcount_reading **ret);
const char *perfcount_region_name(
    struct perfcount_counter *counter, size_t index);
```

From a begin to the end of the same name is one _pass_ through a region. The end
gives that pass's counts, unless _ret_pass_ is NULL. A read gives the sum of the passes
that have ended, and does not ask the daemon. The last function lists the names, in the
order of their first begins, and then gives NULL.

Regions of different names may nest and overlap, and each has all that was counted
between its own begin and end. A region cannot begin inside itself, so mark a
recursive function at its outermost call.

# SETS

```
int perfcount_set_read(
    const char *socket_path, const char *set,
    struct perfcount_reading **ret);
```

This gives a set's totals, over a connection that lasts for the one call. An ordinary
user gets the latest public reading, which may be as old as the set's *PublicInterval=*.
For a rate, subtract two readings that have the same epoch, and divide by the difference
of their times. Parts, metrics and the past are in *perfcount-protocol*(7).

# READINGS

A reading never changes, and lasts until it is freed, also after its counter has
closed. Its strings last as long.

```
void perfcount_reading_free(struct perfcount_reading *reading);

size_t perfcount_reading_events(
    const struct perfcount_reading *reading);
int perfcount_reading_find(
    const struct perfcount_reading *reading, const char *event,
    size_t *ret_index);
const char *perfcount_reading_name(
    const struct perfcount_reading *reading, size_t index);
```

Events are numbered from 0, in the order in which they were asked for. Their names are
those that *perfcount stat* prints, so an ordinary user's _cycles_ is _cycles:u_.

```
int perfcount_reading_value(
    const struct perfcount_reading *reading, size_t index,
    uint64_t *ret);
enum perfcount_state perfcount_reading_state(
    const struct perfcount_reading *reading, size_t index);
const char *perfcount_reading_reason(
    const struct perfcount_reading *reading, size_t index);
const char *perfcount_state_name(enum perfcount_state state);
```

[[ *State*
:[ *Value*
|[ PERFCOUNT_COUNTED
:[ exact
|[ PERFCOUNT_SCALED
:[ an estimate: it shared the hardware
|[ PERFCOUNT_PARTIAL
:[ too low: it has a hole
|[ PERFCOUNT_NOT_COUNTED
:[ none: it never ran
|[ PERFCOUNT_UNSUPPORTED
:[ none: the machine lacks it
|[ PERFCOUNT_FAILED
:[ none: it could not be opened

The last four have a reason, which is a sentence for people. Each stretch of time between
two calls on a counter (a begin, an end or a read) gets a state. A region has the worst state
of its stretches, and is partial if only some have a value. So where events share the
hardware, stretches that are shorter than a turn, of a few milliseconds, leave holes:
count no more events than fit. See *perfcount-sharing*(7).

```
double perfcount_reading_scale(
    const struct perfcount_reading *reading, size_t index);
const char *perfcount_reading_unit(
    const struct perfcount_reading *reading, size_t index);
```

The value times the scale is in the unit. For a plain count they are 1 and "", and so they
are for _task-clock_ and _cpu-clock_, which count nanoseconds.

```
uint64_t perfcount_reading_time_ns(
    const struct perfcount_reading *reading);
uint64_t perfcount_reading_window_ns(
    const struct perfcount_reading *reading);
uint64_t perfcount_reading_passes(
    const struct perfcount_reading *reading);
const char *perfcount_reading_epoch(
    const struct perfcount_reading *reading);
```

These give when the counters were last read for it, by CLOCK_BOOTTIME; the elapsed time
that a counter's or a region's reading covers; the number of a region's passes; and a
set's epoch. Where one does not apply, it is 0 or "".

# COST

A begin or an end is one round trip to the daemon, which reads the counters meanwhile.
That takes tens of microseconds, so mark
regions of a millisecond or more, and put a loop inside the region. With *PERFCOUNT_PROCESS* it
takes longer, and grows with the threads, as the daemon reads each and looks for setuid children.

What is counted in a region, beside the program's own work, is the part of its begin after
the daemon's reading and the part of its end before it. That adds up to one round trip.

[[ *Of the thread*
:[ *A begin and an end*
:[ *Counted in their region*
|[ system calls
:[ 6
:[ usually 3; 2 to 4
|[ page faults
:[ 0
:[ 0
|[ allocations
:[ 0
:[ 0
|[ waits for the daemon
:[ 2
:[ 1

Each makes a *sendmsg*(2), a *poll*(2) and a *recv*(2). The begin's *recv* and the end's *sendmsg*
are always counted; a *poll* usually starts before the daemon's reading, but may start after it. A
wait is usually a context switch, and a signal that interrupts it adds two calls. Time and instructions vary with the
machine and the events: to learn them, count an empty region.

A region holds the whole cost of those inside it. The first begin of a name allocates, and so
does an end with _ret_pass_; both do so outside their own region, but inside an outer one.
The library's pages can fault like any others after a *fork*(2), or when memory is short.

# THREADS, FORK AND SIGNALS

Any function may be called from several threads at once, but for closing a counter or freeing
a reading that another is using. Calls on one counter take turns.

To count threads apart, open a *PERFCOUNT_THREAD* counter in each. Only that thread may begin
and end its regions. Any thread may read and close it, also after that one has exited. On a
*PERFCOUNT_PROCESS* counter any thread may mark regions, and each region counts them all.

No function is a cancellation point: a cancellation waits until the call has returned. Signals
do not make a call fail. No function may be called from a signal handler.

In the child of a fork, an inherited counter gives *-ECHILD* and can only be closed. That does
not disturb the parent, and the child may open counters of its own. A counter's one descriptor
is closed on exec.

# WHEN THE DAEMON GOES AWAY

A counter stops when the daemon does. The call that finds this fails, and each later begin, end
or read tries to start it again, so the program need only go on. A begin that fails has begun
nothing, and an end that fails in this way has ended its pass all the same. The counter's total
and the regions that were open have a hole, and so are partial or not counted. Other regions
keep their states.

# ERRORS

```
const char *perfcount_error(void);
```

This gives the message of the calling thread's last failure, with its cause and cure. It is
never NULL, and lasts until the thread's next failure.

*-EINVAL*
	An argument is NULL or out of range, or the events do not resolve.

*-ENOENT*
	There is no such set or event, or the region has never begun.

*-EALREADY*
	The region has begun already, or has ended already. Nothing changes.

*-ENODATA*
	The event has no value.

*-EACCES*
	The daemon's rules do not allow it.

*-EPERM*, *-ECHILD*
	The counter is another thread's, or another process's.

*-EDQUOT*
	A limit was reached, which the message names.

*-ENOTCONN*, *-ETIMEDOUT*
	The daemon is absent or went away, or did not answer in time.

*-ESTALE*
	After a restart, the same text names other events. Open a new counter.

*-EPROTO*, *-EREMOTEIO*
	The reply makes no sense, or is some other refusal.

*-ENOMEM*, *-EMFILE*, *-EIO*
	The program has no memory or descriptor left, or cannot make a socket.

# LIMITS

A counter has at most 65,536 regions, whose names have 1 to 4,096 bytes. Each counter is one
measurement, of which an ordinary user may by default have 256 at once, in all their programs
together: see *MaxMeasurements=* in *perfcountd.conf*(5).

# ENVIRONMENT

*PERFCOUNT_SOCKET*
	The daemon's socket.

*PERFCOUNT_TIMEOUT*
	How long to wait for the daemon at each step, such as _500ms_. The default is 10s.

A setuid or setcap program ignores both.

# EXAMPLES

```
#include <inttypes.h>
#include <perfcount.h>
#include <stdio.h>

int main(void) {
    static volatile char table[1 << 20];
    struct perfcount_counter *counter;
    struct perfcount_reading *pass;
    uint64_t faults;

    if (perfcount_counter_open(NULL, PERFCOUNT_THREAD, "page-faults",
                               &counter) < 0 ||
        perfcount_region_begin(counter, "fill") < 0)
        goto fail;
    for (size_t i = 0; i < sizeof(table); i++)
        table[i] = 1;
    if (perfcount_region_end(counter, "fill", &pass) < 0 ||
        perfcount_reading_value(pass, 0, &faults) < 0)
        goto fail;

    printf("%" PRIu64 " page faults, %s\\n", faults,
           perfcount_state_name(perfcount_reading_state(pass, 0)));
    perfcount_reading_free(pass);
    perfcount_counter_close(counter);
    return 0;
fail:
    fprintf(stderr, "%s\\n", perfcount_error());
    return 1;
}
```

_/usr/share/doc/libperfcount-dev/examples_ has more: threads, a set, and Python with nothing but
the socket.

# SEE ALSO

*perfcount-stat*(1), *perfcount-events*(7), *perfcount-protocol*(7), *perfcount-security*(7),
*perfcountd*(8)
