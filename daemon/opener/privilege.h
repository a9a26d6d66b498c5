/* Giving up what each process does not need. Call these while the process has one thread. */
#pragma once

#include "opener/probe.h"

/* Finds by trying which capability this kernel wants, and records that in FEATURES. Keeps it, and CAP_DAC_READ_SEARCH
 * for tracefs unless the process is root and so owns it. Drops the rest for good. */
int privilege_become_opener(struct features *features);

/* Leaves root for the user perfcount, else nobody, and drops every capability for good. Logs why if it cannot. */
int privilege_become_server(void);
