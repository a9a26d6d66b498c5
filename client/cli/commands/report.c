/* Recordings are read by perfcount-report, so that no other command pays for loading libdw. */
#include "client/cli/command.h"

static int run(struct invocation *invocation) {
    return invocation_delegate(invocation, "perfcount-report", "libdw and libiberty");
}

const struct command report_command = {
    .name = "report",
    .summary = "show which functions the samples of a recording fell in",
    .delegates = true,
    .run = run,
};
