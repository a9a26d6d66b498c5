/*
 * The probes in a command that is launched. They are in no kernel group: they count from the exec until they are
 * closed, and what they count during a pause is thrown away. Their cells hold no descriptor. All of it blocks.
 */
#pragma once

#include "events/probes/probe_list.h"
#include "meter/meter.h"
#include "meter/sources/tasks/probe_reach.h"

/* A zeroed one has none. */
struct command_probes {
    struct command_probe {
        char *word;
        int file_fd; /* until it is placed */
        struct places places;
        struct uprobe_counter *counters;
        size_t n_counters;
        uint64_t hits, new_hits; /* in all, and since the read before */
        bool unreadable;
    } *items; /* as in the list that they came from */
    size_t count;
    size_t n_charged; /* places */
    struct probe_reach reach;
};

/* Copies the list's probes, and the descriptors of their files. */
void command_probes_init(struct command_probes *ret, const struct probe_list *list);
/* Places them in the one process of METER. -EDQUOT, -EACCES, -EINVAL if the command or a place will not do, or -EIO. */
int command_probes_open(struct command_probes *probes, struct meter *meter, struct error *error);
/* Books what they have counted, and missed, since the last call. */
void command_probes_book(struct command_probes *probes, struct meter *meter);
/* Takes a tenth of a second or so for each place. */
void command_probes_done(struct command_probes *probes, struct kernel *kernel, struct account *account);
