/* Writing. Text from the daemon or the command line reaches a terminal or a CSV file only through these. */
#pragma once

#include "client/lib/field.h"
#include "common/error.h"

/* For a program that blocks signals. Once IS_ASKED says so, a write fails if its reader stalls for two seconds. */
void output_watch_for_end(bool (*is_asked)(void));

/* Writes all of DATA. Returns NULL, or the cause of the failure. */
const char *output_write(int fd, const char *data, size_t size);
/* Writes all of OUT and empties it. -EIO on failure. */
int output_flush(struct buffer *out, int fd, struct error *error);

/* A message on standard error, after the program's name. It may have several lines; the second form has just one. */
PRINTF_LIKE(1, 2) void output_notice(const char *format, ...);
void output_notice_line(const char *text);

/* Appends one line, in which whatever a terminal would act on is spelled out. */
PRINTF_LIKE(2, 3) void output_add_line(struct buffer *out, const char *format, ...);

/* Appends VALUE as a line of JSON. */
void output_add_json(struct buffer *out, json_object *value);

/*
 * Appends TEXT as a field that stays on its line and in its column, and that no spreadsheet takes for a formula. It is
 * quoted as in RFC 4180 where it needs to be.
 */
void output_add_csv(struct buffer *out, const char *text, const char *separator);

/* The strings of ARRAY between separators. The caller frees it. */
char *output_join(const json_object *array, const char *separator);
