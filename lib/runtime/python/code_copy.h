/* Copies a code object's parts for python_decode_code. The includer must define python_read. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/macros.h"
#include "lib/runtime/python/code_key.h"

static inline void python_copy_string(const struct python_walk *walk,
                                      const struct python_part *part, struct python_string *string)
{
    uint32_t size = MINIMUM(part->size, (uint32_t)sizeof(string->characters));

    string->size = python_read(walk, string->characters, size, part->address) ? size : 0;
    string->width = part->width;
}

/* Appends a struct python_code and the line table, of the code that python_read_code last read. */
static inline void python_copy_code(const struct python_walk *walk, struct buffer *bytes)
{
    const struct python_part *table = &walk->line_table;
    struct python_code code = {
        .first_line =
            PYTHON_MEMBER(int32_t, &walk->code_object, walk->process.layout.code_first_line),
        .minor_version = walk->process.layout.minor_version,
        .line_table_size = table->size <= PYTHON_LINE_TABLE_LIMIT ? table->size : 0,
    };
    AUTO_FREE char *lines = memory_zeroed(code.line_table_size + 1, 1);

    python_copy_string(walk, &walk->name, &code.name);
    python_copy_string(walk, &walk->file, &code.file);
    code.has_line_table = table->width != 0 && code.line_table_size == table->size &&
                          python_read(walk, lines, table->size, table->address);
    buffer_append_value(bytes, code);
    buffer_append(bytes, lines, code.line_table_size);
}
