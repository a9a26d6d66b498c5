#include "client/report/session.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "common/memory.h"
#include "common/perf_data.h"

enum {
    MOST_WARNINGS = 50,
    /* The kind of an update that names an event. */
    UPDATE_NAME = 2,
};

void session_done(struct session *session) {
    while (session->n_events > 0)
        free(session->events[--session->n_events]);
    free(TAKE(session->events));
    index_done(&session->events_by_id, NULL);
    index_done(&session->build_ids_by_path, free);
    names_done(&session->names);
    strings_done(&session->warnings);
}

/* For a file that does not name its events, such as one whose recorder was killed. */
static char *name_by_attr(const struct perf_event_attr *attr) {
    static const char *const names[][10] = {
        [PERF_TYPE_HARDWARE] = {"cycles", "instructions", "cache-references", "cache-misses", "branches",
                                "branch-misses", "bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend",
                                "ref-cycles"},
        [PERF_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
                                "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"},
    };
    const char *mode = attr->exclude_kernel == attr->exclude_user ? "" : attr->exclude_kernel ? ":u" : ":k";
    if (attr->type < ARRAY_SIZE(names) && attr->config < ARRAY_SIZE(names[0]))
        return xasprintf("%s%s", names[attr->type][attr->config], mode);
    return xasprintf("type=%" PRIu32 ",config=0x%" PRIx64 "%s", attr->type, (uint64_t)attr->config, mode);
}

bool session_add_event(struct session *session, struct cursor attr, struct cursor ids) {
    if (session->n_events == MOST_EVENTS)
        return false;
    struct recorded_event *event = xcalloc(1, sizeof(*event));
    cursor_copy(&attr, &event->attr, MIN(attr.length, sizeof(event->attr)));
    AUTO_FREE char *name = name_by_attr(&event->attr);
    event->name = names_intern(&session->names, name);

    *APPEND(session->events, session->n_events) = event;
    while (ids.length >= sizeof(uint64_t))
        index_put(&session->events_by_id, cursor_u64(&ids), 0, event);
    return true;
}

static const char *take_string(struct cursor *section) {
    struct cursor field = cursor_take(section, cursor_u32(section), 1);
    const char *text = cursor_text(&field);
    section->overrun |= field.overrun;
    return text;
}

static void take_name(struct session *session, struct cursor *section, const char **ret) {
    const char *text = take_string(section);
    if (*text)
        *ret = names_intern(&session->names, text);
}

static void take_command(struct session *session, struct cursor *section) {
    AUTO(buffer_done) struct buffer command = {0};
    for (uint32_t n_words = cursor_u32(section); n_words > 0 && !section->overrun; n_words--)
        buffer_printf(&command, "%s%s", command.length > 0 ? " " : "", take_string(section));
    if (!section->overrun)
        session->command = names_intern(&session->names, buffer_text(&command));
}

static void take_event_names(struct session *session, struct cursor *section) {
    const uint32_t n_events = cursor_u32(section), attr_size = cursor_u32(section);
    for (size_t i = 0; i < MIN(n_events, session->n_events) && !section->overrun; i++) {
        cursor_take(section, attr_size, 1);
        const uint32_t n_ids = cursor_u32(section);
        take_name(session, section, &session->events[i]->name);
        cursor_take(section, n_ids, sizeof(uint64_t));
    }
}

bool session_add_build_id(struct session *session, struct cursor bytes) {
    struct perf_data_build_id entry;
    cursor_copy(&bytes, &entry, sizeof(entry));
    const char *path = cursor_text(&bytes);
    const size_t size = entry.header.misc & PERF_DATA_MISC_ID_SIZE ? entry.id_size : sizeof(entry.id);
    const struct build_id id = build_id_from(entry.id, size);
    const unsigned mode = entry.header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    const bool is_of_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;

    if (!bytes.overrun && !is_of_guest && build_id_present(&id))
        free(index_put(&session->build_ids_by_path, (uintptr_t)names_intern(&session->names, path), 0,
                       xmemdup(&id, sizeof(id))));
    return !bytes.overrun;
}

static void take_build_ids(struct session *session, struct cursor *section) {
    while (section->length > 0 && !section->overrun) {
        struct perf_event_header header;
        cursor_copy(&(struct cursor){section->data, section->length}, &header, sizeof(header));
        if (!session_add_build_id(session, cursor_take(section, header.size, 1)))
            section->overrun = true;
    }
}

bool session_wants_feature(uint64_t feature) {
    return feature >= PERF_DATA_BUILD_ID && feature <= PERF_DATA_EVENT_DESC;
}

bool session_add_feature(struct session *session, uint64_t feature, struct cursor section) {
    switch (feature) {
    case PERF_DATA_BUILD_ID:
        take_build_ids(session, &section);
        break;
    case PERF_DATA_HOSTNAME:
        take_name(session, &section, &session->hostname);
        break;
    case PERF_DATA_OSRELEASE:
        take_name(session, &section, &session->kernel_release);
        break;
    case PERF_DATA_ARCH:
        take_name(session, &section, &session->architecture);
        break;
    case PERF_DATA_CMDLINE:
        take_command(session, &section);
        break;
    case PERF_DATA_EVENT_DESC:
        take_event_names(session, &section);
        break;
    default:
        break;
    }
    return !section.overrun;
}

bool session_update_event(struct session *session, struct cursor body) {
    const uint64_t kind = cursor_u64(&body);
    struct recorded_event *event = index_get(&session->events_by_id, cursor_u64(&body), 0);
    const char *name = kind == UPDATE_NAME ? cursor_text(&body) : "";
    if (event && *name)
        event->name = names_intern(&session->names, name);
    return !body.overrun;
}

const struct recorded_event *session_event(const struct session *session, uint64_t id) {
    return index_get(&session->events_by_id, id, 0);
}

const struct build_id *session_build_id(const struct session *session, const char *path) {
    return index_get(&session->build_ids_by_path, (uintptr_t)path, 0);
}

bool session_is_of_this_kernel(const struct session *session) {
    struct utsname host;
    return session->kernel_release && session->architecture && uname(&host) == 0 &&
           streq(session->kernel_release, host.release) && streq(session->architecture, host.machine);
}

void session_warn(struct session *session, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);

    if (strings_contain(&session->warnings, text))
        return;
    if (session->warnings.count < MOST_WARNINGS)
        strings_add(&session->warnings, text);
    else
        session->n_warnings_left_out++;
}

void session_note_damage(struct session *session, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    *APPEND(session->warnings.items, session->warnings.count) = xvasprintf(format, arguments);
    va_end(arguments);
    session->is_damaged = true;
}
