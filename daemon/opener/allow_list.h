/* The opener's seccomp filter. */
#pragma once

/* From now on, any system call that serving requests does not need kills the process with SIGSYS. It takes
 * no_new_privs. -EOPNOTSUPP on architectures other than x86-64 and arm64, for which there is no list. */
int allow_list_enforce(void);
/* The same with the two calls more that the prober makes. Where there is no list, there are no probes. */
int allow_list_enforce_for_prober(void);
