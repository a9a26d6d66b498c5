#include "meter/sampling/drain.h"

#include <inttypes.h>
#include <sys/epoll.h>

#include "common/perf_data.h"

enum {
    EDGES_AT_ONCE = 64
};

static void empty_rings(const struct sampler *sampler, struct buffer *out) {
    struct epoll_event edges[EDGES_AT_ONCE];
    while (epoll_wait(sampler->epoll_fd, edges, EDGES_AT_ONCE, 0) == EDGES_AT_ONCE)
        continue;
    for (size_t i = 0; i < sampler->n_rings; i++)
        sample_ring_drain(&sampler->rings[i], out);
}

static int check_records(struct sampler *sampler, const struct buffer *records, struct error *error) {
    struct sample_record record;
    for (size_t at = 0; at < records->length; at += record.size) {
        if (sample_record_parse(records->data + at, records->length - at, &sampler->format, &record) < 0)
            return error_set(error, -EBADMSG, "the kernel wrote a record that perfcountd does not understand");
        if (record.kind != RECORD_OTHER && record.kind != RECORD_LOST)
            task_guard_note(&sampler->guard, &record);
    }
    return task_guard_check(&sampler->guard, sampler->kernel->now(sampler->kernel), error);
}

/* Counts what is not to be passed on. */
static bool passes(struct sampler *sampler, const struct sample_record *record, bool fits) {
    switch (record->kind) {
    case RECORD_SAMPLE:
        if (!task_guard_passes(&sampler->guard, record->origin.tid)) {
            sampler->n_withheld++;
            return false;
        }
        sampler->n_lost += !fits;
        return fits;
    case RECORD_DETAIL:
        return task_guard_passes(&sampler->guard, record->origin.tid);
    case RECORD_FORK:
    case RECORD_EXIT:
        return true;
    default:
        sampler->n_not_user_mode += record->kind == RECORD_NOT_USER_MODE;
        sampler->n_throttles += record->kind == RECORD_THROTTLE;
        sampler->n_lost += record->n_lost;
        sampler->n_overruns_seen += record->n_lost;
        return false;
    }
}

/* Returns how many are left. */
static uint64_t filter_records(struct sampler *sampler, size_t room, struct buffer *records) {
    struct sample_record record;
    size_t length = 0;
    uint64_t count = 0;
    for (size_t at = 0; at < records->length &&
                        sample_record_parse(records->data + at, records->length - at, &sampler->format, &record) == 0;
         at += record.size) {
        record.origin.id = sampler_public_id(sampler, record.origin.id);
        if (record.origin.id == 0)
            continue;
        if (record.origin.time >= sampler->latest.time)
            sampler->latest = record.origin;
        if (passes(sampler, &record, length + record.size <= room)) {
            length += sample_record_move(&record, records->data + at, records->data + length, record.origin.id);
            count++;
        }
    }
    records->length = length;
    return count;
}

int sampler_drain(struct sampler *sampler, size_t room, struct buffer *out, struct drained *ret, struct error *error) {
    *ret = (struct drained){0};
    empty_rings(sampler, out);
    const int r = check_records(sampler, out, error);
    if (r < 0) {
        out->length = 0;
        return r;
    }
    ret->n_records = filter_records(sampler, room, out);
    task_guard_end_round(&sampler->guard);

    /* A ring tells of its losses only with the next record that fits, so never of its last ones. */
    sampler->n_lost += minus(sampler->n_overruns, sampler->n_overruns_seen);
    ret->n_lost = sampler->n_lost - sampler->n_lost_told;
    sampler->n_lost_told = sampler->n_lost;
    if (ret->n_lost > 0)
        sample_records_add_lost(out, PERF_RECORD_LOST, ret->n_lost, &sampler->latest);
    if (out->length > 0)
        sample_records_add_mark(out, PERF_DATA_RECORD_FINISHED_ROUND);
    return 0;
}

void sampler_discard(struct sampler *sampler, const struct drained *drained) {
    sampler->n_lost += drained->n_records;
    sampler->n_lost_told -= drained->n_lost;
}

void sampler_add_attrs(const struct sampler *sampler, struct buffer *out) {
    for (size_t i = 0; i < sampler->n_events; i++) {
        const struct sampling sampling = sampler_sampling_of(sampler, &sampler->events[i]);
        sample_records_add_attr(out, &sampling, i + 1);
    }
}

void sampler_add_end(const struct sampler *sampler, struct buffer *out) {
    if (sampler->n_lost > sampler->n_lost_told)
        sample_records_add_lost(out, PERF_RECORD_LOST, sampler->n_lost - sampler->n_lost_told, &sampler->latest);
    /* As in perf's own files, whose report takes its total from this one. */
    if (sampler->n_lost > 0)
        sample_records_add_lost(out, PERF_RECORD_LOST_SAMPLES, sampler->n_lost, &sampler->latest);
    sample_records_add_mark(out, PERF_DATA_RECORD_END);
}

void sampler_sum_up(struct sampler *sampler) {
    if (sampler->guard.left_by_exec)
        strings_addf(
            &sampler->notes,
            "process %d executed a setuid, privileged or unreadable program, and was not sampled from there on",
            sampler->guard.left_by_exec);
    if (sampler->n_withheld > 0)
        strings_addf(&sampler->notes,
                     "%" PRIu64 " samples were withheld, as a task was not yours or not dumpable at the time",
                     sampler->n_withheld);
    if (sampler->n_throttles > 0)
        strings_addf(&sampler->notes, "the kernel held back sampling %" PRIu64 " times; ask for a lower frequency",
                     sampler->n_throttles);
}
