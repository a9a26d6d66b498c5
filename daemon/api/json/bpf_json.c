#include "api/json/bpf_json.h"

#include "common/json_writer.h"
#include "common/memory.h"
#include "common/number.h"

/* By enum bpf_prog_type, in bpftool's spelling. The newest are missing from older headers. */
static const char *const types[] = {
    "unspec",
    "socket_filter",
    "kprobe",
    "sched_cls",
    "sched_act",
    "tracepoint",
    "xdp",
    "perf_event",
    "cgroup_skb",
    "cgroup_sock",
    "lwt_in",
    "lwt_out",
    "lwt_xmit",
    "sock_ops",
    "sk_skb",
    "cgroup_device",
    "sk_msg",
    "raw_tracepoint",
    "cgroup_sock_addr",
    "lwt_seg6local",
    "lirc_mode2",
    "sk_reuseport",
    "flow_dissector",
    "cgroup_sysctl",
    "raw_tracepoint_writable",
    "cgroup_sockopt",
    "tracing",
    "struct_ops",
    "ext",
    "lsm",
    "sk_lookup",
    "syscall",
    "netfilter",
};

static void put_type(struct buffer *out, uint32_t type) {
    AUTO_FREE char *number = type < ARRAY_SIZE(types) ? NULL : xasprintf("%u", type);
    json_put_string(out, "type", number ?: types[type]);
}

static void put_tag(struct buffer *out, const struct program_record *record) {
    static const char digits[] = "0123456789abcdef";
    char text[2 * sizeof(record->tag) + 1] = {0};
    for (size_t i = 0; i < sizeof(record->tag); i++) {
        text[2 * i] = digits[record->tag[i] >> 4];
        text[2 * i + 1] = digits[record->tag[i] & 15];
    }
    json_put_string(out, "tag", text);
}

static void put_if_known(struct buffer *out, const char *key, uint64_t value, bool known) {
    if (known)
        json_put_uint(out, key, value);
    else
        json_put_null(out, key);
}

static void write_program(struct buffer *out, const struct loaded_program *program, uint64_t boot_ns, bool measured) {
    const struct program_record *record = &program->record;
    json_open_object(out, NULL);
    json_put_uint(out, "id", record->id);
    json_put_string(out, "name", loaded_program_name(program));
    put_type(out, record->type);
    put_tag(out, record);
    json_put_uint(out, "uid", record->uid);
    json_put_uint(out, "loaded_ms", (boot_ns + record->loaded_ns) / NS_PER_MS);
    json_put_uint(out, "size_bytes", record->size_bytes);
    put_if_known(out, "jited_bytes", record->jited_bytes, record->jited_bytes > 0);
    put_if_known(out, "btf_id", record->btf_id, record->btf_id > 0);
    json_put_strings(out, "functions", program->functions.items, program->functions.count);
    put_if_known(out, "run_count", record->run_count, measured);
    put_if_known(out, "run_time_ns", record->run_time_ns, measured);
    json_close_object(out);
}

void bpf_json_write(struct buffer *out, const struct loaded_bpf *loaded, struct kernel *kernel, uint64_t window_ns) {
    const uint64_t boot_ns = kernel_wall_ns(kernel, 0);
    json_open_array(out, "programs");
    for (size_t i = 0; i < loaded->n_programs; i++)
        write_program(out, &loaded->programs[i], boot_ns, window_ns > 0);
    json_close_array(out);

    json_open_array(out, "btf");
    for (size_t i = 0; i < loaded->n_btf; i++) {
        json_open_object(out, NULL);
        json_put_uint(out, "id", loaded->btf[i].id);
        json_put_string(out, "name", loaded->btf[i].name);
        json_put_uint(out, "size_bytes", loaded->btf[i].size_bytes);
        json_close_object(out);
    }
    json_close_array(out);
    put_if_known(out, "window_ns", window_ns, window_ns > 0);
}
