perfcount-probes(7)

# NAME

perfcount-probes - counting function calls and SDT probes in your own program

# DESCRIPTION

*perfcount stat* can count how often a command calls a function, or passes a
probe that its authors put there, beside any other events. The program needs no
rebuilding, and you need no privileges.

It is off until root admits someone, and restarts *perfcountd*.
*perfcount-security*(7) says what that exposes.

```
[Daemon]
Probe=everyone
```

Probes need x86-64 or arm64, Linux 5.13 or later, and libelf.

# EVENTS

*uprobe:*_PATH_*:*_FUNCTION_
	Calls of a function in a program or shared library. _FUNCTION_ is its symbol, as
	*nm*(1) shows it, and so mangled for C++ and Rust. A stripped file has only those
	that it exports. Calls that the compiler inlined are not counted.

*usdt:*_PATH_*:*_PROVIDER_*:*_NAME_
	Passes of an SDT probe. If it has a semaphore, that is raised, so the program
	also does the work of preparing the probe's arguments.

*sdt\_*_PROVIDER_*:*_NAME_
	The same, in the command's own program. For a trusted caller, a tracepoint of
	that name which *perf probe* has made comes first.

A _PATH_ without a slash is looked for in the current folder, and then in *$PATH*.
It may hold spaces and colons, but no comma or brace. *ldd*(1) shows the paths of
a program's libraries; a probe in a file that the command never loads counts 0.

A probe may stand at several _places_: an SDT probe in code that was inlined, or
static functions that share a name. Its count is their sum.

Probes take no terms, and those with a _PATH_ take no modifiers. In braces they are
still counted by themselves, since they never wait for a counter. A metric can use
a probe that *-e* also names.

*perfcount list sdt* _PATH_ shows a file's SDT probes, with no daemon and no permission
but to read it. With *--json* it prints *path* and *probes*, each with *provider*, *name*,
*places*, *semaphore* and the *event* to count. *perfcount explain* shows the offsets at
which a probe stands, and whether you may count it. The *perf_event_attr* is that of the first place,
with the probe's number in place of a path.

*Probe=* also lets ordinary users set breakpoints (*mem:* in *perfcount-events*(7))
in their own tasks, running ones too. Those count in user mode, and in children.

# EXAMPLES

How often does Python collect garbage, and call *malloc*(3), while it builds a
million lists? Debian's build has these probes:

```
$ perfcount list sdt /usr/bin/python3
PROVIDER  NAME                       PLACES  SEMAPHORE
python    audit                           1  yes
python    function__entry                 1  yes
python    function__return                1  yes
python    gc__done                        1  yes
python    gc__start                       1  yes
python    import__find__load__done        1  yes
python    import__find__load__start       1  yes
python    line                            1  yes
```

Count one of them beside a function of libc. The report is cut to its counts here:

```
$ perfcount stat -e task-clock,sdt_python:gc__start -e uprobe:/lib/x86_64-linux-gnu/libc.so.6:malloc -- /usr/bin/python3 -c 'x = [[] for _ in range(10**6)]'
    421.88 msec task-clock
      1438      sdt_python:gc__start
      1058      uprobe:/lib/x86_64-linux-gnu/libc.so.6:malloc
```

With *import gc; gc.disable()* first, the same three lines read 85.14, 11 and 1064. So
collections took four fifths of the time, and the lists do not come from *malloc*.

# WHAT IS COUNTED

Probes count in a command that *stat* launches, from its exec, in all of its threads, and
in any program that it goes on to execute. They cannot be put in a running process,
a cgroup or the whole machine. With *--no-inherit* they count in the main thread alone.

Two things are holes, so that the count is marked and *--strict* fails:

- *Child processes* run as usual, but are not probed. If the command is a wrapper,
  have it *exec* the program.
- *Threads that outlive the main one.* The kernel drops a process's probes when its
  main thread calls *pthread_exit*(3), or when another thread executes a program. The
  daemon looks for that every 20 ms, so it can miss a command that ends within some
  50 ms of it.

The command runs with _no_new_privs_: neither it nor its children gain anything from a
setuid or setcap program, so *sudo* fails inside it.

A hit is a trap into the kernel. It takes about a microsecond at an SDT probe, and up
to ten times that where the kernel must step over a function's first instruction. The command's
time and other counts include this, during a pause too.

# WHAT CANNOT BE PROBED

[[ *What*
:< *Instead*
|  A script
:  Name its interpreter, as _PATH_ or as the command.
|  An indirect function, such as glibc's *memcpy*
:  Name the variant that it chooses, in a build with symbols.
|  A function whose first instruction the kernel cannot step over
:  Count one that calls it.
|  A 32-bit program, or another architecture's
:  Use a native build.
|  A file that you cannot read
:  Ask for the right to read it.
|  A file on FUSE, or on an overlay in a user namespace, as in a rootless container
:  Copy it to a volume or a tmpfs.

*stat* then names the cause, runs nothing, and exits with 125.

# LIMITS

*MaxProbes=*, 64 by default, bounds the places of one request, and those that an ordinary
user holds at a time. The kernel takes about a tenth of a second to remove each.
*stat* does not wait for that, but the same user's next probes do, and so each run of *-r*.
So does the daemon when it stops.

A request may name 64 files. Each may have 16 GiB, 4,096 sections, 256 segments, 8 MiB of
notes, and 512 MiB in a table of symbols or names. What is read of them counts against
*MaxHeldBytes=* for that moment.

# IN THE PROTOCOL

A client of *perfcount-protocol*(7) does what *stat* does:

. Open each file with O_RDONLY, and map it. The kernel reports an instruction that it
  cannot probe only if the process has the file mapped; otherwise the count is just 0.
. Fork. In the child, set PR_SET_NO_NEW_PRIVS, set PR_SET_NAME to *perfcount-probe*, and wait.
. Call *Measure* with *on_exec*. List each _PATH_ in *probe_files* as the events write
  it, or "" for *sdt\_* events, and send the files' descriptors after the pidfd. The daemon
  opens no path, so a _PATH_ is only a name.
. Let the child execute.

*Explain* takes *probe_files* too. The holes have the causes *children_unprobed* and
*main_thread_gone*.

# SEE ALSO

*perfcount-stat*(1), *perfcount-events*(7), *perfcount-security*(7), *perfcountd.conf*(5)
