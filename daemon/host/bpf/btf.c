#include "host/bpf/btf.h"

#include <linux/btf.h>
#include <stdbool.h>
#include <string.h>

#include "common/memory.h"

enum {
    /* The kernel's own limit, with the NUL. */
    LONGEST_NAME = 512
};

/* What follows a type's header: once, and for each of its members. */
static const struct {
    uint8_t fixed, each;
} trailers[] = {
    [BTF_KIND_INT] = {.fixed = sizeof(uint32_t)},
    [BTF_KIND_ARRAY] = {.fixed = sizeof(struct btf_array)},
    [BTF_KIND_STRUCT] = {.each = sizeof(struct btf_member)},
    [BTF_KIND_UNION] = {.each = sizeof(struct btf_member)},
    [BTF_KIND_ENUM] = {.each = sizeof(struct btf_enum)},
    [BTF_KIND_FUNC_PROTO] = {.each = sizeof(struct btf_param)},
    [BTF_KIND_VAR] = {.fixed = sizeof(struct btf_var)},
    [BTF_KIND_DATASEC] = {.each = sizeof(struct btf_var_secinfo)},
    [BTF_KIND_DECL_TAG] = {.fixed = sizeof(struct btf_decl_tag)},
    [BTF_KIND_ENUM64] = {.each = sizeof(struct btf_enum64)},
};

static bool read_header(const char *data, size_t size, struct btf_header *ret) {
    if (size < sizeof(*ret))
        return false;
    memcpy(ret, data, sizeof(*ret));
    return ret->magic == BTF_MAGIC && ret->version == BTF_VERSION &&
           (uint64_t)ret->hdr_len + ret->type_off + ret->type_len <= size &&
           (uint64_t)ret->hdr_len + ret->str_off + ret->str_len <= size;
}

static const char *string_at(const char *strings, uint32_t size, uint32_t offset) {
    return offset < size && memchr(strings + offset, '\0', MIN(size - offset, LONGEST_NAME)) ? strings + offset : NULL;
}

void btf_functions_init(struct btf_functions *ret, const char *data, size_t size) {
    *ret = (struct btf_functions){0};
    struct btf_header header;
    if (!read_header(data, size, &header))
        return;

    const char *types = data + header.hdr_len + header.type_off, *strings = data + header.hdr_len + header.str_off;
    struct btf_type type;
    for (uint64_t at = 0; at + sizeof(type) <= header.type_len;) {
        memcpy(&type, types + at, sizeof(type));
        const uint32_t kind = BTF_INFO_KIND(type.info);
        if (kind == BTF_KIND_UNKN || kind >= ARRAY_SIZE(trailers))
            return;
        *APPEND(ret->names, ret->n_types) =
            kind == BTF_KIND_FUNC ? string_at(strings, header.str_len, type.name_off) : NULL;
        at += sizeof(type) + trailers[kind].fixed + (uint64_t)trailers[kind].each * BTF_INFO_VLEN(type.info);
    }
}

void btf_functions_done(struct btf_functions *functions) {
    free(TAKE(functions->names));
    functions->n_types = 0;
}

const char *btf_functions_name(const struct btf_functions *functions, uint32_t type_id) {
    return type_id >= 1 && type_id <= functions->n_types ? functions->names[type_id - 1] : NULL;
}
