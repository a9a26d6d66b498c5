#include "policy/limit.h"

#include "common/number.h"

const struct limit_info limit_table[LIMIT_END] = {
    [LIMIT_REQUEST_BYTES] = {"MaxRequestBytes", UNIT_BYTES, 64 << 10, 1 << 10, 16 << 20},
    [LIMIT_REQUEST_DEPTH] = {"MaxRequestDepth", UNIT_COUNT, 16, 5, 256},
    [LIMIT_REQUEST_EVENTS] = {"MaxRequestEvents", UNIT_COUNT, 1024, 1, 65535},
    [LIMIT_REQUEST_TIMEOUT] = {"RequestTimeout", UNIT_NS, 10 * NS_PER_S, 10 * NS_PER_MS, 3600 * NS_PER_S},
    [LIMIT_SHORTEST_INTERVAL] = {"ShortestInterval", UNIT_NS, 10 * NS_PER_MS, NS_PER_MS, 3600 * NS_PER_S},
    [LIMIT_CONNECTIONS] = {"MaxConnections", UNIT_COUNT, 2048, 1, 1 << 20},
    [LIMIT_MEASUREMENTS] = {"MaxMeasurements", UNIT_COUNT, 256, 0, 1 << 20},
    [LIMIT_DESCRIPTORS] = {"MaxDescriptors", UNIT_COUNT, 16384, 1, 1 << 30},
    [LIMIT_QUEUED_BYTES] = {"MaxQueuedBytes", UNIT_BYTES, 16 << 20, 64 << 10, 1 << 30},
    [LIMIT_CGROUPS] = {"MaxCGroups", UNIT_COUNT, 64, 1, 2048},
    [LIMIT_ENDED_CGROUPS] = {"MaxEndedCGroups", UNIT_COUNT, 256, 0, 2048},
};
