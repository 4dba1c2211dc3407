/* Reads folded stacks, "root;...;leaf VALUE", as tools write them and as people save them. */
#pragma once

#include "lib/format/input.h"

/* The type of a stream that was read from folded text, which does not say. */
#define FOLDED_TYPE "samples"

/* Adds UTF-8 with no zero byte to an empty profile. */
bool folded_read(struct cursor bytes, struct input *input, struct profile *profile);

bool folded_is_comment(const char *line);
