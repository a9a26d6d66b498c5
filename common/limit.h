/* Every limit on what clients may cost. Each is a key of [Daemon]; the exporter learns its limits from Status. */
#pragma once

#include <stdint.h>

enum limit {
    LIMIT_REQUEST_BYTES,
    LIMIT_REQUEST_DEPTH,
    LIMIT_REQUEST_EVENTS,
    LIMIT_REQUEST_GLOBS,
    LIMIT_REQUEST_CGROUPS,
    LIMIT_REQUEST_TIMEOUT,
    LIMIT_SHORTEST_INTERVAL,
    LIMIT_CONNECTIONS,
    LIMIT_MEASUREMENTS,
    LIMIT_PROBES,
    LIMIT_DESCRIPTORS,
    LIMIT_QUEUED_BYTES,
    LIMIT_HELD_BYTES,
    LIMIT_TOTAL_BYTES,
    LIMIT_SAMPLE_RATE,
    LIMIT_RING_BYTES,
    LIMIT_CGROUPS,
    LIMIT_ENDED_CGROUPS,
    LIMIT_HISTORY_BYTES,
    LIMIT_ARCHIVE_BYTES,
    LIMIT_EXPORTER_REQUEST_BYTES,
    LIMIT_EXPORTER_CONNECTIONS,
    LIMIT_EXPORTER_SCRAPES,
    LIMIT_END,
};

enum limit_unit {
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_NS
};

struct limit_info {
    const char *key;
    enum limit_unit unit;
    uint64_t standard, least, most;
};

extern const struct limit_info limit_table[LIMIT_END];

/* Fills in the defaults. */
void limits_init(uint64_t limits[LIMIT_END]);
