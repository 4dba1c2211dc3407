#include "lib/unwind/source.h"

#include "lib/unwind/cfi_rule.h"

/* The dynamic loader's entry stub has neither CFI nor, usually, a symbol to give its length. */
#define ENTRY_STUB_LIMIT 96

/* The part of one segment that lies in the chunk being compiled, in ELF addresses. */
struct span {
    struct chunk_canvas *canvas;
    uint64_t begin;
    uint64_t end;
    uint64_t address_to_offset;
};

void unwind_source_init(struct unwind_source *source, struct object *object)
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

    *source = (struct unwind_source){.object = object};
    cfi_table_init(&source->eh_frame, &frames, has_header ? &header : NULL);
}

void unwind_source_deinit(struct unwind_source *source)
{
    cfi_table_deinit(&source->eh_frame);
    cfi_table_deinit(&source->debug_frame);
}

static const struct cfi_table *debug_frame(struct unwind_source *source)
{
    if (!source->has_read_debug_frame) {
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

static void paint_entry_stub(const struct span *span, const struct unwind_source *source)
{
    const struct cfi_table *table = &source->eh_frame;
    uint64_t entry = source->object->entry;
    uint64_t end = entry + ENTRY_STUB_LIMIT;
    size_t next = cfi_table_search(table, entry);
    struct cfi_function function;

    if (entry == 0 || cfi_table_find(table, entry, &function) == 0)
        return;

    next += next < table->count && cfi_table_begin(table, next) < entry;
    if (next < table->count)
        end = MINIMUM(end, cfi_table_begin(table, next));
    paint(span, entry, end, (struct unwind_rule){.kind = RULE_OUTERMOST});
}

void unwind_source_compile(struct unwind_source *source, uint32_t number, struct chunk *chunk)
{
    struct chunk_canvas *canvas = chunk_canvas_create(number);

    chunk_canvas_paint(canvas, 0, UINT64_MAX, &(struct unwind_rule){.kind = RULE_FRAME_POINTER});
    vector_for_each(&source->object->segments, segment) {
        uint64_t begin = MAXIMUM(segment->offset, canvas->begin);
        uint64_t end = MINIMUM(segment->offset + segment->size, canvas->begin + CHUNK_SIZE);
        uint64_t shift = segment->offset - segment->address;
        struct span span = {canvas, begin - shift, end - shift, shift};

        if (!segment->is_executable || begin >= end)
            continue;

        paint_entry_stub(&span, source);
        paint_table(&span, debug_frame(source));
        paint_table(&span, &source->eh_frame);
    }
    chunk_canvas_finish(canvas, chunk);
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

    cfi_rows_init(rows, function);
    while (cfi_rows_next(rows) > 0) {
        if (address < rows->end)
            return 0;
    }
    return -EBADMSG;
}
