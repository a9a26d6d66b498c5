#include "client/cli/stat/options/cgroup_patterns.h"

#include <dirent.h>
#include <mntent.h>
#include <regex.h>
#include <stdio.h>

#include "common/memory.h"

#define PATTERN_SIGNS "{}[]()|*+?^$"

enum {
    /* The daemon takes no more, however it is configured. */
    MOST_MATCHES = 4096
};

DEFINE_FREEP(FILE, endmntent)
DEFINE_FREEP(DIR, closedir)

/* Where the perf_event controller is on cgroup v1, the kernel counts in that hierarchy alone. */
static char *find_hierarchy(void) {
    AUTO(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");
    AUTO_FREE char *unified = NULL;
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        if (streq(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event"))
            return xstrdup(mount->mnt_dir);
        if (streq(mount->mnt_type, "cgroup2") && !unified)
            unified = xstrdup(mount->mnt_dir);
    }
    return TAKE(unified);
}

static void add_children(struct strings *names, const char *hierarchy, const char *parent) {
    AUTO_FREE char *path = xasprintf("%s/%s", hierarchy, parent);
    AUTO(closedirp) DIR *folder = opendir(path);
    const bool root = streq(parent, "/");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            strings_addf(names, "%s%s%s", root ? "" : parent, root ? "" : "/", entry->d_name);
}

static void list_cgroups(struct strings *names, const char *hierarchy) {
    strings_add(names, "/");
    for (size_t i = 0; i < names->count; i++)
        add_children(names, hierarchy, names->items[i]);
    strings_sort(names);
}

static void add_once(struct strings *names, const char *name) {
    if (!strings_contain(names, name))
        strings_add(names, name);
}

static int add_matches(const char *pattern, const struct strings *all, struct strings *names, struct error *error) {
    regex_t regex;
    const int fault = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (fault != 0) {
        char why[128];
        regerror(fault, &regex, why, sizeof(why));
        return error_set(error, -EINVAL, "'%s' is not a regular expression: %s", pattern, why);
    }

    bool found = false;
    for (size_t i = 0; i < all->count && names->count <= MOST_MATCHES; i++)
        if (regexec(&regex, all->items[i], 0, NULL, 0) == 0) {
            add_once(names, all->items[i]);
            found = true;
        }
    regfree(&regex);
    if (names->count > MOST_MATCHES)
        return error_set(error, -EINVAL, "'%s' matches more than %d cgroups; narrow it", pattern, MOST_MATCHES);
    return found ? 0
                 : error_set(error, -ENOENT,
                             "no cgroup matches '%s'; it is a regular expression, and their names start with no slash",
                             pattern);
}

static void split_list(const char *list, struct strings *words) {
    strings_add_words(words, list, ",\n");
    /* To perf, an empty place is the root. */
    if (words->count > 0 && (*list == ',' || strstr(list, ",,") || text_ends_with(list, ",")))
        strings_add(words, "/");
}

/* A name may have those signs in it too. */
static bool are_all_names(const struct strings *words, const char *hierarchy) {
    for (size_t i = 0; i < words->count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", hierarchy, text_after(words->items[i], hierarchy) ?: words->items[i]);
        if (access(path, F_OK) < 0)
            return false;
    }
    return true;
}

int cgroup_patterns_expand(const char *list, struct strings *names, struct error *error) {
    AUTO(strings_done) struct strings words = {0};
    split_list(list, &words);
    if (words.count == 0)
        return error_set(error, -EINVAL, "the list of cgroups is empty");

    AUTO_FREE char *hierarchy = strpbrk(list, PATTERN_SIGNS) ? find_hierarchy() : NULL;
    AUTO(strings_done) struct strings all = {0};
    if (hierarchy && !are_all_names(&words, hierarchy))
        list_cgroups(&all, hierarchy);

    int r = 0;
    for (size_t i = 0; r == 0 && i < words.count; i++)
        if (all.count == 0 || streq(words.items[i], "/"))
            add_once(names, words.items[i]);
        else
            r = add_matches(words.items[i], &all, names, error);
    return r;
}
