#include "client/report/views/listing.h"

#include <inttypes.h>

#include "client/ui/format.h"
#include "client/ui/output.h"
#include "client/ui/table.h"
#include "common/json_writer.h"

enum {
    /* A longer name, as C++ has many, pushes only its own row's file to the right. */
    WIDEST_COLUMN = 60
};

void listing_done(struct listing *listing) {
    free(TAKE(listing->events));
}

static int compare_amounts(struct amount a, struct amount b) {
    return (a.period < b.period) - (a.period > b.period) ?: (a.samples < b.samples) - (a.samples > b.samples);
}

static int compare_functions(const struct function *a, const struct function *b, unsigned by) {
    return !a ? 0 : (by & BY_FUNCTION ? strcmp(a->label, b->label) : 0) ?: strcmp(a->path, b->path);
}

static int compare_tasks(const struct task *a, const struct task *b) {
    return !a ? 0 : (a->tid > b->tid) - (a->tid < b->tid) ?: strcmp(a->name, b->name);
}

static int compare_rows(const void *a, const void *b, void *context) {
    const struct row *first = *(const struct row *const *)a, *second = *(const struct row *const *)b;
    const struct listing *listing = context;
    const int own = compare_amounts(first->own, second->own), total = compare_amounts(first->total, second->total);
    if (own != 0 || total != 0)
        return listing->by_total ? total ?: own : own ?: total;
    return compare_tasks(first->task, second->task)
               ?: compare_functions(first->function, second->function, listing->profile->settings.by);
}

static void **sorted_rows(const struct listing *listing, const struct event_profile *event, size_t *ret_count) {
    void **rows = index_values(&event->rows);
    qsort_r(rows, event->rows.count, sizeof(*rows), compare_rows, (void *)listing);
    *ret_count = (size_t)MIN(event->rows.count, listing->limit);
    return rows;
}

char *listing_title(const struct profile *profile, const struct event_profile *event) {
    struct buffer title = {0};
    buffer_printf(&title, "%s: %s sample%s", event->event->name, format_count((int64_t)event->whole.samples).text,
                  event->whole.samples == 1 ? "" : "s");
    if (profile_lost(profile) > 0)
        buffer_printf(&title, ", %s lost%s", format_count((int64_t)profile_lost(profile)).text,
                      event->whole.samples < profile->n_samples ? " of all events" : "");
    return buffer_take(&title);
}

static void add_columns(const struct listing *listing, struct table *table) {
    const unsigned by = listing->profile->settings.by;
    if (listing->by_total)
        table_add_column(table, "TOTAL", ALIGN_RIGHT);
    table_add_column(table, "SELF", ALIGN_RIGHT);
    table_add_column(table, "SAMPLES", ALIGN_RIGHT);
    if (by & (BY_THREAD | BY_PROCESS)) {
        table_add_column(table, by & BY_THREAD ? "TID" : "PID", ALIGN_RIGHT);
        table_add_column(table, by & BY_THREAD ? "THREAD" : "PROCESS", ALIGN_LEFT);
    }
    if (by & BY_FUNCTION)
        table_add_column(table, "FUNCTION", ALIGN_LEFT);
    if (by & (BY_FUNCTION | BY_FILE))
        table_add_column(table, "FILE", ALIGN_LEFT);
}

static void add_row(const struct listing *listing, const struct row *row, struct amount whole, struct table *table) {
    table_add_row(table);
    if (listing->by_total)
        table_printf(table, "%s%%", format_fixed(amount_share(row->total, whole), 2).text);
    table_printf(table, "%s%%", format_fixed(amount_share(row->own, whole), 2).text);
    table_printf(table, "%" PRIu64, row->own.samples);
    if (row->task) {
        table_printf(table, "%" PRId32, (int32_t)row->task->tid);
        table_add(table, row->task->name);
    }
    if (listing->profile->settings.by & BY_FUNCTION) {
        table_add(table, row->function->name ?: "[unknown]");
        table_add(table, basename(row->function->path));
    } else if (row->function) {
        table_add(table, row->function->path);
    }
}

void listing_add_tables(const struct listing *listing, struct buffer *out) {
    for (size_t i = 0; i < listing->n_events; i++) {
        const struct event_profile *event = listing->events[i];
        AUTO_FREE char *title = listing_title(listing->profile, event);
        if (i > 0)
            buffer_add_char(out, '\n');
        output_add_line(out, "%s", title);

        AUTO(table_done) struct table table = {.max_width = WIDEST_COLUMN};
        add_columns(listing, &table);
        size_t count;
        AUTO_FREE void **rows = sorted_rows(listing, event, &count);
        for (size_t j = 0; j < count; j++)
            add_row(listing, rows[j], event->whole, &table);
        table_render(&table, out);
    }
}

static void put_row(struct buffer *out, unsigned by, const struct row *row, struct amount whole) {
    json_open_object(out, NULL);
    if (row->task) {
        json_put_int(out, "pid", (int32_t)row->task->pid);
        if (by & BY_THREAD)
            json_put_int(out, "tid", (int32_t)row->task->tid);
        json_put_string(out, by & BY_THREAD ? "thread" : "process", row->task->name);
    }
    if (by & BY_FUNCTION)
        json_put_string(out, "function", row->function->name);
    if (row->function)
        json_put_string(out, "file", row->function->path);
    json_put_double(out, "self_percent", amount_share(row->own, whole));
    json_put_uint(out, "self_samples", row->own.samples);
    json_put_double(out, "total_percent", amount_share(row->total, whole));
    json_put_uint(out, "total_samples", row->total.samples);
    json_close_object(out);
}

static void put_event(struct buffer *out, const struct listing *listing, const struct event_profile *event) {
    json_open_object(out, NULL);
    json_put_string(out, "name", event->event->name);
    json_put_uint(out, "samples", event->whole.samples);
    json_put_double(out, "period", event->whole.period);
    json_open_array(out, "rows");
    size_t count;
    AUTO_FREE void **rows = sorted_rows(listing, event, &count);
    for (size_t i = 0; i < count; i++)
        put_row(out, listing->profile->settings.by, rows[i], event->whole);
    json_close_array(out);
    json_close_object(out);
}

void listing_add_json(const struct listing *listing, struct buffer *out) {
    const struct session *session = listing->profile->session;
    json_open_object(out, NULL);
    json_put_string(out, "hostname", session->hostname);
    json_put_string(out, "kernel", session->kernel_release);
    json_put_string(out, "architecture", session->architecture);
    json_put_string(out, "command", session->command);
    json_put_bool(out, "complete", !session->is_damaged);
    json_put_uint(out, "lost", profile_lost(listing->profile));
    json_put_strings(out, "warnings", session->warnings.items, session->warnings.count);
    json_open_array(out, "events");
    for (size_t i = 0; i < listing->n_events; i++)
        put_event(out, listing, listing->events[i]);
    json_close_array(out);
    json_close_object(out);
    buffer_add_char(out, '\n');
}
