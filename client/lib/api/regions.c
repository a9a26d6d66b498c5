#include "client/lib/api/regions.h"

#include <search.h>

#include "client/lib/api/entry.h"

static void region_free(struct region *region) {
    free(region->name);
    free(region->pass);
    free(region->sum);
    free(region);
}

DEFINE_FREEP(struct region, region_free)

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct region *)a)->name, ((const struct region *)b)->name);
}

void regions_done(struct regions *regions) {
    while (regions->count > 0)
        regions_remove_newest(regions);
    free(regions->items);
    *regions = (struct regions){0};
}

struct region *regions_find(const struct regions *regions, const char *name) {
    struct region **found = tfind(&(struct region){.name = (char *)name}, &regions->tree, compare_names);
    return found ? *found : NULL;
}

/* The list doubles whenever its length is a power of two. */
static bool make_room(struct regions *regions) {
    if ((regions->count & (regions->count - 1)) != 0)
        return true;
    struct region **items = realloc(regions->items, MAX(2 * regions->count, 1) * sizeof(*items));
    regions->items = items ?: regions->items;
    return items;
}

int regions_add(struct regions *regions, const char *name, size_t n_events, struct region **ret, struct error *error) {
    if (*name == '\0' || strnlen(name, LONGEST_REGION_NAME + 1) > LONGEST_REGION_NAME)
        return error_set(error, -EINVAL, "a region's name must have 1 to %d bytes: '%.64s'", LONGEST_REGION_NAME, name);
    if (regions->count == MOST_REGIONS)
        return error_set(error, -EDQUOT,
                         "a counter has at most %d regions, so '%.200s' is one too many; use a name again, or open "
                         "another counter",
                         MOST_REGIONS, name);

    AUTO(region_freep) struct region *region = malloc(sizeof(*region));
    if (!region)
        return entry_no_memory(error);
    *region = (struct region){.name = strdup(name), .pass = counts_new(n_events), .sum = counts_new(n_events)};
    if (!region->name || !region->pass || !region->sum || !make_room(regions) ||
        !tsearch(region, &regions->tree, compare_names))
        return entry_no_memory(error);
    *ret = regions->items[regions->count++] = TAKE(region);
    return 0;
}

void regions_remove_newest(struct regions *regions) {
    struct region *region = regions->items[--regions->count];
    tdelete(region, &regions->tree, compare_names);
    region_free(region);
}

void regions_begin(struct regions *regions, struct region *region) {
    counts_clear(region->pass);
    region->pass->passes = 1;
    region->is_open = true;
    LIST_INSERT_HEAD(&regions->open, region, among_open);
}

void region_end(struct region *region) {
    LIST_REMOVE(region, among_open);
    region->is_open = false;
    counts_add(region->sum, region->pass);
}
