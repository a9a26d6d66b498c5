#include "client/report/names.h"

#include "common/digest.h"
#include "common/memory.h"
#include "common/text.h"

void names_done(struct names *names) {
    index_done(&names->by_digest, free);
}

const char *names_intern(struct names *names, const char *text) {
    const uint64_t sum = digest(EMPTY_DIGEST ^ (uintptr_t)names, text, strlen(text));
    for (uint64_t collisions = 0;; collisions++) {
        char *name = index_get(&names->by_digest, sum, collisions);
        if (!name) {
            name = xstrdup(text);
            index_put(&names->by_digest, sum, collisions, name);
        }
        if (streq(name, text))
            return name;
    }
}
