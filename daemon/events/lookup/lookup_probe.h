/* uprobe:, usdt: and sdt_ events, from the options' list of probes. The attr has ATTR_PROBE, which no text can set, and
 * its config1 is the probe's index in that list. Its other fields are those of the first place. */
#pragma once

#include "events/lookup/lookup.h"

int lookup_probe(struct lookup *lookup);

#define PROBES_NEED_A_COMMAND "probes count only in a command that is launched, as by 'perfcount stat -- COMMAND'"
