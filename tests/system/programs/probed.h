/* What the parts of `probed` share. Each probe of a file that includes this has a semaphore. */
#pragma once

#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier): <sys/sdt.h> asks for it */
#include <sys/sdt.h>

#define SEMAPHORE(probe)                                                                                               \
    __attribute__((section(".probes"), used, visibility("hidden"))) volatile unsigned short probe##_semaphore
#define KEPT __attribute__((noinline, used))

void pass_plain(void);
void counted_in_library(void);
