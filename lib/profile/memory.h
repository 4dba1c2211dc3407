/* What sets the streams of memory apart from those of samples. */
#pragma once

#include "lib/profile/profile.h"

/* Go's names, which pprof's readers and Pyroscope know. */
#define MEMORY_PERIOD_TYPE "space"

struct memory_columns {
    const char *type;
    const char *objects;
    const char *space;
};

/* NULL unless the type's counts are of allocated blocks. */
const struct memory_columns *memory_columns_of_type(const char *type);

/* Those of `alloc` or `heap`, by the name of either column, or NULL. */
const struct memory_columns *memory_columns_by_name(const char *column);

/*
 * Whether its counts are not of samples, so that its stacks must be weighed by their bytes. A probe
 * that weighs bytes still counts its hits.
 */
bool profile_stream_is_memory(const struct profile *profile, uint32_t stream);

/* The stream's columns, or NULL unless its counts are of allocated blocks. */
const struct memory_columns *profile_stream_columns(const struct profile *profile, uint32_t stream);

/*
 * How much a total weighs in a summary of one stream: its samples, or its bytes of memory. In a
 * summary of all streams, which is 0, memory weighs nothing.
 */
struct profile_weights {
    /* By stream. */
    bool *is_memory;
    uint32_t stream;
};

#define AUTO_PROFILE_WEIGHTS CLEANUP(profile_weights_deinit)

struct profile_weights profile_weights_make(const struct profile *profile, uint32_t stream);
void profile_weights_deinit(struct profile_weights *weights);

static inline uint64_t profile_weights_get(const struct profile_weights *weights,
                                           const struct profile_total *total)
{
    if (weights->stream && total->stream != weights->stream)
        return 0;
    if (weights->is_memory[total->stream])
        return weights->stream ? total->value : 0;
    return total->count;
}
