#include "lib/unwind/chunk.h"

/* Rule 0 is RULE_NONE. This one stands in for any that a full table has no room for. */
#define OVERFLOW_RULE 1

/* The canvas is painted and read this many bytes of code at a time. */
#define RUN_LENGTH 8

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

    uint16_t *next = &canvas->rule_at[begin - canvas->begin];
    uint16_t index = index_of(canvas, rule);
    uint16_t run[RUN_LENGTH];
    uint64_t left = end - begin;

    for (size_t i = 0; i < RUN_LENGTH; i++)
        run[i] = index;
    for (; left >= RUN_LENGTH; left -= RUN_LENGTH, next += RUN_LENGTH)
        memcpy(next, run, sizeof(run));
    while (left-- > 0)
        *next++ = index;
}

void chunk_canvas_finish(struct chunk_canvas *canvas, struct chunk *chunk)
{
    const uint16_t *rule_at = canvas->rule_at;

    *chunk = (struct chunk){0};
    for (uint32_t run = 0; run < CHUNK_SIZE; run += RUN_LENGTH) {
        if (run > 0 && memcmp(&rule_at[run], &rule_at[run - 1], RUN_LENGTH * sizeof(*rule_at)) == 0)
            continue;

        for (uint32_t offset = run; offset < run + RUN_LENGTH; offset++) {
            if (offset == 0 || rule_at[offset] != rule_at[offset - 1])
                vector_push(&chunk->words, offset << 16 | rule_at[offset]);
        }
    }

    chunk->row_count = (uint32_t)chunk->words.count;
    vector_append(&chunk->words, (const uint32_t *)canvas->rules.items,
                  canvas->rules.count * RULE_WORDS);

    table_deinit(&canvas->rules);
    free(canvas);
}
