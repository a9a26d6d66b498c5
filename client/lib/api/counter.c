/*
 * Each begin, end and read takes one window from the daemon, and adds it to the counter's total and to every open
 * region. A window that could not be had is a hole in the same places.
 *
 * What lies between the daemon's two readings is counted in a region. So a begin allocates before its reading, and an
 * end after it, and neither makes a system call but to ask the daemon: not even to learn its thread or its process.
 */
#include <pthread.h>
#include <sys/mman.h>

#include "client/lib/api/entry.h"
#include "client/lib/api/measurement.h"
#include "client/lib/api/regions.h"

#define LOST "the connection to the daemon was lost for a while"

struct perfcount_counter {
    /* These do not change. The first is in a page that any fork leaves zeroed in the child. */
    bool *is_ours;
    enum perfcount_scope scope;
    clockid_t opener;

    pthread_mutex_t lock;
    struct measurement measurement;
    struct counts *total;
    struct regions regions;
};

/* Its clock's id is made from a thread's number. A pthread_t would be given to the next thread to start. */
static clockid_t this_thread(void) {
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return clock;
}

/* The kernel rounds the length up to a page. */
static bool *new_fork_mark(void) {
    bool *mark = mmap(NULL, sizeof(*mark), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mark == MAP_FAILED)
        return NULL;
    if (madvise(mark, sizeof(*mark), MADV_WIPEONFORK) < 0) {
        munmap(mark, sizeof(*mark));
        return NULL;
    }
    *mark = true;
    return mark;
}

void perfcount_counter_close(struct perfcount_counter *counter) {
    if (!counter)
        return;
    HOLD_CANCELLATION;
    if (*counter->is_ours)
        measurement_hang_up(&counter->measurement);
    /* In a child, a lock that is held means that the fork caught another thread halfway through a change. */
    if (pthread_mutex_trylock(&counter->lock) != 0)
        return;
    pthread_mutex_unlock(&counter->lock);
    pthread_mutex_destroy(&counter->lock);
    measurement_done(&counter->measurement);
    regions_done(&counter->regions);
    munmap(counter->is_ours, sizeof(*counter->is_ours));
    free(counter->total);
    free(counter);
}

DEFINE_FREEP(struct perfcount_counter, perfcount_counter_close)

static int open_counter(const char *socket_path, enum perfcount_scope scope, const char *events,
                        struct perfcount_counter **ret, struct error *error) {
    AUTO_FREE struct perfcount_counter *space = malloc(sizeof(*space));
    bool *mark = space ? new_fork_mark() : NULL;
    if (!mark)
        return error_set(error, -ENOMEM, "cannot have memory for a counter: %m");
    AUTO(perfcount_counter_closep) struct perfcount_counter *counter = TAKE(space);
    *counter = (struct perfcount_counter){mark, scope, this_thread(), .lock = PTHREAD_MUTEX_INITIALIZER};

    struct measurement *measurement = &counter->measurement;
    int r = measurement_init(measurement, socket_path, scope == PERFCOUNT_THREAD ? gettid() : 0, events, error);
    if (r == 0)
        r = measurement_read(measurement, error);
    if (r < 0)
        return r;
    counter->total = counts_new(measurement->window->n_events);
    if (!counter->total)
        return entry_no_memory(error);
    *ret = TAKE(counter);
    return 0;
}

int perfcount_counter_open(const char *socket_path, enum perfcount_scope scope, const char *events,
                           struct perfcount_counter **ret) {
    if (!ret)
        return entry_fail_null("the result");
    if (scope != PERFCOUNT_THREAD && scope != PERFCOUNT_PROCESS)
        return entry_fail(-EINVAL, "the scope is %d, but must be PERFCOUNT_THREAD or PERFCOUNT_PROCESS", (int)scope);
    HOLD_CANCELLATION;
    struct error error = {0};
    return entry_finish(open_counter(socket_path, scope, events, ret, &error), &error);
}

static void book(struct counts *sum, const struct counts *window) {
    if (window)
        counts_add(sum, window);
    else
        counts_add_hole(sum, LOST);
}

static int advance(struct perfcount_counter *counter, struct error *error) {
    const int r = measurement_read(&counter->measurement, error);
    const struct counts *window = r == 0 ? counter->measurement.window : NULL;
    book(counter->total, window);
    struct region *region;
    LIST_FOREACH(region, &counter->regions.open, among_open)
        book(region->pass, window);
    return r;
}

