#include "daemon/collector/stacks/runtimes/description.h"

#include "lib/profile/builder.h"
#include "lib/runtime/lines.h"

#define SIZE_LIMIT (1U << 20)

/* The function itself, or one that was inlined into it. */
struct source {
    struct decoded_source decoded;
    /* Offsets in the description's block. */
    uint32_t name;
    uint32_t file;

    /* Its frame for one line in the profile with this serial. Callers seldom move. */
    uint32_t known_line;
    uint32_t known_frame;
    uint32_t known_serial;
};

struct description {
    uint32_t size;
    uint32_t source_count;
    uint32_t line_count;
    bool is_hidden;
    bool is_stub;
    bool has_lines_as_positions;
    /* The lines follow these, and then the text. */
    struct source sources[];
};

bool description_take(struct cursor *answer, struct description_bytes *bytes)
{
    bytes->header = cursor_value(answer, struct decoded_function);
    bytes->sources = *answer;
    if (bytes->header.inlined_count > RUNTIME_INLINED_LIMIT)
        return false;

    for (uint32_t number = 0; number <= bytes->header.inlined_count; number++) {
        if (cursor_value(answer, struct decoded_source).caller >= MAXIMUM(number, 1U))
            return false;
        cursor_string(answer);
        cursor_string(answer);
    }

    bytes->sources.left -= answer->left;
    bytes->lines = cursor_take_array(answer, bytes->header.line_count, sizeof(struct runtime_line));
    return !answer->failed;
}

/* Inlined functions often repeat a name or a file. Returns the text's offset in the block. */
static uint32_t add_text(struct buffer *block, size_t start, const char *text)
{
    size_t size = strlen(text) + 1;
    size_t searched = MINIMUM(block->count - start, (size_t)4096);
    const char *found = memmem(block->items + block->count - searched, searched, text, size);

    if (found)
        return (uint32_t)(found - block->items);
    buffer_append(block, text, size);
    return (uint32_t)(block->count - size);
}

struct description *description_create(const struct description_bytes *bytes)
{
    const struct decoded_function *header = &bytes->header;
    size_t source_count = header->inlined_count + 1;
    size_t lines_offset = sizeof(struct description) + source_count * sizeof(struct source);
    size_t lines_size = header->line_count * sizeof(struct runtime_line);
    struct cursor sources = bytes->sources;
    AUTO_BUFFER struct buffer block = {0};

    if (sources.left + lines_size > SIZE_LIMIT)
        return NULL;

    vector_reserve(&block, lines_offset);
    block.count = lines_offset;
    buffer_append(&block, bytes->lines, lines_size);
    for (size_t i = 0; i < source_count; i++) {
        struct source source = {cursor_value(&sources, struct decoded_source)};

        source.name = add_text(&block, lines_offset + lines_size, cursor_string(&sources));
        source.file = add_text(&block, lines_offset + lines_size, cursor_string(&sources));
        ((struct description *)block.items)->sources[i] = source;
    }

    struct description *description = (struct description *)block.items;
    *description = (struct description){
        (uint32_t)block.count, (uint32_t)source_count, (uint32_t)header->line_count,
        header->is_hidden,     header->is_stub,        header->has_lines_as_positions};
    if (!block.items[description->sources[0].name] && !description->is_hidden)
        return NULL;
    return memory_copy(description, description->size);
}

size_t description_size(const struct description *description)
{
    return description->size;
}

static uint32_t add_frame(enum runtime_id runtime, struct profile *profile,
                          struct profile_symbol symbol)
{
    const struct runtime_words *words = &runtime_words[runtime];
    struct profile_module module = {.path = profile_add_string(profile, words->module)};

    if (!symbol.name) {
        symbol.name = profile_add_string(profile, words->unknown_function);
        profile->incidents[words->unnamed]++;
    }
    return profile_add_frame(profile,
                             (struct profile_frame){.kind = FRAME_MANAGED,
                                                    .module = profile_add_module(profile, module),
                                                    .symbol = profile_add_symbol(profile, symbol)});
}

static uint32_t add_source(struct description *description, struct source *source, uint32_t line,
                           enum runtime_id runtime, struct profile *profile)
{
    const char *block = (const char *)description;
    bool has_names = source->known_frame && source->known_serial == (uint32_t)profile->serial;
    struct profile_symbol symbol = {.start_line = source->decoded.first_line};

    if (has_names && source->known_line == line)
        return source->known_frame;

    if (has_names) {
        symbol = profile->symbols.items[profile->frames.items[source->known_frame].symbol];
    } else {
        symbol.name = profile_add_string(profile, block + source->name);
        symbol.file = profile_add_string(profile, block + source->file);
    }
    symbol.line = line;

    uint32_t frame = add_frame(runtime, profile, symbol);
    source->known_line = line;
    source->known_frame = symbol.name ? frame : 0;
    source->known_serial = (uint32_t)profile->serial;
    return frame;
}

static size_t add_sources(struct description *description, enum runtime_id runtime,
                          int32_t position, struct profile *profile, uint32_t *frames)
{
    struct runtime_line row =
        runtime_find_row((const void *)&description->sources[description->source_count],
                         description->line_count, position);
    uint32_t inner_first[INLINING_DEPTH_LIMIT];
    size_t depth = 0;

    if (description->has_lines_as_positions && position != RUNTIME_POSITION_UNKNOWN)
        row.line = (uint32_t)MAXIMUM(position, 0);
    if (row.inlined >= description->source_count)
        row = (struct runtime_line){0};
    for (bool is_inlined = true; is_inlined; depth++) {
        struct source *source = &description->sources[row.inlined];

        /* Past the limit, the innermost are left out. */
        inner_first[depth % INLINING_DEPTH_LIMIT] =
            add_source(description, source, row.line, runtime, profile);
        is_inlined = row.inlined != 0;
        row = (struct runtime_line){0, source->decoded.call_line, source->decoded.caller};
    }

    size_t count = MINIMUM(depth, (size_t)INLINING_DEPTH_LIMIT);
    for (size_t i = 0; i < count; i++)
        frames[i] = inner_first[(depth - 1 - i) % INLINING_DEPTH_LIMIT];
    return count;
}

size_t description_add_frames(struct description *description, enum runtime_id runtime,
                              int32_t position, struct profile *profile,
                              uint32_t frames[INLINING_DEPTH_LIMIT])
{
    if (!description) {
        frames[0] = add_frame(runtime, profile, (struct profile_symbol){0});
        return 1;
    }
    if (description->is_hidden)
        return 0;
    if (description->is_stub) {
        const char *name = (const char *)description + description->sources[0].name;

        frames[0] = profile_add_named_frame(profile, FRAME_JIT, name);
        return 1;
    }
    return add_sources(description, runtime, position, profile, frames);
}
