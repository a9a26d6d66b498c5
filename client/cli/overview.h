/* What bare `perfcount` shows on a terminal: how busy the machine is and with what, in one screen. */
#pragma once

#include "client/cli/command.h"

int overview_print(struct invocation *invocation);
