#include "api/measure/held_measurements.h"

struct held_measurements {
    struct held_measurement *items;
    size_t count;
    uint64_t last_id;
};

uint64_t held_measurements_add(struct connection *connection, struct measurement *measurement, enum standing standing) {
    if (!connection->userdata)
        connection->userdata = xcalloc(1, sizeof(struct held_measurements));
    struct held_measurements *all = connection->userdata;
    *APPEND(all->items, all->count) =
        (struct held_measurement){.id = ++all->last_id, .standing = standing, .measurement = measurement};
    return all->last_id;
}

struct held_measurement *held_measurements_find(const struct connection *connection, uint64_t id) {
    const struct held_measurements *all = connection->userdata;
    for (size_t i = 0; all && i < all->count; i++)
        if (all->items[i].id == id)
            return &all->items[i];
    return NULL;
}

static void close_one(struct held_measurements *all, struct held_measurement *held) {
    event_switches_done(&held->switches, held->measurement->account);
    measurement_close(held->measurement);
    reading_unref(held->mark);
    *held = all->items[--all->count];
}

void held_measurements_close(const struct connection *connection, struct held_measurement *held) {
    close_one(connection->userdata, held);
}

void held_measurements_free(void *userdata) {
    struct held_measurements *all = userdata;
    while (all->count > 0)
        close_one(all, &all->items[0]);
    free(all->items);
    free(all);
}
