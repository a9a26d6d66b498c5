/* pcp_reader HOST MILLISECONDS METRIC...: fetches without pause, and prints how many nanoseconds each fetch took. */
#include <pcp/pmapi.h>

#include "bench.h"

enum {
    MAX_METRICS = 16
};

static void must_pcp(int result, const char *what) {
    if (result < 0)
        errx(1, "%s: %s", what, pmErrStr(result));
}

int main(int argc, char **argv) {
    const int n_metrics = argc - 3;
    if (n_metrics < 1 || n_metrics > MAX_METRICS)
        errx(2, "usage: pcp_reader HOST MILLISECONDS METRIC...");
    pmID ids[MAX_METRICS];
    must_pcp(pmNewContext(PM_CONTEXT_HOST, argv[1]), argv[1]);
    must_pcp(pmLookupName(n_metrics, (const char **)argv + 3, ids), "pmLookupName");

    for (const long end = now_ns() + strtol(argv[2], NULL, 10) * 1000000; now_ns() < end;) {
        pmResult *result;
        const long start = now_ns();
        must_pcp(pmFetch(n_metrics, ids, &result), "pmFetch");
        printf("%ld\n", now_ns() - start);
        for (int i = 0; i < n_metrics; i++)
            if (result->vset[i]->numval < 1)
                errx(1, "%s has no value", argv[3 + i]);
        pmFreeResult(result);
    }
    return 0;
}
