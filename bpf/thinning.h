/* Picks an unbiased subset of events that are too frequent to capture a stack for each. */
#pragma once

#include "bpf/kernel.h"

/*
 * Returns the weight for a sample of `amount`, or 0 if no sample is to be taken. An amount that
 * reaches the threshold is its own weight. Smaller amounts accumulate in `phase`, and each time
 * that wraps, one sample gets the threshold as its weight. This is as unbiased as a random choice,
 * and the total is never off by more than one threshold.
 */
static __always_inline uint64_t thin(uint32_t *phase, uint64_t amount, uint64_t threshold)
{
    uint32_t before = *phase;

    if (amount >= threshold)
        return amount;
    *phase += (uint32_t)((amount << 32) / threshold);
    return *phase < before ? threshold : 0;
}