/* The arguments of one of the public functions below. */
struct request {
    const char *name;
    struct perfcount_reading **ret;
    struct error error;
};

typedef int counter_step(struct perfcount_counter *counter, struct request *request);

static int run_locked(struct perfcount_counter *counter, counter_step *step, struct request *request) {
    if (!*counter->is_ours)
        return entry_fail(-ECHILD, "the counter belongs to the process that opened it; after a fork, open another");
    HOLD_CANCELLATION;
    pthread_mutex_lock(&counter->lock);
    const int r = step(counter, request);
    pthread_mutex_unlock(&counter->lock);
    return entry_finish(r, &request->error);
}

static int give(const struct perfcount_counter *counter, const struct counts *counts, struct request *request) {
    return request->ret ? reading_from_counts(counter->measurement.model, counts, request->ret, &request->error) : 0;
}

static int read_total(struct perfcount_counter *counter, struct request *request) {
    const int r = advance(counter, &request->error);
    return r < 0 ? r : give(counter, counter->total, request);
}

int perfcount_counter_read(struct perfcount_counter *counter, struct perfcount_reading **ret) {
    if (!counter || !ret)
        return entry_fail_null("the counter or the result");
    return run_locked(counter, read_total, &(struct request){.ret = ret});
}

/* The region would be given the counts of a thread that never ran it. */
static int check_thread(const struct perfcount_counter *counter, struct request *request) {
    if (counter->scope == PERFCOUNT_PROCESS || counter->opener == this_thread())
        return 0;
    return error_set(&request->error, -EPERM,
                     "the counter counts another thread, so the region '%.200s' cannot be marked on it; open a counter "
                     "in each thread",
                     request->name);
}

static int begin(struct perfcount_counter *counter, struct request *request) {
    int r = check_thread(counter, request);
    if (r < 0)
        return r;
    struct region *known = regions_find(&counter->regions, request->name), *region = known;
    if (known && known->is_open)
        return error_set(&request->error, -EALREADY,
                         "the region '%.200s' has begun already; end it first, or give the inner one another name",
                         request->name);
    r = known ? 0 : regions_add(&counter->regions, request->name, counter->total->n_events, &region, &request->error);
    if (r < 0)
        return r;

    r = advance(counter, &request->error);
    if (r == 0)
        regions_begin(&counter->regions, region);
    else if (!known)
        regions_remove_newest(&counter->regions);
    return r;
}

int perfcount_region_begin(struct perfcount_counter *counter, const char *name) {
    if (!counter || !name)
        return entry_fail_null("the counter or the name");
    return run_locked(counter, begin, &(struct request){.name = name});
}

static int never_begun(struct request *request) {
    return error_set(&request->error, -ENOENT, "the region '%.200s' has never begun on this counter", request->name);
}

static int end(struct perfcount_counter *counter, struct request *request) {
    int r = check_thread(counter, request);
    if (r < 0)
        return r;
    struct region *region = regions_find(&counter->regions, request->name);
    if (!region)
        return never_begun(request);
    if (!region->is_open)
        return error_set(&request->error, -EALREADY, "the region '%.200s' has ended already, and not begun again",
                         request->name);

    r = advance(counter, &request->error);
    region_end(region);
    return r < 0 ? r : give(counter, region->pass, request);
}

int perfcount_region_end(struct perfcount_counter *counter, const char *name, struct perfcount_reading **ret_pass) {
    if (!counter || !name)
        return entry_fail_null("the counter or the name");
    return run_locked(counter, end, &(struct request){.name = name, .ret = ret_pass});
}

static int read_region(struct perfcount_counter *counter, struct request *request) {
    const struct region *region = regions_find(&counter->regions, request->name);
    return region ? give(counter, region->sum, request) : never_begun(request);
}

int perfcount_region_read(struct perfcount_counter *counter, const char *name, struct perfcount_reading **ret) {
    if (!counter || !name || !ret)
        return entry_fail_null("the counter, the name or the result");
    return run_locked(counter, read_region, &(struct request){.name = name, .ret = ret});
}

const char *perfcount_region_name(struct perfcount_counter *counter, size_t index) {
    if (!counter || !*counter->is_ours)
        return NULL;
    HOLD_CANCELLATION;
    pthread_mutex_lock(&counter->lock);
    const char *name = index < counter->regions.count ? counter->regions.items[index]->name : NULL;
    pthread_mutex_unlock(&counter->lock);
    return name;
}
