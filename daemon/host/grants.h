/* Whom Sample= and Probe= admit. The opener learns them once, at the start, so a reload can only narrow them. */
#pragma once

#include <stdint.h>

/* From the narrowest to the widest. */
enum admission {
    ADMIT_NOBODY,
    ADMIT_TRUSTED,
    ADMIT_EVERYONE,
    ADMISSION_END
};

enum grant {
    GRANT_SAMPLE,
    GRANT_PROBE,
    GRANT_END
};

struct grants {
    uint32_t admits[GRANT_END]; /* an enum admission for each */
};
