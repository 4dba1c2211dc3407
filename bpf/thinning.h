/* Keeps a fair part of what happens too often to take a stack for each. */
#pragma once

#include "bpf/kernel.h"

/*
 * Returns what a sample of `amount` would stand for, or 0 if none is to be taken. An amount that
 * reaches the threshold stands for itself. Smaller ones advance a wheel, and each turn stands for
 * the threshold. That is as unbiased as a coin, and the total is never off by more than one turn.
 */
static __always_inline uint64_t thin(uint32_t *phase, uint64_t amount, uint64_t threshold)
{
    uint32_t before = *phase;

    if (amount >= threshold)
        return amount;
    *phase += (uint32_t)((amount << 32) / threshold);
    return *phase < before ? threshold : 0;
}
