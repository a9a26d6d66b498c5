#include "events/tables/mapfile.h"

#include <regex.h>

#include "common/memory.h"
#include "common/number.h"

enum {
    MIDR_VERSION_BITS = 0x00f0000f,
    MOST_PATTERN_SIZE = 4096
};

/* regcomp() copies what + or {N} repeats, so that nested repeats multiply. This takes them all for nested. */
static bool is_too_large(const char *pattern) {
    uint64_t size = strlen(pattern);
    bool in_braces = false;
    for (const char *c = pattern; *c && size <= MOST_PATTERN_SIZE; c++) {
        in_braces = *c == '{' || (in_braces && *c != '}');
        if (*c == '+')
            size *= 2;
        else if (in_braces && (*c == '{' || *c == ','))
            size *= MIN(strtoul(c + 1, NULL, 10), MOST_PATTERN_SIZE) + 1;
    }
    return size > MOST_PATTERN_SIZE;
}

int pattern_matches_whole(const char *pattern, const char *text) {
    if (is_too_large(pattern))
        return -E2BIG;
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_ICASE) != 0)
        return -EINVAL;
    regmatch_t match;
    const bool found = *text && regexec(&regex, text, 1, &match, 0) == 0 && match.rm_so == 0 && !text[match.rm_eo];
    regfree(&regex);
    return found;
}

int cpuid_matches(const char *cpuid, const char *pattern) {
    uint64_t have = 0, want = 0;
    if (text_after(pattern, "0x") && parse_uint(pattern, &want) == 0 && parse_uint(cpuid, &have) == 0)
        return ((have ^ want) & ~(uint64_t)MIDR_VERSION_BITS) == 0 &&
               (have & MIDR_VERSION_BITS) >= (want & MIDR_VERSION_BITS);

    /* Most x86 rows leave out the stepping, which is the last field. */
    const char *dash = strrchr(cpuid, '-');
    AUTO_FREE char *model = xstrndup(cpuid, dash ? (size_t)(dash - cpuid) : strlen(cpuid));
    return pattern_matches_whole(pattern, cpuid) ?: pattern_matches_whole(pattern, model);
}

/* Spreadsheets save semicolons or tabs for commas, and quotes. */
static char *next_field(char **line) {
    if (!*line)
        return NULL;
    char *start = *line + strspn(*line, " ");
    char *close = *start == '"' ? strchr(start + 1, '"') : NULL;
    if (!close)
        return text_trim(strsep(line, ",;\t"));

    *close = '\0';
    *line = close + 1;
    strsep(line, ",;\t");
    return text_trim(start + 1);
}

static bool is_title(const char *field, const char *title) {
    return field && strcasecmp(field, title) == 0;
}

static const char *check_row(const char *pattern, const char *folder, int matches) {
    if (!*pattern || !folder || !*folder)
        return "a row needs a CPU pattern, a version and a folder, with commas between";
    if (matches == -E2BIG)
        return "the CPU pattern is too long, or has too many repeats";
    if (matches < 0)
        return "the CPU pattern is not a POSIX extended regular expression";
    if (*folder == '/' || strstr(folder, ".."))
        return "the folder must lie below the one that holds this file";
    return NULL;
}

const char *mapfile_pick(char *text, const char *path, const char *cpuid, struct strings *problems) {
    const char *picked = NULL;
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";

    for (unsigned number = 1; text; number++) {
        char *line = strsep(&text, line_end);
        const bool titled = strcasestr(line, "Family-model") || strcasestr(line, "Filename");
        const char *pattern = next_field(&line), *version = next_field(&line), *folder = next_field(&line);
        const bool heading = is_title(pattern, "Family-model") && is_title(folder, "Filename");
        if (*pattern == '#' || (!*pattern && !(version && *version)) || heading)
            continue;

        const int matches = cpuid_matches(cpuid, pattern);
        const char *fault = titled ? "the columns must be Family-model, Version and Filename, in this order"
                                   : check_row(pattern, folder, matches);
        if (fault) {
            AUTO_FREE char *problem = xasprintf("%s:%u: %s", path, number, fault);
            strings_add(problems, problem);
        } else if (matches && !picked) {
            picked = folder;
        }
    }
    return picked;
}
