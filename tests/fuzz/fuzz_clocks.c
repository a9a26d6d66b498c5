/* stat's own pass over event text: it only ever takes away, and takes nothing from text that has no clock. */
#include "client/cli/stat/options/clocks.h"
#include "common/memory.h"
#include "common/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO(written_events_done) struct written_events events = {0};
    AUTO_FREE char *rest = clocks_extract(&events, text);
    bool has_clock = false;
    for (size_t i = 0; i < events.count; i++)
        has_clock |= events.items[i].clock_name != NULL;
    if (has_clock ? strlen(rest) >= strlen(text) : !streq(rest, text))
        abort();
    return 0;
}
