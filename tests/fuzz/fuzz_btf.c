/* Any bytes as a BTF object give names that lie wholly inside them, or none. */
#include <assert.h>
#include <string.h>

#include "common/memory.h"
#include "host/bpf/btf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *start = (const char *)data;
    AUTO(btf_functions_done) struct btf_functions functions;
    btf_functions_init(&functions, start, size);
    for (uint32_t id = 0; id <= functions.n_types + 1; id++) {
        const char *name = btf_functions_name(&functions, id);
        assert(!name || (name >= start && name + strlen(name) < start + size));
    }
    return 0;
}
