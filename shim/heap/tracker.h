/*
 * Records the sampled allocations and their release. The hooks call these functions from any
 * thread, at any time. None of them changes errno.
 */
#pragma once

#include "shim/heap/countdown.h"
#include "shim/heap/tables/ranges.h"

/* For a block that countdown_passes has not passed. It may be NULL. Returns the block. */
void *tracker_weigh(void *block, size_t size);

static inline void *tracker_note(void *block, size_t size)
{
    return countdown_passes(size) ? block : tracker_weigh(block, size);
}

/*
 * Call before a block is freed, if blocks_may_have it. Returns what it held, which has no bytes if
 * it was not sampled.
 */
struct holding tracker_release(const void *block);

/* Undoes that, for a block that realloc has left as it was. */
void tracker_restore(const void *block, struct holding holding);

void tracker_note_mapped(struct span span, bool is_shared);

/* `serial` is ranges_serial from before the call that unmapped it. */
void tracker_note_unmapped(struct span span, uint64_t serial);
