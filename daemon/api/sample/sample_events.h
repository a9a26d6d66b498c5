/* From the events that a caller names to those that this machine can sample. */
#pragma once

#include "meter/sampling/sampler.h"
#include "policy/setup.h"

/*
 * Gives the sampler, which has found its threads, its events. They are cycles if TEXTS is empty. cpu-clock stands in
 * for cycles that do not open, and precise_ip is lowered until they do, each with a note. It blocks, and fails as
 * catalog_resolve() does, or with -EACCES.
 */
int sample_events_choose(struct sampler *sampler, const struct strings *texts, const struct setup *setup,
                         enum standing standing, struct error *error);
