/*
 * Puts records in the order of their times, so that a sample meets the maps and the names of its moment.
 *
 * A recorder drains one CPU's ring after another, and marks the end of each round. Whatever it reads in a round is
 * later than all that it had read two rounds before, so no more than two rounds wait here.
 */
#pragma once

#include "client/report/recording/record.h"

struct waiting_record;

struct order {
    /* Takes each record in its turn. */
    void (*deliver)(void *context, const struct record *record);
    void *context;
    const struct session *session;

    struct waiting_record *waiting;
    size_t n_waiting, n_bytes;
    uint64_t n_added, latest, latest_of_last_round;
};

void order_done(struct order *order);
/* False if the record is malformed. */
bool order_add(struct order *order, struct cursor bytes);
void order_end_round(struct order *order);
/* Delivers all that waits. */
void order_flush(struct order *order);
