/* The shared library of `probed`. */
#include "probed.h"

SEMAPHORE(library_guarded);

void counted_in_library(void) {
    __asm__ volatile("nop");
    if (library_guarded_semaphore)
        STAP_PROBE(library, guarded);
}
