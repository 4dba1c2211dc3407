/* The bytes that the memory types have recorded, and how many of them lack a whole stack. */
#pragma once

#include <jansson.h>

#include "lib/profile/summary.h"

struct memory_summaries {
    /* Since the start. */
    struct profile_summary alloc;
    /* Of the latest reading. */
    struct profile_summary heap;
};

void memory_metrics_add(struct memory_summaries *summaries, const struct profile *slice);

json_t *memory_metrics_describe(const struct memory_summaries *summaries);
void memory_metrics_write(const struct memory_summaries *summaries, struct buffer *output);
