#include "lib/format/pprof/writer.h"

#include "lib/format/encoding/protobuf_output.h"
#include "lib/format/pprof/fields.h"
#include "lib/format/pprof/frames.h"

/* Addresses are offsets into their file, so every mapping is the whole file placed at zero. */
#define MAPPING_LIMIT (1ULL << 48)

static void append_to_sink(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    struct pprof_writer *writer = (struct pprof_writer *)sink;

    if (writer->compresses)
        gzip_write(&writer->gzip, bytes, size);
    else
        buffer_append(writer->output, bytes, size);
}

void pprof_writer_init(struct pprof_writer *writer, const struct profile *profile, bool compresses,
                       struct buffer *output)
{
    *writer = (struct pprof_writer){
        .sink.append = append_to_sink,
        .output = output,
        .compresses = compresses,
        .profile = profile,
        .string_ids = NEW_ARRAY(uint32_t, profile->strings.offsets.count),
        .location_ids = NEW_ARRAY(uint32_t, profile->frames.count),
    };

    if (compresses)
        gzip_writer_init(&writer->gzip, output);
    string_table_init(&writer->strings);
    vector_push(&writer->locations, 0);
    table_init(&writer->functions);
    table_init_keyed(&writer->mappings, offsetof(struct pprof_mapping, has_lines));
}

void pprof_emit_packed(struct pprof_writer *writer)
{
    append_to_sink(&writer->sink, writer->packed.count, (const uint8_t *)writer->packed.items);
    writer->packed.count = 0;
}

uint32_t pprof_text_id(struct pprof_writer *writer, const char *text)
{
    return string_table_intern(&writer->strings, text);
}

uint32_t pprof_mapping_id(struct pprof_writer *writer, uint32_t module)
{
    struct pprof_mapping mapping = {.module = module};

    return table_intern(&writer->mappings, &mapping);
}

static void put_line(struct pprof_writer *writer, const struct profile_symbol *symbol)
{
    struct pprof_function function = {symbol->name, symbol->system_name, symbol->file,
                                      symbol->start_line};
    struct buffer *bytes = &writer->packed;
    size_t begin = protobuf_open_field(bytes, LOCATION_LINE);

    protobuf_put_number(bytes, LINE_FUNCTION, table_intern(&writer->functions, &function));
    protobuf_put_number(bytes, LINE_NUMBER, symbol->line);
    protobuf_close_field(bytes, begin);
}

static uint64_t address_of(const struct pprof_writer *writer, uint32_t frame)
{
    uint64_t address = writer->profile->frames.items[frame].address;

    if (writer->addresses)
        return writer->addresses[frame] % MAPPING_LIMIT;
    return address < MAPPING_LIMIT ? address : 0;
}

static void write_location(struct pprof_writer *writer, uint32_t id)
{
    const struct profile_frame *frame = &writer->profile->frames.items[writer->locations.items[id]];
    const struct profile_symbol *symbols = writer->profile->symbols.items;
    uint32_t mapping_id = pprof_mapping_id(writer, frame->module);
    struct buffer *bytes = &writer->packed;
    size_t begin = protobuf_open_field(bytes, PPROF_LOCATION_FIELD);

    protobuf_put_number(bytes, LOCATION_ID, id);
    protobuf_put_number(bytes, LOCATION_MAPPING, mapping_id);
    protobuf_put_number(bytes, LOCATION_ADDRESS, address_of(writer, writer->locations.items[id]));
    for (uint32_t link = frame->symbol; link; link = symbols[link].caller)
        put_line(writer, &symbols[link]);
    protobuf_put_number(bytes, LOCATION_KIND, pprof_kind_code(frame->kind));
    protobuf_close_field(bytes, begin);
    pprof_emit_packed(writer);

    struct pprof_mapping *mapping = &writer->mappings.items[mapping_id];
    mapping->has_lines |= symbols[frame->symbol].line != 0;
    mapping->has_inlines |= symbols[frame->symbol].caller != 0;
}

static void write_function(struct pprof_writer *writer, uint32_t id)
{
    const struct pprof_function *function = &writer->functions.items[id];
    struct buffer *bytes = &writer->packed;
    size_t begin = protobuf_open_field(bytes, PPROF_FUNCTION_FIELD);

    /* Where the two names are equal, pprof strips everything in () and <>, so one stays empty. */
    protobuf_put_number(bytes, FUNCTION_ID, id);
    protobuf_put_number(bytes, FUNCTION_NAME, pprof_string_id(writer, function->name));
    if (function->system_name != function->name)
        protobuf_put_number(bytes, FUNCTION_SYSTEM_NAME,
                            pprof_string_id(writer, function->system_name));
    protobuf_put_number(bytes, FUNCTION_FILE, pprof_string_id(writer, function->file));
    protobuf_put_number(bytes, FUNCTION_LINE, function->start_line);
    protobuf_close_field(bytes, begin);
    pprof_emit_packed(writer);
}

static void write_string(struct pprof_writer *writer, const char *text)
{
    size_t begin = protobuf_open_field(&writer->packed, PPROF_STRING_FIELD);

    buffer_append(&writer->packed, text, strlen(text));
    protobuf_close_field(&writer->packed, begin);
    pprof_emit_packed(writer);
}

static void write_mapping(struct pprof_writer *writer, uint32_t id)
{
    const struct pprof_mapping *source = &writer->mappings.items[id];
    const struct profile_module *module = &writer->profile->modules.items[source->module];
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;

    mapping.id = id;
    mapping.memory_limit = MAPPING_LIMIT;
    mapping.filename = source->module ? pprof_string_id(writer, module->path)
                                      : pprof_text_id(writer, PPROF_NO_MODULE);
    mapping.build_id = pprof_string_id(writer, module->build_id);
    mapping.has_functions = true;
    mapping.has_filenames = source->has_lines;
    mapping.has_line_numbers = source->has_lines;
    mapping.has_inline_frames = source->has_inlines;
    PPROF_EMIT(writer, mapping, &mapping);
}

/* Each table is written after the last one that can add to it. */
void pprof_writer_finish(struct pprof_writer *writer)
{
    for (uint32_t id = 1; id < writer->locations.count; id++)
        write_location(writer, id);
    for (uint32_t id = 1; id < writer->functions.count; id++)
        write_function(writer, id);
    for (uint32_t id = 1; id < writer->mappings.count; id++)
        write_mapping(writer, id);
    vector_for_each(&writer->strings.offsets, offset)
        write_string(writer, writer->strings.bytes.items + *offset);

    if (writer->compresses)
        gzip_writer_finish(&writer->gzip);
    string_table_deinit(&writer->strings);
    vector_deinit(&writer->locations);
    table_deinit(&writer->functions);
    table_deinit(&writer->mappings);
    vector_deinit(&writer->packed);
    free(writer->string_ids);
    free(writer->location_ids);
}
