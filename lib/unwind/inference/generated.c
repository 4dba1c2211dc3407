#include "lib/unwind/inference/generated.h"

#include "lib/base/hash/mix.h"

#define FAILURE_LIMIT 3

/* Past this much, all is forgotten and learned again. */
#define CHUNK_BYTE_LIMIT (4U << 20)

void generated_deinit(struct generated_code *code)
{
    struct generated_chunk *kept;

    map_for_each(&code->chunks, kept) {
        vector_deinit(&kept->chunk.words);
        free(kept);
    }
    map_deinit(&code->chunks);
    *code = (struct generated_code){0};
}

struct generated_chunk *generated_chunk_at(const struct generated_code *code, uint64_t address)
{
    struct generated_chunk *kept = map_get(&code->chunks, address >> CHUNK_SHIFT);

    return kept && kept->chunk.row_count > 0 ? kept : NULL;
}

struct unwind_rule generated_rule_at(const struct generated_code *code, uint64_t address)
{
    const struct generated_chunk *kept = generated_chunk_at(code, address);

    return kept ? *chunk_rule_at(&kept->chunk, address) : (struct unwind_rule){.kind = RULE_NONE};
}

static struct generated_chunk *need_chunk(struct generated_code *code, uint64_t number)
{
    struct generated_chunk *kept = map_get(&code->chunks, number);

    if (!kept) {
        map_set(&code->chunks, number, kept = NEW(struct generated_chunk));
        code->chunk_bytes += sizeof(*kept);
    }
    return kept;
}

bool generated_count_failure(struct generated_code *code, uint64_t address)
{
    uint8_t *count = &code->failures[hash_mix(0, address) % GENERATED_FAILURE_SLOTS];

    *count = (uint8_t)((*count + 1) % FAILURE_LIMIT);
    return *count == 0;
}

static void paint_learned(struct chunk_canvas *canvas, const struct chunk *chunk)
{
    for (uint32_t row = 0; row < chunk->row_count; row++) {
        uint64_t begin = chunk->words.items[row] >> 16;
        uint64_t end = row + 1 < chunk->row_count ? chunk->words.items[row + 1] >> 16 : CHUNK_SIZE;
        const struct unwind_rule *rule = chunk_rule_at(chunk, begin);

        if (rule->kind != RULE_NONE)
            chunk_canvas_paint(canvas, canvas->begin + begin, canvas->begin + end, rule);
    }
}

static void repaint(struct generated_code *code, uint64_t number, const struct learned_rule *rules,
                    size_t count)
{
    struct generated_chunk *kept = need_chunk(code, number);
    struct chunk_canvas *canvas = chunk_canvas_create((uint32_t)number);

    paint_learned(canvas, &kept->chunk);
    for (size_t i = 0; i < count; i++)
        chunk_canvas_paint(canvas, rules[i].begin, rules[i].end, &rules[i].rule);

    code->chunk_bytes -= kept->chunk.words.capacity * sizeof(uint32_t);
    vector_deinit(&kept->chunk.words);
    chunk_canvas_finish(canvas, &kept->chunk);
    code->chunk_bytes += kept->chunk.words.capacity * sizeof(uint32_t);
    kept->mark = 0;
}

void generated_learn(struct generated_code *code, const struct learned_rule *rules, size_t count)
{
    struct map painted = {0};

    if (code->chunk_bytes > CHUNK_BYTE_LIMIT)
        generated_deinit(code);

    for (size_t i = 0; i < count; i++) {
        for (uint64_t number = rules[i].begin >> CHUNK_SHIFT;
             number <= (rules[i].end - 1) >> CHUNK_SHIFT; number++) {
            if (!map_get(&painted, number))
                repaint(code, number, rules, count);
            map_set(&painted, number, code);
        }
    }
    map_deinit(&painted);
}
