#include "lib/trace/export/perfetto/stacks.h"

#include <ctype.h>

#include "lib/base/hash/map.h"
#include "lib/base/hash/mix.h"
#include "lib/profile/builder.h"

#define ENTRY_LIMIT (1U << 18)

/* With inlined calls. Only a file that was made to be slow has more. */
#define DEPTH_LIMIT 131072

void perfetto_stacks_begin(struct perfetto_stacks *stacks, const struct profile *profile)
{
    if (!stacks->known || profile_is_full(stacks->known)) {
        profile_release(stacks->known);
        stacks->known = profile_create();
        stacks->known->entry_limit = ENTRY_LIMIT;
        stacks->mapping_ids.count = stacks->frame_ids.count = stacks->stack_ids.count = 0;
    }

    profile_copier_deinit(&stacks->copier);
    profile_copier_init(&stacks->copier, stacks->known, profile);
}

static uint64_t *id_at(struct perfetto_ids *ids, uint32_t index)
{
    while (ids->count <= index)
        vector_push(ids, 0);
    return &ids->items[index];
}

static void decode_hex(const char *text, struct buffer *bytes)
{
    for (; isxdigit((unsigned char)text[0]) && isxdigit((unsigned char)text[1]); text += 2)
        vector_push(bytes, (char)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16));
}

/* Perfetto takes two builds at one path for the same file, unless each has its build id. */
static void define_build_id(struct perfetto_stacks *stacks, const char *text,
                            Perfetto__Mapping *mapping)
{
    Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
    Perfetto__Bytes entry = PERFETTO__BYTES__INIT;
    AUTO_BUFFER struct buffer bytes = {0};

    decode_hex(text, &bytes);
    if (bytes.count == 0)
        return;

    mapping->has_build_id = true;
    mapping->build_id = entry.id = mapping->id;
    entry.bytes = (ProtobufCBinaryData){bytes.count, (uint8_t *)bytes.items};
    interned.build_ids = &(Perfetto__Bytes *){&entry};
    interned.n_build_ids = 1;
    perfetto_write_interned(stacks->writer, &interned);
}

static uint64_t intern_mapping(struct perfetto_stacks *stacks, uint32_t module)
{
    uint64_t *id = id_at(&stacks->mapping_ids, module);
    if (*id)
        return *id;

    const struct profile *known = stacks->known;
    AUTO_FREE char *path =
        memory_copy_string(profile_string(known, known->modules.items[module].path));
    AUTO_VECTOR struct perfetto_ids parts = {0};
    for (char *rest = path, *part; (part = strsep(&rest, "/"));) {
        if (*part || (!rest && parts.count == 0))
            vector_push(&parts, perfetto_intern(stacks->writer, PERFETTO_PATH_PART, part));
    }

    Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
    Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
    mapping.id = *id = ++stacks->last_mapping_id;
    define_build_id(stacks, profile_string(known, known->modules.items[module].build_id), &mapping);
    mapping.path_parts = parts.items;
    mapping.n_path_parts = parts.count;
    interned.mappings = &(Perfetto__Mapping *){&mapping};
    interned.n_mappings = 1;
    perfetto_write_interned(stacks->writer, &interned);
    return *id;
}

/*
 * Perfetto takes frames with the same mapping, offset and name for one, and keeps the first's file
 * and line. So a frame that its address does not tell apart gets an offset made from those.
 */
static uint64_t offset_from_source(const struct profile *known, const struct profile_symbol *symbol)
{
    uint64_t hash = hash_mix(0, symbol->line);

    for (const char *next = profile_string(known, symbol->file); *next; next++)
        hash = hash_mix(hash, (unsigned char)*next);
    return hash & INT64_MAX;
}

