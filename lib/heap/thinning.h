/*
 * Cuts a list of sites down to a number, without changing what any part of it is expected to add up
 * to. The largest stay as they are. Each of the others either goes, or grows to a threshold, with a
 * chance in proportion to its size.
 */
#pragma once

#include "lib/base/vector.h"
#include "lib/heap/layout.h"

/* One measure of one site. */
struct heap_share {
    struct heap_amount amount;
    /* Random bits that decide its fate. With the same bits, two readings keep the same sites. */
    uint64_t lot;
    /* For the caller. */
    void *owner;
    struct heap_origin origin;
};

struct heap_shares {
    VECTOR_FIELDS(struct heap_share);
};

/* Leaves no more than about `limit`, in the same order. They must total under 2^62 bytes. */
void heap_shares_thin(struct heap_shares *shares, size_t limit);
