#include "host/bpf/loaded.h"

#include "common/memory.h"
#include "common/number.h"
#include "host/bpf/btf.h"

/* What malloc() and a list of strings add to each. */
enum {
    STRING_OVERHEAD = 40
};

/* Both kinds of record begin so. */
struct record_head {
    uint32_t id, extra_bytes;
};

/* RECORD has any alignment. */
typedef void record_taker(void *userdata, const char *record, const char *extra, size_t extra_bytes);

struct naming {
    struct loaded_bpf *loaded;
    struct loaded_program **by_btf; /* the programs, in the order of their BTF objects */
    size_t next;                    /* the first of those whose object has not been passed */
};

void loaded_bpf_done(struct loaded_bpf *loaded) {
    for (size_t i = 0; i < loaded->n_programs; i++) {
        free(loaded->programs[i].function_types);
        strings_done(&loaded->programs[i].functions);
    }
    free(loaded->programs);
    free(loaded->btf);
    *loaded = (struct loaded_bpf){0};
}

static int list(const struct loaded_bpf *loaded, struct kernel *kernel, enum bpf_question question, record_taker *take,
                void *userdata) {
    const size_t size = question == BPF_ASK_PROGRAMS ? sizeof(struct program_record) : sizeof(struct btf_record);
    AUTO(buffer_done) struct buffer batch = {0};
    struct record_head head = {0};
    do {
        AUTO_CLOSE int fd = kernel->ask_bpf(kernel, question, head.id);
        batch.length = 0;
        const int r = fd < 0 ? fd : buffer_read_all(&batch, fd, LOADED_BPF_MOST_BYTES);
        if (r < 0)
            return r;

        for (size_t at = 0; at < batch.length; at += size + head.extra_bytes) {
            if (batch.length - at < size)
                return -EBADMSG;
            memcpy(&head, batch.data + at, sizeof(head));
            if (batch.length - at - size < head.extra_bytes)
                return -EBADMSG;
            take(userdata, batch.data + at, batch.data + at + size, head.extra_bytes);
            if (loaded->bytes > LOADED_BPF_MOST_BYTES)
                return -EFBIG;
        }
    } while (batch.length > 0);
    return 0;
}

static void take_program(void *userdata, const char *record, const char *extra, size_t extra_bytes) {
    struct loaded_bpf *loaded = userdata;
    struct loaded_program *program = APPEND(loaded->programs, loaded->n_programs);
    memcpy(&program->record, record, sizeof(program->record));
    program->record.name[sizeof(program->record.name) - 1] = '\0';
    program->function_types = extra_bytes > 0 ? xmemdup(extra, extra_bytes) : NULL;
    loaded->bytes += sizeof(*program) + extra_bytes;
}

int loaded_bpf_list_programs(struct loaded_bpf *loaded, struct kernel *kernel) {
    return list(loaded, kernel, BPF_ASK_PROGRAMS, take_program, loaded);
}

static void name_functions(struct loaded_bpf *loaded, struct loaded_program *program, const struct btf_functions *btf) {
    for (size_t i = 0; i < program->record.extra_bytes / sizeof(*program->function_types); i++) {
        const char *name = btf_functions_name(btf, program->function_types[i]);
        if (!name || loaded->bytes > LOADED_BPF_MOST_BYTES) {
            strings_done(&program->functions);
            return;
        }
        strings_add(&program->functions, name);
        loaded->bytes += strlen(name) + STRING_OVERHEAD;
    }
}

static void take_btf(void *userdata, const char *record, const char *extra, size_t extra_bytes) {
    struct naming *naming = userdata;
    struct loaded_bpf *loaded = naming->loaded;
    struct btf_record *btf = APPEND(loaded->btf, loaded->n_btf);
    memcpy(btf, record, sizeof(*btf));
    btf->name[sizeof(btf->name) - 1] = '\0';
    loaded->bytes += sizeof(*btf);

    AUTO(btf_functions_done) struct btf_functions functions;
    btf_functions_init(&functions, extra, extra_bytes);
    for (; naming->next < loaded->n_programs && naming->by_btf[naming->next]->record.btf_id <= btf->id; naming->next++)
        if (naming->by_btf[naming->next]->record.btf_id == btf->id)
            name_functions(loaded, naming->by_btf[naming->next], &functions);
}

static int compare(uint64_t a, uint64_t b) {
    return compare_uint64(&a, &b);
}

static int compare_btf_ids(const void *a, const void *b) {
    const struct loaded_program *const *first = a, *const *second = b;
    return compare((*first)->record.btf_id, (*second)->record.btf_id);
}

int loaded_bpf_list_btf(struct loaded_bpf *loaded, struct kernel *kernel) {
    AUTO_FREE struct loaded_program **by_btf = xcalloc(loaded->n_programs + 1, sizeof(*by_btf));
    for (size_t i = 0; i < loaded->n_programs; i++)
        by_btf[i] = &loaded->programs[i];
    qsort(by_btf, loaded->n_programs, sizeof(*by_btf), compare_btf_ids);
    return list(loaded, kernel, BPF_ASK_BTF, take_btf, &(struct naming){.loaded = loaded, .by_btf = by_btf});
}

static int compare_costs(const void *a, const void *b) {
    const struct program_record *first = &((const struct loaded_program *)a)->record;
    const struct program_record *second = &((const struct loaded_program *)b)->record;
    return compare(second->run_time_ns, first->run_time_ns) ?: compare(first->id, second->id);
}

/* A program that EARLIER lacks has been loaded since, so all its runs count. */
void loaded_bpf_subtract(struct loaded_bpf *loaded, const struct loaded_bpf *earlier) {
    for (size_t i = 0, k = 0; i < loaded->n_programs; i++) {
        struct program_record *now = &loaded->programs[i].record;
        while (k < earlier->n_programs && earlier->programs[k].record.id < now->id)
            k++;
        const struct program_record *then = k < earlier->n_programs ? &earlier->programs[k].record : NULL;
        if (then && then->id == now->id && then->loaded_ns == now->loaded_ns) {
            now->run_count = minus(now->run_count, then->run_count);
            now->run_time_ns = minus(now->run_time_ns, then->run_time_ns);
        }
    }
    if (loaded->n_programs > 0)
        qsort(loaded->programs, loaded->n_programs, sizeof(*loaded->programs), compare_costs);
}

const char *loaded_program_name(const struct loaded_program *program) {
    const bool may_be_cut = strlen(program->record.name) == sizeof(program->record.name) - 1;
    return may_be_cut && program->functions.count > 0 ? program->functions.items[0] : program->record.name;
}
