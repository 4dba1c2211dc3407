/*
 * Stops one tenant from filling the space that everyone's history needs. Once half of the space is
 * in use, each new file has a size allowance. If a file exceeds it, a tenant that floods the file
 * loses detail (lib/profile/shares/flood.h).
 */
#pragma once

#include "lib/history/state.h"

#define ALLOWANCE_RESOURCE "history"

/* Encodes a window or rollup. Returns the smaller profile that it encoded instead, or NULL. */
struct profile *allowance_encode(struct history *history, uint64_t span,
                                 const struct profile *profile, struct buffer *bytes);

/* Keeps the profile's overruns of ALLOWANCE_RESOURCE for history_take_overruns. */
void allowance_report(struct history *history, const struct profile *profile);
