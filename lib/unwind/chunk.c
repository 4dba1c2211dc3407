#include "lib/unwind/chunk.h"

/* Rule 0 is RULE_NONE. This one stands in for any that a full table has no room for. */
#define OVERFLOW_RULE 1

struct chunk_canvas *chunk_canvas_create(uint32_t number)
{
    struct chunk_canvas *canvas = NEW(struct chunk_canvas);
    struct unwind_rule general = {.kind = RULE_GENERAL};

    canvas->begin = (uint64_t)number << CHUNK_SHIFT;
    table_init(&canvas->rules);
    table_intern(&canvas->rules, &general);
    return canvas;
}

static uint16_t index_of(struct chunk_canvas *canvas, const struct unwind_rule *rule)
{
    if (rule->kind == RULE_NONE)
        return 0;
    if (canvas->rules.count < CHUNK_RULE_LIMIT)
        return (uint16_t)table_intern(&canvas->rules, rule);

    uint32_t index = table_find(&canvas->rules, rule);
    return (uint16_t)(index ? index : OVERFLOW_RULE);
}

void chunk_canvas_paint(struct chunk_canvas *canvas, uint64_t begin, uint64_t end,
                        const struct unwind_rule *rule)
{
    begin = MAXIMUM(begin, canvas->begin);
    end = MINIMUM(end, canvas->begin + CHUNK_SIZE);
    if (begin >= end)
        return;

    uint16_t *first = &canvas->rule_at[begin - canvas->begin];

    /* Each copy doubles what has been painted. */
    *first = index_of(canvas, rule);
    for (uint64_t done = 1; done < end - begin; done *= 2)
        memcpy(first + done, first, MINIMUM(done, end - begin - done) * sizeof(*first));
}

void chunk_canvas_finish(struct chunk_canvas *canvas, struct chunk *chunk)
{
    *chunk = (struct chunk){0};

    for (uint32_t offset = 0; offset < CHUNK_SIZE; offset++) {
        if (offset == 0 || canvas->rule_at[offset] != canvas->rule_at[offset - 1])
            vector_push(&chunk->words, offset << 16 | canvas->rule_at[offset]);
    }

    chunk->row_count = (uint32_t)chunk->words.count;
    vector_append(&chunk->words, (const uint32_t *)canvas->rules.items,
                  canvas->rules.count * RULE_WORDS);

    table_deinit(&canvas->rules);
    free(canvas);
}
