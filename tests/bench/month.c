/*
 * month FOLDER START_MS FIRST_MINUTE END_MINUTE SCALE
 *
 * Writes an archive as the daemon would, a transaction a minute, for the default sets of a 64-CPU machine. It has SCALE
 * times 200 services, which all run in every minute, and SCALE times 1,000 jobs a day of 1 to 37 minutes.
 *
 * Where it goes on with an archive, the file system writes back all that it holds after each minute, as it would in
 * real time.
 */
#include <inttypes.h>

#include "archive/writer.h"
#include "bench.h"

enum {
    N_CPUS = 64,
    MINUTE_MS = 60000,
    DAY_MS = 86400000,
    LONGEST_JOB_MINUTES = 37,
    MOST_EVENTS = 9
};

static const struct {
    const char *name, *events[MOST_EVENTS + 1];
    uint64_t share; /* one part in so many */
} sets[] = {
    {"jobs", {"cpu-clock", "page-faults", "context-switches", "cycles", "instructions"}, 1},
    {"system", {"cpu-clock", "context-switches", "cpu-migrations", "page-faults", "major-faults"}, 1},
    {"cpu", {"cycles", "instructions"}, 1},
    {"energy", {"power/energy-pkg/", "power/energy-ram/"}, 1},
    {"memory", {"uncore_imc/cas_count_read/", "uncore_imc/cas_count_write/"}, 1},
    {"topdown",
     {"slots", "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound", "topdown-heavy-ops",
      "topdown-br-mispredict", "topdown-fetch-lat", "topdown-mem-bound"},
     10},
};

static uint64_t start_ms, scale;
static unsigned seed = 1;

/* The first event is the time itself, the next two are rare, and the rest as frequent as cycles. */
static void fill(struct amount *amounts, size_t count, uint64_t ns, uint64_t share) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t per_million = i == 0 ? 1000000 : (uint64_t)rand_r(&seed) % (i < 3 ? 100 : 3000000);
        const uint64_t value = i == 0 ? ns : ns / 1000 * per_million / 1000;
        amounts[i] = (struct amount){
            {.value = value, .raw = value / share, .enabled_ns = ns, .running_ns = ns / share, .covered_ns = ns},
            .present = true,
            .opened = true};
    }
}

static void add_job(struct record *record, struct job_info job) {
    const size_t n_events = record->plan->n_events, number = record->n_jobs;
    const uint64_t ns = (uint64_t)rand_r(&seed) * 8 / scale + 1;
    record->job_totals = array_grow(record->job_totals, number, n_events * sizeof(*record->job_totals));
    *APPEND(record->jobs, record->n_jobs) = job;
    struct amount *amounts = record->job_totals + number * n_events;
    fill(amounts, n_events, ns, 1);
    period_add_line(&record->period, number, amounts);
    for (size_t i = 0; i < n_events; i++)
        amount_add(&record->period.totals[i], &amounts[i], &record->plan->events[i]);
}

static void add_jobs(struct record *record, uint64_t minute) {
    const uint64_t n_services = 200 * scale, spacing_ms = DAY_MS / (1000 * scale), end_ms = (minute + 1) * MINUTE_MS;
    for (uint64_t id = 1; id <= n_services; id++)
        add_job(record, (struct job_info){xasprintf("system.slice/service-%" PRIu64 ".service", id), id,
                                          (struct life){.start_ms = start_ms, .start_ns = 1, .uid = 0}});
    for (uint64_t job = minus(minute, LONGEST_JOB_MINUTES) * MINUTE_MS / spacing_ms; job * spacing_ms < end_ms; job++) {
        const uint64_t from_ms = job * spacing_ms, until_ms = from_ms + (1 + job % LONGEST_JOB_MINUTES) * MINUTE_MS;
        const bool has_ended = until_ms <= end_ms;
        if (until_ms + MINUTE_MS > end_ms)
            add_job(record, (struct job_info){xasprintf("system.slice/slurmstepd.scope/job_%" PRIu64, job),
                                              n_services + 1 + job,
                                              (struct life){.start_ms = start_ms + from_ms,
                                                            .start_ns = from_ms * NS_PER_MS + 1,
                                                            .end_ms = has_ended ? start_ms + until_ms : 0,
                                                            .end_ns = has_ended ? until_ms * NS_PER_MS : 0,
                                                            .uid = 1000 + (uid_t)(job % 50)}});
    }
}

static void make_record(struct record *ret, size_t set, const struct plan *plan, uint64_t minute) {
    const uint64_t ms = minute * MINUTE_MS, length_ns = MINUTE_MS * NS_PER_MS;
    *ret = (struct record){sets[set].name,
                           plan,
                           1 + set,
                           .start_ns = ms * NS_PER_MS,
                           .end_ns = ms * NS_PER_MS + length_ns,
                           .whole_cpus = set > 0,
                           .has_cgroups = set == 0,
                           .keep_ms = UINT64_C(30) * DAY_MS,
                           .interval_ms = MINUTE_MS};
    struct period *period = &ret->period;
    period_init(period, plan->n_events);
    period->start_ms = start_ms + ms;
    period->end_ms = period->start_ms + MINUTE_MS;
    period->first_at = period->last_at = period->start_ms + MINUTE_MS / 2;
    period->length_ns = length_ns;
    if (set == 0)
        add_jobs(ret, minute);
    else
        fill(period->totals, plan->n_events, N_CPUS * length_ns + (uint64_t)rand_r(&seed) % 100000, sets[set].share);
}

static void write_minute(struct writer *writer, struct plan *const *plans, uint64_t minute) {
    struct record records[ARRAY_SIZE(sets)];
    const struct record *pointers[ARRAY_SIZE(sets)];
    for (size_t set = 0; set < ARRAY_SIZE(sets); set++) {
        make_record(&records[set], set, plans[set], minute);
        pointers[set] = &records[set];
    }
    for (size_t done = 0; done < ARRAY_SIZE(sets);) {
        AUTO(archive_report_done) struct archive_report report;
        writer_write(writer,
                     &(struct write_order){pointers + done,
                                           ARRAY_SIZE(sets) - done,
                                           scale * (256 << 20),
                                           {records[0].period.end_ms, minute * MINUTE_MS}},
                     &report);
        must(!report.problem, report.problem);
        done += report.n_written;
    }
    for (size_t set = 0; set < ARRAY_SIZE(sets); set++)
        record_done(&records[set]);
}

int main(int argc, char **argv) {
    must(argc == 6, "usage: month FOLDER START_MS FIRST_MINUTE END_MINUTE SCALE");
    start_ms = strtoull(argv[2], NULL, 10);
    scale = MAX(strtoull(argv[5], NULL, 10), 1);
    struct plan *plans[ARRAY_SIZE(sets)];
    for (size_t set = 0; set < ARRAY_SIZE(sets); set++) {
        plans[set] = plan_new();
        for (const char *const *name = sets[set].events; *name; name++)
            *APPEND(plans[set]->events, plans[set]->n_events) = (struct plan_event){.name = xstrdup(*name), .scale = 1};
    }

    struct writer writer = {.file = {.folder = argv[1], .lock_fd = -1}};
    const uint64_t first = strtoull(argv[3], NULL, 10), end = strtoull(argv[4], NULL, 10);
    for (uint64_t minute = first; minute < end; minute++) {
        write_minute(&writer, plans, minute);
        if (first > 0)
            must(syncfs(writer.file.lock_fd) == 0, "syncfs");
    }
    archive_file_done(&writer.file);
    for (size_t set = 0; set < ARRAY_SIZE(sets); set++)
        plan_free(plans[set]);
    return 0;
}
