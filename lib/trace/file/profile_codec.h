/*
 * Encodes and decodes a chunk's profile in a trace file. The totals keep their indices, because
 * events refer to them.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/profile/profile.h"

void trace_profile_encode(const struct profile *profile, struct buffer *output);

/*
 * Returns a sealed profile, or NULL if an index or a size is wrong. Incidents that only a later
 * release knows are added to `*unknown_incidents`.
 */
struct profile *trace_profile_decode(struct cursor *input, uint64_t *unknown_incidents);
