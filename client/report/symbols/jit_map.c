#include "client/report/symbols/jit_map.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

#include "client/report/regular_file.h"
#include "common/memory.h"

#define LARGEST_MAP ((size_t)1 << 30)

static bool take_number(char **text, uint64_t *ret) {
    if (!isxdigit((unsigned char)**text))
        return false;
    *ret = strtoull(*text, text, 16);
    const size_t gap = strspn(*text, " \t");
    *text += gap;
    return gap > 0;
}

/* A runtime reuses the memory of code that it has dropped, so a later line overrides an earlier one. */
static bool add_line(char *line, uint32_t number, struct symbols *symbols) {
    uint64_t start, size;
    if (!take_number(&line, &start) || !take_number(&line, &size))
        return false;
    symbols_add(symbols, (struct symbol){.start = start, .end = start + size, .revision = number}, line, strlen(line));
    return true;
}

static void parse(struct buffer *file, const char *path, struct session *session, struct symbols *symbols) {
    /* A file that was emptied under its writer starts with a hole. */
    for (size_t i = 0; i < file->length; i++)
        if (file->data[i] == '\0')
            file->data[i] = ' ';

    char *text = (char *)buffer_text(file);
    uint32_t number = 0, first_bad = 0;
    if (text_after(text, "\xef\xbb\xbf"))
        text += 3;
    while (text) {
        char *line = text_trim(strsep(&text, "\n"));
        number++;
        if (*line && !add_line(line, number, symbols) && first_bad == 0)
            first_bad = number;
    }
    if (first_bad > 0)
        session_warn(session, "%s:%" PRIu32 ": lines that are not 'START SIZE NAME' are skipped", path, first_bad);
}

bool jit_map_load(const char *path, struct session *session, struct symbols *symbols) {
    struct stat status;
    AUTO_CLOSE int fd = regular_file_open(path, O_NOFOLLOW, &status);
    if (fd == -ENOENT || fd == -ENODATA)
        return false;

    AUTO(buffer_done) struct buffer text = {0};
    int r = fd;
    /* Anybody can put a file of that name in /tmp. */
    if (r >= 0 && status.st_uid != geteuid() && status.st_uid != 0 && status.st_uid != session->owner)
        session_warn(session, "%s is not used, as it belongs to uid %u; if you trust it, make it yours", path,
                     status.st_uid);
    else if (r >= 0 && (uint64_t)status.st_size > LARGEST_MAP)
        session_warn(session, "%s is not used, as it is larger than the limit of 1 GiB", path);
    else if (r < 0 || (r = buffer_read_all(&text, fd, LARGEST_MAP)) < 0)
        session_warn(session, "cannot read %s: %s", path, regular_file_cause(r));
    else
        parse(&text, path, session, symbols);
    return true;
}
