#include "api/json/usage_json.h"

#include "common/json_writer.h"
#include "common/memory.h"
#include "common/number.h"

static void write_account(struct buffer *out, const struct account_usage *account) {
    json_open_object(out, NULL);
    json_put_uint(out, "uid", account->uid);
    json_put_uint(out, "connections", account->held[RESOURCE_CONNECTIONS]);
    json_put_uint(out, "measurements", account->held[RESOURCE_MEASUREMENTS]);
    json_put_uint(out, "probes", account->held[RESOURCE_PROBES]);
    json_put_uint(out, "descriptors", account->held[RESOURCE_DESCRIPTORS]);
    json_put_uint(out, "queued_bytes", account->held[RESOURCE_QUEUED_BYTES]);
    json_put_uint(out, "held_bytes", account->held[RESOURCE_HELD_BYTES]);
    json_put_uint(out, "sample_rate", account->held[RESOURCE_SAMPLE_RATE]);
    json_put_uint(out, "ring_bytes", account->held[RESOURCE_RING_BYTES]);
    json_close_object(out);
}

void usage_json_write(struct buffer *out, struct quota *quota, const struct account *only, uint64_t more_fds) {
    AUTO(quota_usage_done) struct quota_usage usage;
    quota_usage_init(&usage, quota, only);

    json_open_object(out, "descriptors");
    json_put_uint(out, "used", usage.held[RESOURCE_DESCRIPTORS] + more_fds);
    json_put_uint(out, "limit", usage.descriptor_limit);
    json_put_uint(out, "reserve", usage.descriptor_reserve);
    json_close_object(out);
    json_put_uint(out, "clients", usage.held[RESOURCE_CONNECTIONS]);
    json_put_uint(out, "measurements", usage.held[RESOURCE_MEASUREMENTS]);

    json_open_array(out, "usage");
    for (size_t i = 0; i < usage.n_accounts; i++)
        write_account(out, &usage.accounts[i]);
    json_close_array(out);
}
