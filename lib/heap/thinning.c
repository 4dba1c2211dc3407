#include "lib/heap/thinning.h"

#define CLASS_COUNT 63

/* A power of two, so that it seldom changes from one reading to the next. */
static unsigned choose_threshold_bits(const struct heap_shares *shares, size_t limit)
{
    uint64_t bytes[CLASS_COUNT] = {0};
    size_t counts[CLASS_COUNT] = {0};
    size_t large_count = shares->count;
    uint64_t small_bytes = 0;
    unsigned bits = 0;

    vector_for_each(shares, share) {
        int class = 63 - __builtin_clzll(share->amount.bytes | 1);

        bytes[class] += share->amount.bytes;
        counts[class]++;
    }

    for (; bits < CLASS_COUNT - 1 && large_count + (small_bytes >> bits) > limit; bits++) {
        large_count -= counts[bits];
        small_bytes += bytes[bits];
    }
    return bits;
}

void heap_shares_thin(struct heap_shares *shares, size_t limit)
{
    if (shares->count <= limit)
        return;

    uint64_t threshold = 1ULL << choose_threshold_bits(shares, limit);
    size_t kept = 0;

    vector_for_each(shares, share) {
        struct heap_amount *amount = &share->amount;

        /* By the high bits, so that a higher threshold keeps a subset of the same sites. */
        if ((uint64_t)((unsigned __int128)share->lot * threshold >> 64) >= amount->bytes)
            continue;

        /* Its lot is stretched too, so that it can be thinned again. */
        if (amount->bytes < threshold) {
            share->lot = (uint64_t)((unsigned __int128)share->lot * threshold / amount->bytes);
            *amount = (struct heap_amount){
                (uint64_t)((unsigned __int128)amount->blocks * threshold / amount->bytes),
                threshold};
        }
        shares->items[kept++] = *share;
    }
    shares->count = kept;
}
