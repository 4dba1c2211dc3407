#include "lib/runtime/v8/scripts.h"

#include "lib/runtime/v8/layout.h"
#include "lib/runtime/v8/strings.h"

/* In characters. Anything after these limits has no lines. */
#define SOURCE_LIMIT (32U << 20)
#define LINE_LIMIT (V8_SCRIPT_CACHE_SIZE / sizeof(uint32_t) * 3 / 4)
#define BLOCK_LENGTH (32U << 10)

#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

static size_t measure(const struct v8_script *script)
{
    return sizeof(*script) + script->line_ends.capacity * sizeof(uint32_t);
}

void v8_scripts_deinit(struct v8_scripts *cache)
{
    vector_for_each(&cache->scripts, script)
        vector_deinit(&script->line_ends);
    vector_deinit(&cache->scripts);
}

/* `*previous` is the character before the block. */
static void scan_block(struct v8_script *script, const void *block, uint32_t width, uint32_t length,
                       uint32_t *previous)
{
    uint32_t before = *previous;
    uint32_t i = 0;

    for (; i < length && script->line_ends.count < LINE_LIMIT; i++) {
        uint32_t unit = v8_string_unit(block, width, i);

        if (unit == '\n' && before == '\r')
            script->line_ends.items[script->line_ends.count - 1]++;
        else if (unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR ||
                 unit == PARAGRAPH_SEPARATOR)
            vector_push(&script->line_ends, script->known_length + i);
        before = unit;
    }

    script->known_length += i;
    *previous = before;
}

static bool find_line_ends(struct v8_script *script, struct remote *remote)
{
    AUTO_VECTOR struct v8_string_parts parts = {0};
    AUTO_BUFFER struct buffer block = {0};
    uint32_t previous = 0;

    if (!v8_string_find_parts(remote, script->source, SOURCE_LIMIT, &parts))
        return false;

    vector_for_each(&parts, part) {
        for (uint32_t done = 0; done < part->length && script->line_ends.count < LINE_LIMIT;
             done += BLOCK_LENGTH) {
            uint32_t length = MINIMUM(part->length - done, BLOCK_LENGTH);

            block.count = 0;
            if (!remote_append(remote, &block, (size_t)length * part->width,
                               part->address + (uint64_t)done * part->width))
                return false;
            scan_block(script, block.items, part->width, length, &previous);
        }
    }

    /* Growing the vector may have left half of it unused. */
    script->line_ends.capacity = script->line_ends.count + 1;
    script->line_ends.items =
        memory_resize(script->line_ends.items, script->line_ends.capacity, sizeof(uint32_t));
    return true;
}

static void drop_oldest(struct v8_scripts *cache)
{
    struct v8_script *oldest = cache->scripts.items;

    vector_for_each(&cache->scripts, script) {
        if (script->last_use < oldest->last_use)
            oldest = script;
    }

    cache->size -= measure(oldest);
    vector_deinit(&oldest->line_ends);
    *oldest = cache->scripts.items[--cache->scripts.count];
}

static struct v8_script identify(struct remote *remote, uint64_t address)
{
    uint64_t start = address - V8_POINTER_TAG;
    uint64_t source = remote_word(remote, start + V8_SCRIPT_SOURCE);
    uint64_t line_offset = remote_word(remote, start + V8_SCRIPT_LINE_OFFSET);

    return (struct v8_script){
        .address = address,
        .id = remote_word(remote, start + V8_SCRIPT_ID),
        .source = source,
        .length = v8_string_length(remote, source),
        .first_line = (uint32_t)(line_offset >> V8_SMI_SHIFT) + 1,
    };
}

static bool is_same(const struct v8_script *left, const struct v8_script *right)
{
    return left->address == right->address && left->id == right->id &&
           left->source == right->source && left->length == right->length;
}

const struct v8_script *v8_scripts_find(struct v8_scripts *cache, struct remote *remote,
                                        uint64_t address)
{
    struct v8_script wanted = identify(remote, address);

    wanted.last_use = ++cache->clock;
    vector_for_each(&cache->scripts, script) {
        if (is_same(script, &wanted)) {
            script->last_use = wanted.last_use;
            return script;
        }
    }

    bool is_read = wanted.length > 0 && find_line_ends(&wanted, remote);

    /* The collector may have moved the source while it was being read. */
    remote_forget(remote);
    struct v8_script after = identify(remote, address);
    if (!is_read || !is_same(&after, &wanted)) {
        vector_deinit(&wanted.line_ends);
        return NULL;
    }

    cache->size += measure(&wanted);
    while (cache->scripts.count >= V8_SCRIPT_CACHE_COUNT ||
           (cache->scripts.count > 0 && cache->size > V8_SCRIPT_CACHE_SIZE))
        drop_oldest(cache);
    vector_push(&cache->scripts, wanted);
    return &cache->scripts.items[cache->scripts.count - 1];
}

uint32_t v8_script_line(const struct v8_script *script, int64_t offset)
{
    if (!script || offset < 0 || offset > script->known_length)
        return 0;

    size_t index = vector_partition_point(&script->line_ends, end, *end < offset);

    /* A script may begin at a negative line, so that the code that wraps it does not count. */
    int32_t line = (int32_t)(script->first_line + (uint32_t)index);
    return line > 0 ? (uint32_t)line : 0;
}
