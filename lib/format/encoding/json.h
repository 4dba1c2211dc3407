/* Writes JSON a piece at a time, for documents that are too large to build as values. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"

/* Takes the value. It writes no '<', so the result is also safe within a script element. */
void json_append(struct buffer *output, json_t *value, size_t flags);

/* Text that is not valid UTF-8 is fixed. */
json_t *json_text(const char *text);
