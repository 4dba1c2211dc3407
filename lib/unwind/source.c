#include "lib/unwind/source.h"

#include "lib/unwind/cfi_rule.h"
#include "lib/unwind/follower.h"
#include "lib/unwind/go_rules.h"
#include "lib/unwind/greenlet.h"

/* The dynamic loader's entry stub has neither CFI nor a symbol to give its length; nor has musl's.
 */
#define ENTRY_STUB_LIMIT 96

#define LEARNED_RULE_LIMIT 65536

/* The part of one segment that lies in the chunk being compiled, in ELF addresses. */
struct span {
    struct chunk_canvas *canvas;
    uint64_t begin;
    uint64_t end;
    uint64_t address_to_offset;
};

static void init_eh_frame(struct cfi_table *table, const struct object *object)
{
    struct cfi_section header = {
        .bytes = object_bytes_at(object, object->eh_frame_header),
        .address = object->eh_frame_header,
    };
    struct cfi_section frames = {.address = header.address ? cfi_header_target(&header) : 0};
    bool has_header = frames.address != 0;

    if (has_header)
        frames.bytes = object_bytes_at(object, frames.address);
    else
        frames.bytes = object_section_bytes(object, ".eh_frame", &frames.address);

    cfi_table_init(table, &frames, has_header ? &header : NULL);
}

void unwind_source_init(struct unwind_source *source, struct object *object)
{
    *source = (struct unwind_source){.object = object};
    if (object) {
        init_eh_frame(&source->eh_frame, object);
        go_table_init(&source->go, object);
    }
}

void unwind_source_deinit(struct unwind_source *source)
{
    struct source_chunk *compiled;

    map_for_each(&source->chunks, compiled) {
        vector_deinit(&compiled->chunk.words);
        free(compiled);
    }
    map_deinit(&source->chunks);
    vector_deinit(&source->learned);
    vector_deinit(&source->outermost);
    cfi_table_deinit(&source->eh_frame);
    cfi_table_deinit(&source->debug_frame);
}

static const struct cfi_table *debug_frame(struct unwind_source *source)
{
    /* Go's own tables say all that its .debug_frame does. */
    if (!source->has_read_debug_frame && source->go.function_count == 0) {
        struct cfi_section section = {.is_debug_frame = true};

        section.bytes = object_section_bytes(source->object, ".debug_frame", &section.address);
        cfi_table_init(&source->debug_frame, &section, NULL);
        source->has_read_debug_frame = true;
    }
    return &source->debug_frame;
}

static void paint(const struct span *span, uint64_t begin, uint64_t end, struct unwind_rule rule)
{
    begin = MAXIMUM(begin, span->begin);
    end = MINIMUM(end, span->end);
    if (begin < end)
        chunk_canvas_paint(span->canvas, begin + span->address_to_offset,
                           end + span->address_to_offset, &rule);
}

static void paint_function(const struct span *span, const struct cfi_function *function)
{
    struct cfi_rows rows;
    int result;

    cfi_rows_init(&rows, function);
    while ((result = cfi_rows_next(&rows)) > 0 && rows.begin < span->end) {
        uint64_t end = MINIMUM(rows.end, span->end);
        bool varies = cfi_rule_varies(&rows.row);

        for (uint64_t begin = MAXIMUM(rows.begin, span->begin); begin < end;) {
            uint64_t next = varies ? begin + 1 : end;

            paint(span, begin, next, cfi_rule_from_row(function, &rows.row, begin));
            begin = next;
        }
    }

    if (result < 0)
        paint(span, rows.begin, function->end, (struct unwind_rule){.kind = RULE_CORRUPT});
}

static void paint_table(const struct span *span, const struct cfi_table *table)
{
    for (size_t index = cfi_table_search(table, span->begin);
         index < table->count && cfi_table_begin(table, index) < span->end; index++) {
        struct cfi_function function;

        if (cfi_table_get(table, index, &function) == 0 && function.end > span->begin)
            paint_function(span, &function);
    }
}

static void paint_go(const struct span *span, const struct go_table *table)
{
    struct go_function function;
    struct go_rules rules;

    for (size_t index = go_table_search(table, span->begin);
         go_table_get(table, index, &function) && function.begin < span->end; index++) {
        go_rules_init(&rules, table, &function);
        while (go_rules_next(&rules) && rules.begin < function.end)
            paint(span, rules.begin, rules.end, rules.rule);
    }
}

/* A program's stub makes one call, which never returns. The loader's goes on to a jump. */
static void paint_entry_stub(const struct span *span, const struct object *object)
{
    struct emulator emulator;
    struct path path;

    if (object->entry == 0 || object->entry >= span->end ||
        object->entry + ENTRY_STUB_LIMIT < span->begin)
        return;

    emulator_init(&emulator, object);
    path_init(&path, object->entry);
    while (path.pc < object->entry + ENTRY_STUB_LIMIT) {
        struct step step = follower_step(&emulator, &path);

        if (step.flow >= FLOW_JUMP || (step.flow == FLOW_CALL && !object->is_loader))
            break;
    }
    emulator_deinit(&emulator);
    paint(span, object->entry, path.pc, (struct unwind_rule){.kind = RULE_OUTERMOST});
}

