/* Each reading has a connection of its own, so there is no state for a thread, a fork or a restart to spoil. */
#include "client/lib/api/entry.h"
#include "client/lib/api/reading.h"
#include "client/lib/connection.h"
#include "client/lib/json_scan.h"
#include "common/json_writer.h"

static int read_set(const char *socket_path, const char *set, struct perfcount_reading **ret, struct error *error) {
    AUTO(buffer_done) struct buffer parameters = {0};
    json_open_array(&parameters, "sets");
    json_put_string(&parameters, NULL, set);
    json_close_array(&parameters);

    AUTO(connection_done) struct connection connection = {0};
    const char *reply = NULL;
    int r = connection_open(&connection, socket_path, error);
    if (r == 0)
        r = connection_call_text(&connection, "Read", &parameters, &reply, error);
    return r < 0 ? r : reading_from_reply(json_scan_first(json_scan_find(reply, "sets")).value, ret, error);
}

int perfcount_set_read(const char *socket_path, const char *set, struct perfcount_reading **ret) {
    if (!set || !ret)
        return entry_fail_null("the set or the result");
    HOLD_CANCELLATION;
    struct error error = {0};
    return entry_finish(read_set(socket_path, set, ret, &error), &error);
}
