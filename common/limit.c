#include "common/limit.h"

#include "common/number.h"

const struct limit_info limit_table[LIMIT_END] = {
    [LIMIT_REQUEST_BYTES] = {"MaxRequestBytes", UNIT_BYTES, 64 << 10, 1 << 10, 16 << 20},
    [LIMIT_REQUEST_DEPTH] = {"MaxRequestDepth", UNIT_COUNT, 16, 5, 256},
    [LIMIT_REQUEST_EVENTS] = {"MaxRequestEvents", UNIT_COUNT, 1024, 1, 65535},
    [LIMIT_REQUEST_GLOBS] = {"MaxRequestGlobs", UNIT_COUNT, 64, 1, 4096},
    [LIMIT_REQUEST_CGROUPS] = {"MaxRequestCGroups", UNIT_COUNT, 256, 1, 4096},
    [LIMIT_REQUEST_TIMEOUT] = {"RequestTimeout", UNIT_NS, 10 * NS_PER_S, 10 * NS_PER_MS, 3600 * NS_PER_S},
    [LIMIT_SHORTEST_INTERVAL] = {"ShortestInterval", UNIT_NS, 10 * NS_PER_MS, NS_PER_MS, 3600 * NS_PER_S},
    [LIMIT_CONNECTIONS] = {"MaxConnections", UNIT_COUNT, 2048, 1, 1 << 20},
    [LIMIT_MEASUREMENTS] = {"MaxMeasurements", UNIT_COUNT, 256, 0, 1 << 20},
    [LIMIT_PROBES] = {"MaxProbes", UNIT_COUNT, 64, 1, 4096},
    [LIMIT_DESCRIPTORS] = {"MaxDescriptors", UNIT_COUNT, 16384, 1, 1 << 30},
    [LIMIT_QUEUED_BYTES] = {"MaxQueuedBytes", UNIT_BYTES, 16 << 20, 64 << 10, 1 << 30},
    [LIMIT_HELD_BYTES] = {"MaxHeldBytes", UNIT_BYTES, 128 << 20, 64 << 10, UINT64_C(64) << 30},
    [LIMIT_TOTAL_BYTES] = {"MaxTotalBytes", UNIT_BYTES, 1 << 30, 256 << 10, UINT64_C(1024) << 30},
    [LIMIT_SAMPLE_RATE] = {"MaxSampleRate", UNIT_COUNT, 10000, 1, 100000},
    [LIMIT_RING_BYTES] = {"MaxRingBytes", UNIT_BYTES, 64 << 20, 64 << 10, UINT64_C(64) << 30},
    [LIMIT_CGROUPS] = {"MaxCGroups", UNIT_COUNT, 64, 1, 2048},
    [LIMIT_ENDED_CGROUPS] = {"MaxEndedCGroups", UNIT_COUNT, 256, 0, 2048},
    [LIMIT_HISTORY_BYTES] = {"MaxHistoryBytes", UNIT_BYTES, 1 << 30, 64 << 10, UINT64_C(64) << 30},
    [LIMIT_ARCHIVE_BYTES] = {"MaxArchiveBytes", UNIT_BYTES, 256 << 20, 256 << 10, UINT64_C(256) << 30},
    [LIMIT_EXPORTER_REQUEST_BYTES] = {"MaxExporterRequestBytes", UNIT_BYTES, 8 << 10, 1 << 10, 32 << 10},
    [LIMIT_EXPORTER_CONNECTIONS] = {"MaxExporterConnections", UNIT_COUNT, 64, 1, 512},
    [LIMIT_EXPORTER_SCRAPES] = {"MaxExporterScrapes", UNIT_COUNT, 8, 1, 256},
};

void limits_init(uint64_t limits[LIMIT_END]) {
    for (enum limit limit = 0; limit < LIMIT_END; limit++)
        limits[limit] = limit_table[limit].standard;
}
