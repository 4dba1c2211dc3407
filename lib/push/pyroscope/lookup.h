/* Asks Pyroscope which of a window's parts it has already stored. */
#pragma once

#include "lib/base/clock.h"
#include "lib/push/client.h"
#include "lib/push/parts.h"

/*
 * The v2 storage flushes every half second. Until then no query shows a part, and the server may
 * keep both copies of one that comes twice.
 */
#define LOOKUP_FLUSH_DELAY SECOND

/* As an exporter's find_stored. */
struct push_answer lookup_find_stored(struct push_client *client, const struct push_parts *parts,
                                      const bool *is_in_doubt, bool *is_shown,
                                      const atomic_ullong *deadline);
