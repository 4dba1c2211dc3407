#include "lib/format/pprof/writer.h"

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

uint32_t pprof_text_id(struct pprof_writer *writer, const char *text)
{
    return string_table_intern(&writer->strings, text);
}

uint32_t pprof_mapping_id(struct pprof_writer *writer, uint32_t module)
{
    struct pprof_mapping mapping = {.module = module};

    return table_intern(&writer->mappings, &mapping);
}

static Pprof__Line convert_symbol(struct pprof_writer *writer, const struct profile_symbol *symbol)
{
    struct pprof_function function = {symbol->name, symbol->system_name, symbol->file,
                                      symbol->start_line};
    Pprof__Line line = PPROF__LINE__INIT;

    line.function_id = table_intern(&writer->functions, &function);
    line.line = symbol->line;
    return line;
}

static void write_location(struct pprof_writer *writer, uint32_t id)
{
    const struct profile *profile = writer->profile;
    const struct profile_frame *frame = &profile->frames.items[writer->locations.items[id]];
    AUTO_VECTOR VECTOR(Pprof__Line) lines = {0};
    AUTO_VECTOR VECTOR(Pprof__Line *) line_pointers = {0};

    for (uint32_t link = frame->symbol; link; link = profile->symbols.items[link].caller)
        vector_push(&lines, convert_symbol(writer, &profile->symbols.items[link]));
    vector_for_each(&lines, line)
        vector_push(&line_pointers, line);

    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id = pprof_mapping_id(writer, frame->module);
    location.address = frame->address < MAPPING_LIMIT ? frame->address : 0;
    location.kind = pprof_kind_code(frame->kind);
    location.n_line = line_pointers.count;
    location.line = line_pointers.items;
    PPROF_EMIT(writer, location, &location);

    struct pprof_mapping *mapping = &writer->mappings.items[location.mapping_id];
    mapping->has_lines |= profile->symbols.items[frame->symbol].line != 0;
    mapping->has_inlines |= lines.count > 1;
}

static void write_function(struct pprof_writer *writer, uint32_t id)
{
    const struct pprof_function *source = &writer->functions.items[id];
    Pprof__Function function = PPROF__FUNCTION__INIT;

    /* Where the two names are equal, pprof strips everything in () and <>, so one stays empty. */
    function.id = id;
    function.name = pprof_string_id(writer, source->name);
    if (source->system_name != source->name)
        function.system_name = pprof_string_id(writer, source->system_name);
    function.filename = pprof_string_id(writer, source->file);
    function.start_line = source->start_line;
    PPROF_EMIT(writer, function, &function);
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
        PPROF_EMIT(writer, string_table, writer->strings.bytes.items + *offset);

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
