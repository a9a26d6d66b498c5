/* The reply to ReadMeasurement: the reading, and slices of it for each cgroup or PMU. A worker may write it. */
#pragma once

#include "api/measure/held_measurements.h"
#include "totals/sums.h"

struct measurement_reply {
    const struct held_measurement *held;
    const struct reading *reading;
    enum by by;
    bool raw, window, each_cgroup, each_pmu;
};

/* As reading_json_cost(). */
size_t measurement_reply_cost(const struct measurement_reply *reply);
void measurement_reply_write(const struct measurement_reply *reply, struct buffer *out);
