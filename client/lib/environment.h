#pragma once

#include <stdlib.h>

/* NULL for a variable that is empty, as for one that is not set, and for any in a setuid program. */
static inline const char *environment_value(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}
