/*
 * Writes a profile's tables in the form that the page's script reads (assets/decode.js). The page
 * builds its own call trees, because its user chooses how to group, invert and filter them.
 */
#pragma once

#include "lib/profile/profile.h"

/*
 * Appends the JSON members "strings" and "tables". `stream_numbers` gives, by stream, its number on
 * the page from 1, or 0 to leave it out. Nothing is written that those streams do not refer to.
 */
void page_tables_write(const struct profile *profile, const uint32_t *stream_numbers,
                       struct buffer *output);
