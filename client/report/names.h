/* One copy of each string, so that equal names are equal pointers and can be keys. A zeroed one is empty. */
#pragma once

#include "client/report/index.h"

struct names {
    struct index by_digest;
};

void names_done(struct names *names);
/* The result lives as long as NAMES. */
const char *names_intern(struct names *names, const char *text);