static void paint_segment(struct unwind_source *source, const struct object_segment *segment,
                          struct chunk_canvas *canvas)
{
    uint64_t begin = MAXIMUM(segment->offset, canvas->begin);
    uint64_t end = MINIMUM(segment->offset + segment->size, canvas->begin + CHUNK_SIZE);
    uint64_t shift = segment->offset - segment->address;
    struct span span = {canvas, begin - shift, end - shift, shift};

    if (!segment->is_executable || begin >= end)
        return;

    if (source->learned.count < LEARNED_RULE_LIMIT)
        paint(&span, span.begin, span.end, (struct unwind_rule){.kind = RULE_NONE});

    /* The oldest last, so that a later failure never hides a rule that has worked. */
    for (size_t i = source->learned.count; i-- > 0;) {
        const struct learned_rule *learned = &source->learned.items[i];

        paint(&span, learned->begin, learned->end, learned->rule);
    }

    paint_entry_stub(&span, source->object);
    paint_table(&span, debug_frame(source));
    paint_table(&span, &source->eh_frame);
    paint_go(&span, &source->go);
    vector_for_each(&source->outermost, function)
        paint(&span, function->address, function->address + function->size,
              (struct unwind_rule){.kind = RULE_OUTERMOST});
}

static void compile(struct unwind_source *source, uint32_t number, struct chunk *chunk)
{
    struct chunk_canvas *canvas = chunk_canvas_create(number);

    /* What is left is in no ELF file, or is code that we have given up on. */
    struct unwind_rule last_resort = {RULE_FRAME_POINTER, RULE_INFERRED};
    chunk_canvas_paint(canvas, 0, UINT64_MAX, &last_resort);

    if (source->object) {
        vector_for_each(&source->object->segments, segment)
            paint_segment(source, segment, canvas);
    }
    chunk_canvas_finish(canvas, chunk);
}

struct source_chunk *unwind_source_cached(const struct unwind_source *source, uint64_t offset)
{
    struct source_chunk *compiled = map_get(&source->chunks, (uint32_t)(offset >> CHUNK_SHIFT));

    if (compiled && compiled->revision != source->revision &&
        chunk_rule_at(&compiled->chunk, offset)->kind == RULE_NONE)
        return NULL;
    return compiled;
}

struct source_chunk *unwind_source_chunk(struct unwind_source *source, uint64_t offset)
{
    uint32_t number = (uint32_t)(offset >> CHUNK_SHIFT);
    struct source_chunk *compiled = unwind_source_cached(source, offset);
    if (compiled)
        return compiled;

    if (source->object && source->chunks.count == 0)
        greenlet_find_start(source->object, &source->outermost);

    compiled = map_get(&source->chunks, number);
    if (!compiled)
        map_set(&source->chunks, number, compiled = NEW(struct source_chunk));
    source->chunk_bytes -= compiled->chunk.words.capacity * sizeof(uint32_t);
    vector_deinit(&compiled->chunk.words);

    *compiled = (struct source_chunk){.revision = source->revision};
    compile(source, number, &compiled->chunk);
    source->chunk_bytes += compiled->chunk.words.capacity * sizeof(uint32_t);
    return compiled;
}

void unwind_source_learn(struct unwind_source *source, uint64_t begin, uint64_t end,
                         const struct unwind_rule *rule)
{
    size_t count = source->learned.count;
    struct learned_rule *last = count > 0 ? &source->learned.items[count - 1] : NULL;

    if (count == LEARNED_RULE_LIMIT)
        return;

    source->revision++;
    if (last && last->end == begin && memcmp(&last->rule, rule, sizeof(*rule)) == 0)
        last->end = end;
    else
        vector_push(&source->learned, (struct learned_rule){begin, end, *rule});
}

int unwind_source_find_function(struct unwind_source *source, uint64_t offset,
                                struct cfi_function *function)
{
    uint64_t address;

    if (!object_offset_to_address(source->object, offset, &address))
        return -ENOENT;
    if (cfi_table_find(&source->eh_frame, address, function) == 0)
        return 0;
    return cfi_table_find(debug_frame(source), address, function);
}

int unwind_source_find_row(struct unwind_source *source, uint64_t offset,
                           struct cfi_function *function, struct cfi_rows *rows)
{
    uint64_t address;

    if (!object_offset_to_address(source->object, offset, &address) ||
        unwind_source_find_function(source, offset, function))
        return -ENOENT;
    return cfi_rows_find(rows, function, address);
}
