/* List's reply as perfcount's own table: a section for each kind of event and each metric group, and a row for each. */
#pragma once

#include "client/lib/field.h"

void own_table_render(struct buffer *out, const json_object *reply);
