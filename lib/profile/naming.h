/*
 * Measures how much of a profile was symbolized, and tells the user how to symbolize the rest.
 *
 * A sample counts as named if three things are true. Its innermost user-space function has a name.
 * Its innermost function outside the C library has a name. No JIT or interpreter hides the
 * program's own functions.
 */
#pragma once

#include "lib/profile/profile.h"

#define NAMING_GAP_LIMIT 16

/* Samples that lack names for one reason. */
struct naming_gap {
    uint64_t samples;
    uint32_t cause;
    /* The file that lacks symbols or was not read, if that is the cause. */
    char file[60];
};

/* Plain data. It keeps the largest gaps, and may forget a small one. */
struct naming_summary {
    /* Those that have a stack. For memory, these are bytes. */
    uint64_t samples;
    uint64_t named;
    struct naming_gap gaps[NAMING_GAP_LIMIT];
};

/* Adds one stream of a named profile, or with 0 all but memory, to a summary that starts zeroed. */
void naming_summarize(const struct profile *profile, uint32_t stream,
                      struct naming_summary *summary);

/* Appends "62% is in postgres, which lacks symbols: install ...", unless no gap reaches 1%. */
void naming_describe_largest_gap(const struct naming_summary *summary, struct buffer *text);
