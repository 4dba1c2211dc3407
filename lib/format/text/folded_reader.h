/* Reads folded stacks, "root;...;leaf VALUE", as tools write them and as people save them. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/format/common/input_notes.h"
#include "lib/profile/profile.h"

/* The type of a stream that was read from folded text, which does not say. */
#define FOLDED_TYPE "samples"

/* Adds UTF-8 with no zero byte to an empty profile. */
bool folded_read(struct cursor bytes, struct input *input, struct profile *profile);

/* The format has no escapes, so a name gives up its separators to keep the stack's depth. */
void folded_append_name(struct buffer *line, const char *name);

bool folded_is_comment(const char *line);

/* Whether text ends as a line of a difference does before its last count: in a space and a number.
 */
bool folded_ends_in_count(const char *text);
