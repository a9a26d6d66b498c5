/* The picture is drawn by perfcount-top, so that no other command pays for loading ncurses. */
#include "client/cli/command.h"

static int run(struct invocation *invocation) {
    return invocation_delegate(invocation, "perfcount-top", "ncursesw");
}

const struct command top_command = {
    .name = "top",
    .summary = "show a live picture of the machine",
    .delegates = true,
    .run = run,
};
