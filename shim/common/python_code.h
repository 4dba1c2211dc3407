/*
 * Identifies Python code objects and sends the new ones. Walks of the calling thread and of other
 * threads both use it. The file that includes this must define python_read.
 */
#pragma once

#include "lib/base/hash/mix.h"
#include "lib/base/macros.h"
#include "lib/runtime/python/code_key.h"
#include "shim/common/keys.h"

static inline const struct python_part *code_part(const struct python_walk *walk, size_t index)
{
    if (index == SHIM_CODE_LINE_TABLE)
        return &walk->line_table;
    return index == SHIM_CODE_NAME ? &walk->name : &walk->file;
}

/* Call after python_read_code. Returns false if there was no room. */
static inline bool code_send(const struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    struct shim_code code = {walk->key,
                             PYTHON_MEMBER(int32_t, &walk->code_object, layout->code_first_line),
                             layout->minor_version};
    struct reservation reservation;
    size_t size = sizeof(code);

    if (key_was_sent(code.key))
        return true;

    for (size_t i = 0; i < SHIM_CODE_PART_COUNT; i++) {
        uint32_t limit = i == SHIM_CODE_LINE_TABLE ? SHIM_LINE_TABLE_LIMIT : SHIM_STRING_LIMIT;

        code.sizes[i] = MINIMUM(code_part(walk, i)->size, limit);
        size += code.sizes[i];
    }

    struct shim_code *record = key_reserve_code(&reservation, size);
    if (!record)
        return false;

    char *next = (char *)(record + 1);
    for (size_t i = 0; i < SHIM_CODE_PART_COUNT; i++) {
        const struct python_part *part = code_part(walk, i);
        bool is_usable = i != SHIM_CODE_LINE_TABLE || part->size == code.sizes[i];

        if (python_read(walk, next, code.sizes[i], part->address) && is_usable)
            code.widths[i] = part->width;
        next += code.sizes[i];
    }

    *record = code;
    key_commit(code.key, &reservation);
    return true;
}

static inline uint64_t code_mix_frames(uint64_t key, const struct python_walk *walk)
{
    return hash_mix(key_mix_frames(key, walk->frames, walk->count),
                    (uint64_t)walk->count << 8 | walk->status);
}
