/*
 * Small files under /sys and /proc. ROOT, the first seam, goes before every path and is "" for the running machine.
 * Any thread may call these.
 *
 * Most callers take a file that they cannot read for one that is not there, which is wrong while the process or the
 * system is short of descriptors or memory. Such failures are counted for each thread, so that whoever keeps or reports
 * what was read can ask afterwards whether it is whole.
 */
#pragma once

#include <dirent.h>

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

/* As openat() with O_CLOEXEC, and opendir(), for any file whose absence would be taken as an answer. */
int sysfs_open(int dir_fd, const char *path, int flags);
DIR *sysfs_open_folder(const char *path);
/* For any other call of that kind that has failed. Returns -ERROR. */
int sysfs_note_failure(int error);

/* The negative errno of this thread's last shortage if it came after MARK was taken, or else 0. */
unsigned sysfs_mark(void);
int sysfs_shortage_since(unsigned mark);

#define SHORTAGE_FORMAT "perfcountd could not read the machine's description: %s; try again"
