/*
 * Writes the section of a text report that shows why threads wait, and where. Most off-CPU time
 * belongs to idle threads and ends in the same few kernel functions, so a table of functions alone
 * says little.
 */
#pragma once

#include "lib/profile/profile.h"

/* Whether the stream says whose waits they are. Another tool's `wall` does not. */
bool wait_table_applies(const struct profile *profile, uint32_t stream);

/* `whole` is the stream's total, which the lines that are not indented add up to. */
void wait_table_write(const struct profile *profile, uint32_t stream, uint64_t whole,
                      struct buffer *output);
