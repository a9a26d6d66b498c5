/* The names of the functions in a BTF object. Whoever loaded it chose its bytes, so none is taken on trust. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct btf_functions {
    const char **names; /* for each type, by its id less one; NULL unless it is a function */
    size_t n_types;
};

/* Borrows DATA, which may have any alignment. It reads as far as the first type that is damaged or of a kind that is
 * newer than this code: the size of such a one is unknown. */
void btf_functions_init(struct btf_functions *ret, const char *data, size_t size);
void btf_functions_done(struct btf_functions *functions);

/* NULL unless TYPE_ID is that of a function that was read. */
const char *btf_functions_name(const struct btf_functions *functions, uint32_t type_id);
