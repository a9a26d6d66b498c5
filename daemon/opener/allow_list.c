/*
 * The filter is classic BPF, written out here so that no library is mapped in the opener for it. The list has what the
 * code calls and what glibc, from 2.36 on, calls on its behalf.
 */
#include "opener/allow_list.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/macro.h"

#if defined(__x86_64__) && defined(__LP64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__AARCH64EL__) && defined(__LP64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#ifdef ARCHITECTURE

/* Loads 32 bits. Both architectures are little-endian, so of an argument those are the low half. */
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (value), 0, (count))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, (action))

/* Each rule finds the call's number in the accumulator, and leaves it there for the next. */
#define ALLOW(call) SKIP_UNLESS(SYS_##call, 1), RETURN(SECCOMP_RET_ALLOW)
/* Allows CALL if the bits MASK of its argument number INDEX are VALUE. */
#define ALLOW_IF(call, index, mask, value)                                                                             \
    SKIP_UNLESS(SYS_##call, 5), LOAD(args[index]), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, (mask)), SKIP_UNLESS(value, 1), \
        RETURN(SECCOMP_RET_ALLOW), LOAD(nr)

static const struct sock_filter rules[] = {
    LOAD(arch),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
    RETURN(SECCOMP_RET_KILL_PROCESS),
    LOAD(nr),

    /* Requests and replies. A poll that SIGSTOP interrupted goes on as restart_syscall. */
    ALLOW(recvmsg),
    ALLOW(sendmsg),
    ALLOW(ppoll),
    ALLOW(restart_syscall),
    ALLOW(close),

    /* Counters, their filters, and the list of tracepoints. */
    ALLOW(perf_event_open),
    ALLOW_IF(ioctl, 1, ~0U, PERF_EVENT_IOC_SET_FILTER),
    ALLOW_IF(fcntl, 1, ~0U, F_GET_SEALS),
    ALLOW(pread64),
    ALLOW(memfd_create),
    ALLOW(pwrite64),

    /* Loading and attaching the built-in BPF program. */
    ALLOW_IF(bpf, 0, ~0U, BPF_MAP_CREATE),
    ALLOW_IF(bpf, 0, ~0U, BPF_MAP_UPDATE_ELEM),
    ALLOW_IF(bpf, 0, ~0U, BPF_MAP_FREEZE),
    ALLOW_IF(bpf, 0, ~0U, BPF_PROG_LOAD),
    ALLOW_IF(bpf, 0, ~0U, BPF_PROG_TEST_RUN),
    ALLOW_IF(bpf, 0, ~0U, BPF_RAW_TRACEPOINT_OPEN),

    /* Describing all programs and BTF objects, and timing the programs. None of these opens a map or a link. */
    ALLOW_IF(bpf, 0, ~0U, BPF_PROG_GET_NEXT_ID),
    ALLOW_IF(bpf, 0, ~0U, BPF_PROG_GET_FD_BY_ID),
    ALLOW_IF(bpf, 0, ~0U, BPF_BTF_GET_NEXT_ID),
    ALLOW_IF(bpf, 0, ~0U, BPF_BTF_GET_FD_BY_ID),
    ALLOW_IF(bpf, 0, ~0U, BPF_OBJ_GET_INFO_BY_FD),
    ALLOW_IF(bpf, 0, ~0U, BPF_ENABLE_STATS),

    /* Dropping CAP_SYS_ADMIN once the grants are known. Neither call can bring back what has been dropped. */
    ALLOW(capget),
    ALLOW(capset),

    /* Reading /proc, /sys and tracefs. fdopendir() makes the two fcntl calls. */
    ALLOW_IF(openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
    ALLOW(read),
    ALLOW(getdents64),
    ALLOW(fstat),
    ALLOW(newfstatat),
    ALLOW(faccessat),
    ALLOW(faccessat2),
    ALLOW(readlinkat),
    ALLOW_IF(fcntl, 1, ~0U, F_GETFL),
    ALLOW_IF(fcntl, 1, ~0U, F_SETFD),

    /* malloc(). Before glibc 2.37, qsort() asks how much memory there is. Any one-time set-up ends with a wake. */
    ALLOW(brk),
    ALLOW_IF(mmap, 2, PROT_EXEC, 0),
    ALLOW(mremap),
    ALLOW(munmap),
    ALLOW(madvise),
    ALLOW(getrandom),
    ALLOW(sysinfo),
    ALLOW_IF(futex, 1, ~0U, FUTEX_WAKE_PRIVATE),

    /* The end: a last message, and removing the socket file. */
    ALLOW_IF(write, 0, ~0U, STDERR_FILENO),
    ALLOW(unlinkat),
    ALLOW(exit_group),

#ifdef __x86_64__
    /* Older forms of calls above, which glibc uses where they exist. */
    ALLOW(poll),
    ALLOW(access),
    ALLOW(readlink),
    ALLOW(unlink),
#endif

#ifdef INSTRUMENTED
    /* The sanitizers' runtimes, and gcov, which writes its counts at exit. */
    ALLOW(clock_gettime),
    ALLOW(futex),
    ALLOW(getpid),
    ALLOW(gettid),
    ALLOW(rt_sigprocmask),
    ALLOW(sched_yield),
    ALLOW(sigaltstack),
    ALLOW_IF(mprotect, 2, PROT_EXEC, 0),
    ALLOW_IF(openat, 2, O_ACCMODE, O_RDWR),
    ALLOW_IF(fcntl, 1, ~0U, F_SETLKW),
    ALLOW(lseek),
    ALLOW(write),
    ALLOW(mkdirat),
#ifdef __x86_64__
    ALLOW(mkdir),
#endif
#endif

    RETURN(SECCOMP_RET_KILL_PROCESS),
};

int allow_list_enforce(void) {
    const struct sock_fprog program = {.len = ARRAY_SIZE(rules), .filter = (struct sock_filter *)rules};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0 ? -errno : 0;
}

int allow_list_enforce_for_prober(void) {
    static const struct sock_filter more[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
        RETURN(SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
        ALLOW(fstatfs),
        ALLOW_IF(ioctl, 1, ~0U, PERF_EVENT_IOC_SET_BPF),
    };
    struct sock_filter all[ARRAY_SIZE(more) + ARRAY_SIZE(rules)];
    memcpy(all, more, sizeof(more));
    memcpy(all + ARRAY_SIZE(more), rules, sizeof(rules));
    const struct sock_fprog program = {.len = ARRAY_SIZE(all), .filter = all};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0 ? -errno : 0;
}

#else

int allow_list_enforce(void) {
    return -EOPNOTSUPP;
}

int allow_list_enforce_for_prober(void) {
    return -EOPNOTSUPP;
}

#endif
