/*
 * Builds the chunks of unwind rules that rule.h describes. A canvas holds one rule for each byte of
 * a chunk, and painting a range overwrites the rules that were there. So the caller paints the
 * least trusted source of rules first, and the most trusted last.
 */
#pragma once

#include "lib/base/hash/table.h"
#include "lib/unwind/rule.h"

struct chunk {
    uint32_t row_count;
    VECTOR(uint32_t) words;
};

struct chunk_canvas {
    /* The file offset of the chunk's first byte. */
    uint64_t begin;
    TABLE(struct unwind_rule) rules;
    uint16_t rule_at[CHUNK_SIZE];
};

struct chunk_canvas *chunk_canvas_create(uint32_t number);

/* Paints the file offsets from `begin` up to `end`, as far as they lie in this chunk. */
void chunk_canvas_paint(struct chunk_canvas *canvas, uint64_t begin, uint64_t end,
                        const struct unwind_rule *rule);

/* Frees the canvas. */
void chunk_canvas_finish(struct chunk_canvas *canvas, struct chunk *chunk);

static inline const struct unwind_rule *chunk_rule_at(const struct chunk *chunk, uint64_t offset)
{
    return chunk_find_rule(chunk->words.items, UINT64_MAX, 0, chunk->row_count, offset);
}
