/* The measurements that one connection has open, by id. They are its userdata, and end with it. */
#pragma once

#include "api/measure/event_switches.h"
#include "engine/measurement.h"
#include "varlink/connection.h"

struct held_measurement {
    uint64_t id;
    enum standing standing; /* of the caller, when it was opened */
    struct measurement *measurement;
    struct reading *mark; /* where the next window begins */
    struct event_switches switches;
};

/* Takes MEASUREMENT, and returns its id. */
uint64_t held_measurements_add(struct connection *connection, struct measurement *measurement, enum standing standing);
/* NULL if there is none. Valid until the next add or close. */
struct held_measurement *held_measurements_find(const struct connection *connection, uint64_t id);
void held_measurements_close(const struct connection *connection, struct held_measurement *held);
void held_measurements_free(void *userdata);
