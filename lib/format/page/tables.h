/*
 * A profile's tables as the page's script reads them (assets/decode.js). The page builds its own
 * trees, since how it groups, inverts and filters them is its user's choice.
 */
#pragma once

#include "lib/profile/profile.h"

/*
 * Appends the JSON members "strings" and "tables". `stream_numbers` gives, by stream, its number on
 * the page from 1, or 0 to leave it out. Nothing is written that those streams do not refer to.
 */
void page_tables_write(const struct profile *profile, const uint32_t *stream_numbers,
                       struct buffer *output);
