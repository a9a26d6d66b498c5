/* What the public functions do on their way in and out. */
#pragma once

#include "common/error.h"
#include "common/memory.h"

/* Keeps the message for perfcount_error(), and returns CODE as the manual has it. For 0 it only frees the message. */
int entry_finish(int code, struct error *error);
PRINTF_LIKE(1, 2) void entry_format(const char *format, ...);

/* Sets the thread's message and yields CODE. */
#define entry_fail(code, ...) (entry_format(__VA_ARGS__), (code))
#define entry_fail_null(arguments) entry_fail(-EINVAL, "%s() was given NULL for %s", __func__, arguments)
#define entry_no_memory(error) error_set((error), -ENOMEM, "out of memory")

int entry_hold_cancellation(void);
void entry_restore_cancellation(const int *state);

/* To the end of the block. A cancellation in recv() or close() would leave a lock held, or a descriptor open. */
#define HOLD_CANCELLATION AUTO(entry_restore_cancellation) UNUSED const int cancellation = entry_hold_cancellation()
