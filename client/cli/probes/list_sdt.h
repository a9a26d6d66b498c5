/* `perfcount list sdt PATH`, which reads the file itself and asks the daemon nothing. */
#pragma once

#include "client/cli/command.h"

int list_sdt(struct invocation *invocation, const char *path, bool as_json);
