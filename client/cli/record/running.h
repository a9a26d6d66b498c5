/* The kernel tells only of names and mappings that come after the attach. Those that are there already come from here.
 */
#pragma once

#include "client/lib/field.h"

/* Adds the records for PROCESS, from the reply of Sample, and its PIDFD. WITH_DATA adds the files that are not
 * mapped as code. It fails as open() does. */
int running_add_records(struct buffer *out, const json_object *process, int pidfd, bool with_data);
