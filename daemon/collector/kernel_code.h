/*
 * Follows the kernel's modules and BPF programs coming and going. /proc/kallsyms gives no sizes, so
 * once code is unloaded, its addresses would pass for a neighbour's. Main thread only.
 */
#pragma once

#include "lib/profile/profile.h"

struct code_range {
    uint64_t begin;
    uint64_t end;
    /* Of a module: a hash of its name. Of unloaded code: when we learned of that. */
    uint64_t detail;
};

struct code_ranges {
    VECTOR_FIELDS(struct code_range);
};

/* A zeroed one is ready. */
struct kernel_code {
    /* Grows whenever the symbols need reading again. */
    uint64_t changes;
    struct code_ranges modules;
    struct code_ranges unloaded;
    /* Reading the symbols is slow, so new BPF programs are a change only once one is sampled. */
    struct code_ranges unsampled;
};

void kernel_code_note(struct kernel_code *code, uint64_t begin, uint64_t size, bool is_unloaded,
                      uint64_t time);

/*
 * Call just before a profile that began at `begin` is named. Clears the address of each frame in
 * code that has been unloaded since.
 */
void kernel_code_screen(struct kernel_code *code, struct profile *profile, uint64_t begin);
