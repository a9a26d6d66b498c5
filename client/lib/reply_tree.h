#pragma once

#include <json.h>

/* The tree of a value from json_scan.h, which the caller owns. NULL is JSON's null. */
json_object *reply_tree_new(const char *value);
