/* Decodes the parts of a code object that BPF copied. The bytes are untrusted. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

/* Appends, as UTF-8, a string's characters, which are `width` bytes each. */
void python_decode_string(struct cursor characters, unsigned width, struct buffer *text);

/* The line of the instruction at a byte offset into the bytecode, or 0 if it has none. */
uint32_t python_find_line(unsigned minor_version, struct cursor table, int32_t first_line,
                          int32_t position);
