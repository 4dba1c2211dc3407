/*
 * Limits the number of distinct NVTX ranges in one process. A range whose name has changing numbers
 * is stored once under its folded name (numbers.h), and the key that the shim gave it becomes an
 * alias.
 *
 * New ranges are also rationed. As the ration runs out, numbers are folded sooner, and finally
 * names are dropped. The ranges themselves are stored in the dictionary. One thread uses it.
 */
#pragma once

#include "lib/gpu/dictionary.h"
#include "lib/gpu/numbers.h"

/* Stands for ranges whose names are lost. */
#define GPU_UNNAMED_RANGE "?"

/* A zeroed one is ready. */
struct gpu_ranges {
    /* The owner sets these. The first stores every range as it is, as a trace wants. */
    bool keeps_numbers;
    bool drops_names;

    /* The owner takes and clears these: names were cut to fit, or a launch's range was unknown. */
    bool has_cut;
    bool has_missed;

    struct gpu_numbers numbers;
    struct gpu_alias_bucket *aliases;
    /* How much of the ration is spent, as of a time. */
    uint64_t spent;
    uint64_t spent_at;
};

/* A launch's ranges, outermost first. A count of 0 is all that a new one needs. */
struct gpu_range_names {
    uint32_t count;
    /* How many of them the launch that it described before was in too. */
    uint32_t shared_count;
    uint64_t keys[GPU_RANGE_LIMIT];
    char texts[GPU_RANGE_LIMIT][GPU_RANGE_NAME_SIZE];
};

/* Frees all that it has learned. It can then be used again. */
void gpu_ranges_deinit(struct gpu_ranges *ranges);

/* Takes a GPU_RECORD_RANGE. Returns 0 or -EBADMSG. */
int gpu_ranges_define(struct gpu_ranges *ranges, struct gpu_dictionary *dictionary,
                      struct cursor record, uint64_t now);

/* Our key for a launch's range. Ask as the launch is read, since aliases are soon forgotten. */
uint64_t gpu_ranges_resolve(struct gpu_ranges *ranges, const struct gpu_dictionary *dictionary,
                            uint64_t key);

/* Names a resolved range and those around it. Numbers since found to change are folded too. */
void gpu_ranges_describe(struct gpu_ranges *ranges, const struct gpu_dictionary *dictionary,
                         uint64_t key, struct gpu_range_names *names);

size_t gpu_ranges_bytes(const struct gpu_ranges *ranges);
