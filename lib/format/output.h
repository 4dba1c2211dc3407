/* Writes a profile to a command's output files. Each function logs any failure. */
#pragma once

#include "lib/format/format.h"

struct output {
    const char *path;
    const struct format *format;
};

struct output_list {
    VECTOR_FIELDS(struct output);
};

bool output_is_standard(const struct output *output);

/* Whether it is something like a pipe, whose reader may never take what is written. */
bool output_may_block(const struct output *output);

/* Unless the format is set, takes it from the extension, or for standard output, the one named. */
int output_choose_format(struct output *output, const char *standard_format);

/* Finds out before recording whether the file can be written, and leaves it as it was. */
int output_check(const struct output *output);

/*
 * If the file cannot be written after all, saves the profile elsewhere and says where. Where a
 * report has all of several streams, each gets a file with its type before the extension, unless
 * they go on a page, or as tables to standard output.
 */
int output_write(const struct output *output, const struct report *report);
