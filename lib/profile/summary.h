/*
 * Counts a profile's samples, and how many were lost or truncated. Every output states these
 * counts.
 */
#pragma once

#include "lib/profile/naming.h"

struct profile_summary {
    /* Lost samples included. In a summary of memory, each byte counts as a sample. */
    uint64_t samples;
    uint64_t value;
    bool is_memory;
    /* An estimate, for memory that was allocated in blocks. */
    uint64_t blocks;
    /* Samples, or for an incident, how often it happened. LOSS_NONE counts the whole stacks. */
    uint64_t by_reason[LOSS_COUNT];
    /* Filled apart, by naming_summarize, which has to read the stacks. */
    struct naming_summary naming;
};

/* Adds one stream of a profile, or with 0 all but memory, to a summary, which starts zeroed. */
void profile_summarize(const struct profile *profile, uint32_t stream,
                       struct profile_summary *summary);

uint64_t profile_summary_count(const struct profile_summary *summary, enum loss_class class);

/*
 * Appends "495 samples, 99.7% whole stacks; truncated: 1 (too deep); nothing lost; 99.1% named", or
 * "9.50 MiB in about 830 blocks, 94.7% of it with whole stacks; truncated: 512.00 KiB (too deep)".
 */
void profile_summary_describe(const struct profile_summary *summary, struct buffer *text);
