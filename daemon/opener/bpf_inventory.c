#include "opener/bpf_inventory.h"

#include <sys/mman.h>

#include "common/buffer.h"
#include "common/memory.h"
#include "host/bpf/records.h"
#include "opener/syscall.h"

/* Other requests wait while a batch is made, so it ends at either bound. It then takes a millisecond or so. */
enum {
    BATCH_RECORDS = 64,
    BATCH_BYTES = 256 << 10
};

struct object_kind {
    enum bpf_cmd next_id, open_by_id;
    int (*add_record)(int fd, struct buffer *batch);
};

static int get_info(int fd, void *info, uint32_t size) {
    union bpf_attr attr;
    bpf_attr_clear(&attr)->info.bpf_fd = (uint32_t)fd;
    attr.info.info = (uintptr_t)info;
    attr.info.info_len = size;
    return call_bpf(BPF_OBJ_GET_INFO_BY_FD, &attr);
}

static int add_program(int fd, struct buffer *batch) {
    struct bpf_func_info functions[BPF_MOST_FUNCTIONS] = {0};
    struct bpf_prog_info info;
    memset(&info, 0, sizeof(info));
    info.func_info = (uintptr_t)functions;
    info.func_info_rec_size = sizeof(*functions);
    info.nr_func_info = ARRAY_SIZE(functions);
    const int r = get_info(fd, &info, sizeof(info));
    if (r < 0)
        return r;

    /* The kernel withholds them, by clearing the pointer, from whoever may not see its addresses. */
    const uint32_t n_functions = info.func_info ? MIN(info.nr_func_info, BPF_MOST_FUNCTIONS) : 0;
    struct program_record record = {.id = info.id,
                                    .extra_bytes = n_functions * (uint32_t)sizeof(uint32_t),
                                    .type = info.type,
                                    .uid = info.created_by_uid,
                                    .btf_id = info.btf_id,
                                    .size_bytes = info.xlated_prog_len,
                                    .jited_bytes = info.jited_prog_len,
                                    .loaded_ns = info.load_time,
                                    .run_count = info.run_cnt,
                                    .run_time_ns = info.run_time_ns};
    memcpy(record.tag, info.tag, sizeof(record.tag));
    memcpy(record.name, info.name, sizeof(record.name));
    buffer_add(batch, &record, sizeof(record));
    for (uint32_t i = 0; i < n_functions; i++)
        buffer_add(batch, &functions[i].type_id, sizeof(uint32_t));
    return 0;
}

/* Linux 5.10 refuses to be asked for a name, and lists none of the objects that have one. */
static int add_btf(int fd, struct buffer *batch) {
    struct bpf_btf_info sizes = {0};
    int r = get_info(fd, &sizes, sizeof(sizes));
    if (r < 0)
        return r;

    struct btf_record record = {
        .id = sizes.id, .extra_bytes = sizes.kernel_btf ? 0 : sizes.btf_size, .size_bytes = sizes.btf_size};
    char *room = buffer_reserve(batch, sizeof(record) + record.extra_bytes);
    struct bpf_btf_info info = {.btf = (uintptr_t)(room + sizeof(record)), .btf_size = record.extra_bytes};
    if (sizes.kernel_btf) {
        info.name = (uintptr_t)record.name;
        info.name_len = sizeof(record.name);
    }
    r = get_info(fd, &info, sizeof(info));
    if (r < 0)
        return r;
    memcpy(room, &record, sizeof(record));
    batch->length += sizeof(record) + record.extra_bytes;
    return 0;
}

static int fill_batch(const struct object_kind *kind, uint32_t id, struct buffer *batch) {
    for (size_t count = 0; count < BATCH_RECORDS && batch->length < BATCH_BYTES;) {
        union bpf_attr attr;
        bpf_attr_clear(&attr)->start_id = id;
        int r = call_bpf(kind->next_id, &attr);
        if (r < 0)
            return r == -ENOENT ? 0 : r;
        id = attr.next_id;

        /* prog_id and btf_id are one field. */
        bpf_attr_clear(&attr)->prog_id = id;
        AUTO_CLOSE int fd = call_bpf(kind->open_by_id, &attr);
        if (fd == -ENOENT) /* it was unloaded just now */
            continue;
        r = fd < 0 ? fd : kind->add_record(fd, batch);
        if (r < 0)
            return r;
        count++;
    }
    return 0;
}

static int write_batch(const struct object_kind *kind, uint32_t after_id) {
    AUTO(buffer_done) struct buffer batch = {0};
    const int r = fill_batch(kind, after_id, &batch);
    if (r < 0)
        return r;

    AUTO_CLOSE int fd = memfd_create("bpf", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    return pwrite(fd, buffer_text(&batch), batch.length, 0) == (ssize_t)batch.length ? take_fd(&fd) : -ENOSPC;
}

int bpf_inventory_answer(uint32_t question, uint32_t after_id) {
    static const struct object_kind programs = {BPF_PROG_GET_NEXT_ID, BPF_PROG_GET_FD_BY_ID, add_program};
    static const struct object_kind btf = {BPF_BTF_GET_NEXT_ID, BPF_BTF_GET_FD_BY_ID, add_btf};
    union bpf_attr attr;

    switch (question) {
    case BPF_ASK_PROGRAMS:
        return write_batch(&programs, after_id);
    case BPF_ASK_BTF:
        return write_batch(&btf, after_id);
    case BPF_ASK_STATISTICS:
        bpf_attr_clear(&attr)->enable_stats.type = BPF_STATS_RUN_TIME;
        return call_bpf(BPF_ENABLE_STATS, &attr);
    default:
        return -EBADMSG;
    }
}
