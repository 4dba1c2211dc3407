/* A runtime's function as its reader describes it: names, lines, and what was inlined into it. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"
#include "lib/runtime/frames.h"

/* A function that has been inlined at one place. They are numbered from 1, and 0 is the whole. */
struct runtime_inlined {
    /* UTF-8, with no terminator. */
    struct buffer name;
    struct buffer file;
    uint32_t first_line;
    /* The one that calls it, which has a lower number, and the line of that call. */
    uint32_t caller;
    uint32_t call_line;
};

/* A zeroed one is empty. */
struct runtime_function {
    /* UTF-8, with no terminator. */
    struct buffer name;
    struct buffer file;
    uint32_t first_line;
    /* It is the runtime's own, and its frames are not to be shown. */
    bool is_hidden;
    /* It is generated code that is no function of the program, and so counts as a native frame. */
    bool is_stub;
    /* A position is itself a line, so it needs no `lines`. */
    bool has_lines_as_positions;
    /* Ascending. */
    VECTOR(struct runtime_line) lines;
    /* At most RUNTIME_INLINED_LIMIT. */
    VECTOR(struct runtime_inlined) inlined;
};

void runtime_function_deinit(struct runtime_function *function);

/* Adds a row after the last, unless it says the same as that one. */
void runtime_function_add_line(struct runtime_function *function, struct runtime_line row);

/* Appends a decoded_function and all that follows it. */
void runtime_function_encode(struct runtime_function *function, uint64_t key, struct buffer *bytes);
