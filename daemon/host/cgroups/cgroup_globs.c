#include "host/cgroups/cgroup_globs.h"

#include <fnmatch.h>

#include "common/memory.h"

int cgroup_globs_add(struct cgroup_globs *globs, const char *glob) {
    AUTO(strings_done) struct strings levels = {0};
    strings_add_words(&levels, glob, "/");
    if (levels.count >= CGROUP_GLOB_MAX_LEVELS || strlen(glob) > CGROUP_LONGEST_NAME || strings_contain(&levels, ".."))
        return -EINVAL;
    if (levels.count > 0 && streq(levels.items[levels.count - 1], "**"))
        strings_add(&levels, "*");

    *APPEND(globs->levels, globs->count) = levels;
    levels = (struct strings){0};
    return 0;
}

int cgroup_globs_add_name(struct cgroup_globs *globs, const char *name) {
    AUTO(buffer_done) struct buffer glob = {0};
    for (; *name; name++)
        buffer_printf(&glob, strchr("*?[", *name) ? "[%c]" : "%c", *name);
    return cgroup_globs_add(globs, buffer_text(&glob));
}

void cgroup_globs_done(struct cgroup_globs *globs) {
    for (size_t i = 0; i < globs->count; i++)
        strings_done(&globs->levels[i]);
    free(globs->levels);
    *globs = (struct cgroup_globs){0};
}

/* A glob runs as an automaton: bit N of the state says that its first N levels can match the path so far. */
static uint64_t skip_empty_stars(const struct strings *levels, uint64_t state) {
    for (size_t i = 0; i < levels->count; i++)
        if ((state >> i & 1) && streq(levels->items[i], "**"))
            state |= UINT64_C(2) << i;
    return state;
}

static bool fits_name(const char *pattern, const char *level) {
    return fnmatch(pattern, level, FNM_NOESCAPE) == 0;
}

static uint64_t step(const struct strings *levels, uint64_t state, const char *level,
                     bool (*fits)(const char *pattern, const char *level)) {
    uint64_t next = 0;
    for (size_t i = 0; i < levels->count; i++) {
        if (!(state >> i & 1))
            continue;
        if (streq(levels->items[i], "**"))
            next |= UINT64_C(1) << i;
        else if (fits(levels->items[i], level))
            next |= UINT64_C(2) << i;
    }
    return skip_empty_stars(levels, next);
}

unsigned cgroup_globs_judge(const struct cgroup_globs *globs, const char *name) {
    AUTO(strings_done) struct strings path = {0};
    strings_add_words(&path, name, "/");

    unsigned verdict = 0;
    for (size_t i = 0; i < globs->count; i++) {
        const struct strings *levels = &globs->levels[i];
        const uint64_t end = UINT64_C(1) << levels->count;
        uint64_t state = skip_empty_stars(levels, 1);
        for (size_t depth = 0; state && depth < path.count; depth++)
            state = step(levels, state, path.items[depth], fits_name);
        verdict |= (state & end ? GLOB_MATCHES : 0) | (state & ~end ? GLOB_MAY_MATCH_BELOW : 0);
    }
    return verdict;
}

bool cgroup_globs_match(const struct cgroup_globs *globs, const char *name) {
    return cgroup_globs_judge(globs, name) & GLOB_MATCHES;
}

bool cgroup_globs_match_ancestor(const struct cgroup_globs *globs, const char *name) {
    AUTO_FREE char *path = xstrdup(name);
    for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
        *slash = '\0';
        if (cgroup_globs_match(globs, path))
            return true;
    }
    return !streq(name, "/") && cgroup_globs_match(globs, "/");
}

/* cgroup_globs_add_name() writes a wildcard that stands for itself in brackets. */
static bool is_name(const char *level) {
    while (*(level += strcspn(level, "*?[")))
        if (level[0] == '[' && level[1] && strchr("*?[", level[1]) && level[2] == ']')
            level += 3;
        else
            return false;
    return true;
}

static bool fits_pattern(const char *wide, const char *narrow) {
    if (!strpbrk(narrow, "*?["))
        return fits_name(wide, narrow);
    /* A star takes in a narrower pattern's wildcards as it does any other characters. */
    return !streq(narrow, "**") && (streq(wide, narrow) || streq(wide, "*") ||
                                    (!strpbrk(wide, "?[") && !strchr(narrow, '[') && fits_name(wide, narrow)));
}

static bool glob_covers(const struct strings *wide, const struct strings *narrow) {
    uint64_t state = skip_empty_stars(wide, 1);
    for (size_t i = 0; i < narrow->count; i++)
        state = step(wide, state, narrow->items[i], fits_pattern);
    return state >> wide->count & 1;
}

bool cgroup_globs_cover(const struct cgroup_globs *wide, const struct cgroup_globs *narrow) {
    for (size_t n = 0; n < narrow->count; n++) {
        bool covered = false;
        for (size_t w = 0; w < wide->count && !covered; w++)
            covered = glob_covers(&wide->levels[w], &narrow->levels[n]);
        if (!covered)
            return false;
    }
    return true;
}

bool cgroup_globs_are_names(const struct cgroup_globs *globs) {
    for (size_t i = 0; i < globs->count; i++)
        for (size_t level = 0; level < globs->levels[i].count; level++)
            if (!is_name(globs->levels[i].items[level]))
                return false;
    return true;
}

bool cgroup_contains(const char *outer, const char *inner) {
    if (streq(outer, "/"))
        return !streq(inner, "/");
    const char *rest = text_after(inner, outer);
    return rest && *rest == '/';
}
