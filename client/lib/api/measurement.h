/*
 * A measurement in the daemon, on a connection of its own, read window by window. The daemon ends it with the
 * connection, so after any failure both are given up, and the next reading opens them again.
 */
#pragma once

#include "client/lib/api/reading.h"
#include "client/lib/connection.h"

struct measurement {
    char *socket_path;
    struct connection connection;
    /* The parameters of Measure and of ReadMeasurement. */
    struct buffer to_open, to_read;
    /* The first reading, for the names and units of the events. */
    struct perfcount_reading *model;
    /* What the last reading found since the one before. */
    struct counts *window;
    struct reasons reasons;
};

/* THREAD is 0 for the whole process. Nothing is opened yet. */
int measurement_init(struct measurement *measurement, const char *socket_path, pid_t thread, const char *events,
                     struct error *error);
/* Leaves the daemon's end to other processes that have the connection. */
void measurement_done(struct measurement *measurement);
/* Ends it, even if children have inherited the connection. */
void measurement_hang_up(struct measurement *measurement);

/* Takes the next window. While it stays open, that is three system calls and no allocation. */
int measurement_read(struct measurement *measurement, struct error *error);