static void define_frame(struct perfetto_stacks *stacks, uint32_t module, uint64_t offset,
                         const struct profile_symbol *symbol)
{
    Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
    Perfetto__Frame frame = PERFETTO__FRAME__INIT;

    frame.id = ++stacks->last_frame_id;
    frame.function_name = perfetto_intern(stacks->writer, PERFETTO_FUNCTION_NAME,
                                          profile_string(stacks->known, symbol->name));
    frame.mapping = intern_mapping(stacks, module);
    frame.offset = offset;
    frame.has_source_path = symbol->file != 0;
    if (symbol->file)
        frame.source_path = perfetto_intern(stacks->writer, PERFETTO_SOURCE_PATH,
                                            profile_string(stacks->known, symbol->file));
    frame.has_line = symbol->line != 0;
    frame.line = symbol->line;

    interned.frames = &(Perfetto__Frame *){&frame};
    interned.n_frames = 1;
    perfetto_write_interned(stacks->writer, &interned);
}

/* Defines a frame's functions, innermost first. One that is inlined into itself comes twice. */
static void define_functions(struct perfetto_stacks *stacks, const struct profile_frame *frame)
{
    const struct profile *known = stacks->known;
    bool has_address = frame->address != 0;
    struct map names = {0};
    uint32_t link = frame->symbol;

    do {
        const struct profile_symbol *symbol = &known->symbols.items[link];
        bool is_distinct = has_address && !map_get(&names, symbol->name);

        define_frame(stacks, frame->module,
                     is_distinct ? frame->address : offset_from_source(known, symbol), symbol);
        link = symbol->caller;
        if (link)
            map_set(&names, symbol->name, stacks);
    } while (link);
    map_deinit(&names);
}

/* Appends the ids of a frame's functions, innermost first. They follow one another. */
static void add_frame(struct perfetto_stacks *stacks, uint32_t index, struct perfetto_ids *path)
{
    const struct profile_frame *frame = &stacks->known->frames.items[index];
    uint64_t *first = id_at(&stacks->frame_ids, index);
    uint32_t link = frame->symbol;

    if (*first == 0) {
        *first = stacks->last_frame_id + 1;
        define_functions(stacks, frame);
    }
    for (uint64_t id = *first; link || id == *first; id++) {
        vector_push(path, id);
        link = stacks->known->symbols.items[link].caller;
    }
}

static uint64_t define_stack(struct perfetto_stacks *stacks, uint32_t leaf)
{
    const struct profile_stack *links = stacks->known->stacks.items;
    Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
    Perfetto__Callstack callstack = PERFETTO__CALLSTACK__INIT;
    AUTO_VECTOR struct perfetto_ids path = {0};

    for (uint32_t link = leaf; link && path.count < DEPTH_LIMIT; link = links[link].parent)
        add_frame(stacks, links[link].frame, &path);
    for (size_t i = 0; i < path.count / 2; i++) {
        uint64_t inner = path.items[i];

        path.items[i] = path.items[path.count - 1 - i];
        path.items[path.count - 1 - i] = inner;
    }

    callstack.id = ++stacks->last_stack_id;
    callstack.frames = path.items;
    callstack.n_frames = path.count;
    interned.callstacks = &(Perfetto__Callstack *){&callstack};
    interned.n_callstacks = 1;
    perfetto_write_interned(stacks->writer, &interned);
    return callstack.id;
}

uint64_t perfetto_stacks_intern(struct perfetto_stacks *stacks, uint32_t total)
{
    uint32_t leaf =
        profile_copy_stack(&stacks->copier, stacks->copier.source->totals.items[total].stack);
    uint64_t *id = id_at(&stacks->stack_ids, leaf);

    if (leaf && !*id)
        *id = define_stack(stacks, leaf);
    return *id;
}

void perfetto_stacks_deinit(struct perfetto_stacks *stacks)
{
    profile_copier_deinit(&stacks->copier);
    profile_release(stacks->known);
    vector_deinit(&stacks->mapping_ids);
    vector_deinit(&stacks->frame_ids);
    vector_deinit(&stacks->stack_ids);
}
