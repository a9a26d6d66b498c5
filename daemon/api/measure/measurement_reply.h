/* The reply to ReadMeasurement: the reading, and slices of it for each cgroup or PMU. A worker may write it. */
#pragma once

#include "api/measure/held_measurements.h"
#include "totals/sums.h"

struct measurement_reply {
    const struct held_measurement *held;
    const struct reading *reading;
    enum by by;
    bool raw, window, each_cgroup, each_pmu;
    size_t most_bytes; /* past which no further slice is written */
};

/* As reading_json_cost(). */
size_t measurement_reply_cost(const struct measurement_reply *reply);
/* Returns false if the slices did not fit, and what it wrote is of no use. */
bool measurement_reply_write(const struct measurement_reply *reply, struct buffer *out);
