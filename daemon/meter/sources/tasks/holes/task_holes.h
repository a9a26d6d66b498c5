/* The holes of a meter on tasks that its own counters do not show. All of it blocks. */
#pragma once

#include "meter/sources/tasks/attachment.h"

/* At the end of an attach that worked. Fails as account_charge() does. */
int task_holes_start(struct attachment *attachment, struct meter *meter, struct error *error);
/* Before each reading: books what setuid programs and missed threads have cost, and finds whether the targets ended. */
void task_holes_book(struct attachment *attachment, struct meter *meter);
