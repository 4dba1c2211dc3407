/* Finds the source line for a position in a runtime's function. */
#pragma once

#include "lib/base/vector.h"
#include "lib/runtime/frames.h"

/* Zeroed if it has none. Any rows are safe, but only ascending ones give the right answer. */
static inline struct runtime_line runtime_find_row(const struct runtime_line *rows, size_t count,
                                                   int32_t position)
{
    const struct {
        const struct runtime_line *items;
        size_t count;
    } lines = {rows, count};
    size_t after = vector_partition_point(&lines, row, row->position <= position);

    return after > 0 ? rows[after - 1] : (struct runtime_line){0};
}
