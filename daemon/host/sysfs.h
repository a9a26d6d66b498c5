/*
 * Small files under /sys and /proc. ROOT, the first seam, goes before every path and is "" for the running machine.
 * Nothing here keeps state, so any thread may call it.
 */
#pragma once

#include "common/text.h"
#include "host/cpuset.h"

/* The text up to its first NUL, trimmed, for the caller to free. NULL with errno set if it cannot be read. */
PRINTF_LIKE(2, 3) char *sysfs_read(const char *root, const char *format, ...);
/* FALLBACK unless the file holds one decimal number. */
PRINTF_LIKE(3, 4) int64_t sysfs_read_int(const char *root, int64_t fallback, const char *format, ...);
PRINTF_LIKE(3, 4) int sysfs_read_cpus(const char *root, struct cpuset *ret, const char *format, ...);
/* Adds a directory's entries to NAMES, and sorts them. */
PRINTF_LIKE(3, 4) int sysfs_list(const char *root, struct strings *names, const char *format, ...);
PRINTF_LIKE(2, 3) bool sysfs_exists(const char *root, const char *format, ...);

/* As sysfs_read(), relative to a directory. */
char *sysfs_read_at(int dir_fd, const char *path);
/* In text made of "Key: value" lines, the value of KEY, running on to the end of TEXT. NULL if there is none. */
const char *sysfs_field(const char *text, const char *key);
