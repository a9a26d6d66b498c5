/* Built in place of confine.c without libseccomp. */
#include "server/confine.h"

#include <errno.h>

int confine_server(void) {
    return -EOPNOTSUPP;
}
