/* Finds a code object's name, file and line table, and computes a key that changes when they do. */
#pragma once

#include "lib/base/hash/mix.h"
#include "lib/runtime/python/memory.h"

/* Mixes in the end of a part, which is where two names or two paths differ. */
PYTHON_SUBROUTINE void python_digest_part(struct python_walk *walk, struct python_part *part)
{
    uint64_t size = at_most(part->size, sizeof(walk->digest));

    __builtin_memset(walk->digest, 0, sizeof(walk->digest));
    if (!python_read(walk, walk->digest, size, part->address + part->size - size))
        *part = (struct python_part){0};

    walk->key = hash_mix(walk->key, (uint64_t)part->width << 32 | part->size);
    for (int i = 0; i < PYTHON_DIGEST_WORDS; i++)
        walk->key = hash_mix(walk->key, walk->digest[i]);
}

PYTHON_SUBROUTINE void python_find_string(struct python_walk *walk, uint64_t offset,
                                          struct python_part *part)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t string = PYTHON_MEMBER(uint64_t, &walk->code_object, offset);

    python_read_object(walk, &walk->string_object, string, layout->string_ascii_data);
    uint32_t state = PYTHON_MEMBER(uint32_t, &walk->string_object, layout->string_state) >>
                     (layout->string_kind_bit & 31);
    bool is_compact = state >> 3 & 1;
    bool is_ascii = state >> 4 & 1;

    part->width = is_compact ? state & 7 : 0;
    part->size = PYTHON_MEMBER(uint32_t, &walk->string_object, layout->object_length) * part->width;
    part->address = string + (is_ascii ? layout->string_ascii_data : layout->string_wide_data);
    python_digest_part(walk, part);
}

UNWIND_INLINE void python_find_line_table(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t bytes = PYTHON_MEMBER(uint64_t, &walk->code_object, layout->code_line_table);
    uint64_t size = 0;

    walk->line_table.width = python_read(walk, &size, sizeof(size), bytes + layout->object_length);
    walk->line_table.size = (uint32_t)size;
    walk->line_table.address = bytes + layout->bytes_data;
    python_digest_part(walk, &walk->line_table);
}

/* Reads the code object at `walk->code` and sets its key. Returns false if it is not one. */
UNWIND_INLINE bool python_read_code(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;

    if (!python_read_object(walk, &walk->code_object, walk->code, layout->code_span) ||
        PYTHON_MEMBER(uint64_t, &walk->code_object, layout->object_type) != walk->process.code_type)
        return false;

    walk->key = walk->lineage;
    walk->key = hash_mix(walk->key, walk->code);
    walk->key =
        hash_mix(walk->key, PYTHON_MEMBER(uint32_t, &walk->code_object, layout->code_first_line));
    python_find_string(walk, layout->code_name, &walk->name);
    python_find_string(walk, layout->code_file, &walk->file);
    python_find_line_table(walk);
    return true;
}
