/* From a sampler's rings to the records that its client may have. */
#pragma once

#include "meter/sampling/sampler.h"

/* What a drain left in its buffer. */
struct drained {
    uint64_t n_records; /* of the kernel's */
    uint64_t n_lost;    /* the losses that it tells of */
};

/*
 * Fills OUT, which must be empty. Samples past ROOM bytes count as lost, but what explains later ones is kept.
 * -EACCES or -EBADMSG if the recording must end, and then OUT stays empty. It blocks.
 */
int sampler_drain(struct sampler *sampler, size_t room, struct buffer *out, struct drained *ret, struct error *error);
/* For a drain that could not be sent: the next one tells of its loss. */
void sampler_discard(struct sampler *sampler, const struct drained *drained);

/* The records that come before all others, and after. */
void sampler_add_attrs(const struct sampler *sampler, struct buffer *out);
void sampler_add_end(const struct sampler *sampler, struct buffer *out);
/* Adds to the notes what was left out. */
void sampler_sum_up(struct sampler *sampler);
