/* The kernel's many units, brought to a few. */
#pragma once

enum base_unit {
    UNIT_NONE,
    UNIT_SECONDS,
    UNIT_JOULES,
    UNIT_BYTES,
    UNIT_OTHER,
};

/* What EVENT, whose UNIT may be NULL, measures, and the factor that takes a value there. */
enum base_unit base_unit_of(const char *event, const char *unit, double *ret_factor);
