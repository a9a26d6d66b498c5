/* The probe of `probed` that has no semaphore. A source file's probes all have one, or none does. */
#include <sys/sdt.h>

void pass_plain(void);
void pass_plain(void) {
    STAP_PROBE(probed, plain);
}

#define TWICE(statement)                                                                                               \
    statement;                                                                                                         \
    statement

/* Nothing calls it. Its probe stands at 16 places. */
__attribute__((used, retain)) static void pass_many(void) {
    TWICE(TWICE(TWICE(TWICE(STAP_PROBE(probed, many)))));
}
