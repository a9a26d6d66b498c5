/*
 * The probes of one request. Reading their files can be slow, so it is done first, outside the catalog's lock, and the
 * lookup of each then takes its answer from here.
 */
#pragma once

#include "common/names/probe_name.h"
#include "events/probes/places.h"

struct probe {
    char *word;
    int file_fd; /* borrowed */
    struct places places;
    int result; /* 0, or a negative errno that `error` explains */
    struct error error;
};

/* A zeroed one is empty. */
struct probe_list {
    struct probe *items;
    size_t count, n_places;
};

/* What a client sent: a descriptor for each PATH, as it is written in the events. */
struct probe_files {
    const struct strings *paths;
    const int *fds;
    int task_fd; /* of the client, for uprobe_file_refusal() */
    struct elf_allowance allowance;
};

/* Adds a probe for each of WORDS, with no places yet. */
void probe_list_init(struct probe_list *ret, const struct strings *words);
void probe_list_done(struct probe_list *list);

/* Finds the places of each, or else its error: -ENODATA if no file came for it, and -EDQUOT once all have more than
 * MOST_PLACES. It blocks. */
void probe_list_resolve(struct probe_list *list, const struct probe_files *files, size_t most_places);
/* SIZE_MAX if it has none. */
size_t probe_list_find(const struct probe_list *list, const char *word);
