/* Decodes the parts of a code object that a walker copied. The bytes are untrusted. */
#pragma once

#include "lib/runtime/reader.h"

/* The bytes begin with a struct python_code. */
void python_decode_code(struct cursor bytes, struct runtime_function *function);

/* Appends, as UTF-8, a string's characters, which are `width` bytes each. */
void python_decode_string(struct cursor characters, unsigned width, struct buffer *text);

/* Fills in the function's lines, by byte offset into the bytecode. */
void python_decode_lines(unsigned minor_version, struct cursor table, int32_t first_line,
                         struct runtime_function *function);
