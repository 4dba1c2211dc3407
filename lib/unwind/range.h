/* A range of code. Compiled for BPF and for the host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct code_range {
    uint64_t begin;
    uint64_t end;
};

static inline bool code_range_holds(const struct code_range *range, uint64_t address)
{
    return address >= range->begin && address < range->end;
}

static inline struct code_range code_range_moved(struct code_range range, uint64_t distance)
{
    return (struct code_range){range.begin + distance, range.end + distance};
}
