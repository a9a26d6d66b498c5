/* Whatever a recording holds, it is read or refused, and every form of its report is written: the JSON as JSON. */
#include <assert.h>
#include <fcntl.h>
#include <json.h>
#include <sys/mman.h>

#include "client/report/recording/reader.h"
#include "client/report/views/flame_graph.h"
#include "client/report/views/listing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void take_record(void *profile, const struct record *record) {
    profile_add(profile, record);
}

static void write_rows(const struct listing *listing) {
    AUTO(buffer_done) struct buffer out = {0};
    listing_add_json(listing, &out);
    json_object *parsed = json_tokener_parse(buffer_text(&out));
    assert(parsed);
    json_object_put(parsed);

    out.length = 0;
    listing_add_tables(listing, &out);
    assert(!strpbrk(buffer_text(&out), "\033\r"));
}

static void write_tree(struct call_tree *tree) {
    AUTO_CLOSE int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    AUTO(buffer_done) struct buffer out = {0};
    call_tree_sort(tree);
    call_tree_write_folded(tree, sink, NULL);
    flame_graph_add(&out, tree, "title", NULL);
}

static void report(int fd, bool wants_tree) {
    /* Nothing is below this root, so the input can name no file of this machine. */
    static const struct search_paths paths = {.root = "/dev/null", .kallsyms = "/dev/null"};
    AUTO(session_done) struct session session = {0};
    AUTO(profile_freep)
    struct profile *profile =
        profile_new(&session, &paths, (struct profile_settings){BY_FUNCTION | BY_THREAD, true, wants_tree});
    lseek(fd, 0, SEEK_SET);
    if (reader_run(fd, "input", &session, &(struct reader_client){take_record, profile}, NULL) < 0)
        return;

    AUTO(listing_done) struct listing listing = {profile, .by_total = true, .limit = UINT64_MAX};
    uint64_t n_samples = 0;
    for (size_t i = 0; i < session.n_events; i++) {
        struct event_profile *event = profile_of_event(profile, session.events[i]);
        *APPEND(listing.events, listing.n_events) = event;
        n_samples += event->whole.samples;
        if (wants_tree)
            write_tree(&event->tree);
    }
    assert(n_samples == profile->n_samples);
    write_rows(&listing);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
    const ssize_t written = write(fd, data, size);
    assert(written == (ssize_t)size);
    report(fd, false);
    report(fd, true);
    return 0;
}
