#include "client/ui/output.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "common/text.h"

enum {
    STALL_MS = 2000
};

static bool (*end_is_asked)(void);

void output_watch_for_end(bool (*is_asked)(void)) {
    end_is_asked = is_asked;
}

/* A pipe that has room takes PIPE_BUF bytes without blocking. A file gets one write, which O_APPEND keeps whole. */
static bool can_stall(int fd) {
    struct stat about;
    return fstat(fd, &about) == 0 && !S_ISREG(about.st_mode) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

const char *output_write(int fd, const char *data, size_t size) {
    const bool in_parts = end_is_asked && can_stall(fd);
    struct pollfd room = {.fd = fd, .events = POLLOUT};
    while (size > 0) {
        while (in_parts && poll(&room, 1, STALL_MS) == 0)
            if (end_is_asked())
                return "a signal has come, and the reader takes nothing more";
        const ssize_t n = write(fd, data, in_parts && size > PIPE_BUF ? PIPE_BUF : size);
        if (n >= 0) {
            data += n;
            size -= (size_t)n;
        } else if (errno == EAGAIN) {
            poll(&room, 1, STALL_MS);
        } else if (errno != EINTR) {
            return strerror(errno);
        }
    }
    return NULL;
}

int output_flush(struct buffer *out, int fd, struct error *error) {
    const char *cause = output_write(fd, out->data, out->length);
    out->length = 0;
    return cause ? error_set(error, -EIO, "cannot write the output: %s", cause) : 0;
}

static void notice(const char *text, bool keep_lines) {
    AUTO(buffer_done) struct buffer out = {0};
    text_add_printable(&out, program_invocation_short_name, false);
    buffer_add_text(&out, ": ");
    text_add_printable(&out, text, keep_lines);
    buffer_add_char(&out, '\n');
    output_flush(&out, STDERR_FILENO, NULL);
}

void output_notice_line(const char *text) {
    notice(text, false);
}

void output_notice(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    notice(text, true);
}

void output_add_line(struct buffer *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);

    text_add_printable(out, text, false);
    buffer_add_char(out, '\n');
}

void output_add_json(struct buffer *out, json_object *value) {
    json_put_value(out, NULL, value);
    buffer_add_char(out, '\n');
}

void output_add_csv(struct buffer *out, const char *text, const char *separator) {
    AUTO(buffer_done) struct buffer printable = {0};
    if (*text && strchr("=+-@", *text))
        buffer_add_char(&printable, '\'');
    text_add_printable(&printable, text, false);
    text = buffer_text(&printable);

    if (!strchr(text, '"') && !strstr(text, separator) && *text != '#') {
        buffer_add_text(out, text);
        return;
    }
    buffer_add_char(out, '"');
    for (; *text; text++)
        buffer_add(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    buffer_add_char(out, '"');
}

char *output_join(const json_object *array, const char *separator) {
    struct buffer out = {0};
    for (size_t i = 0; i < item_count(array); i++)
        buffer_printf(&out, "%s%s", i > 0 ? separator : "", item_text(array, i) ?: "");
    return buffer_take(&out);
}
