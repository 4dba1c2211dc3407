/* The options that every profile reader is given, and the facts about the file that it fills in. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"
#include "lib/profile/range.h"

/* Set the options, which are the first three members, and zero the rest for the reader to fill. */
struct input {
    /* A pprof sample type, or NULL for the file's default. */
    const char *column;
    /* What the numbers of folded text are, or NULL for counts. */
    const char *folded_unit;
    /* Whether a count of samples becomes a time, where the file gives their period. */
    bool prefers_time;

    bool is_folded;
    /* How many of the profile's units the file's own unit is: 1,000 for microseconds. */
    uint64_t unit_scale;
    /* Whether its writer says what it lost, as smolder does. */
    bool counts_losses;
    bool is_whole_run;
    struct range_list gaps;
    size_t skipped_lines;
    size_t first_skipped_line;
    size_t shortened_names;
    struct buffer problem;
};

void input_deinit(struct input *input);

/* For the readers. Sets the problem, and returns false. */
PRINTF_LIKE(2) bool input_refuse(struct input *input, const char *format, ...);
