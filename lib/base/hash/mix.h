/* Hashes words one at a time. Compiled for BPF and the shim as well as for the programs. */
#pragma once

#include <stdint.h>

/* 2^64 over the golden ratio. The high bits of a product depend on all of the other factor. */
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL

static inline __attribute__((always_inline)) uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * HASH_MULTIPLIER;
    return hash ^ hash >> 29;
}
