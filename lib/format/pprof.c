/*
 * Writes pprof that `go tool pprof`, Parca and Pyroscope all accept: ids run from 1 in table order,
 * every location has a mapping and a named line, and every mapping says that it has functions, so
 * that no reader tries to name it again.
 *
 * Protobuf messages of one type merge when they are concatenated. So each entry is packed as a
 * profile of its own, and the whole message is never held in memory.
 */
#include "lib/format/format.h"
#include "lib/format/gzip.h"
#include "lib/format/pprof.pb-c.h"
#include "lib/profile/summary.h"

/* Addresses are offsets into their file, so every mapping is the whole file placed at zero. */
#define MAPPING_LIMIT (1ULL << 48)

struct function {
    uint32_t name;
    uint32_t system_name;
    uint32_t file;
    uint32_t start_line;
};

struct mapping {
    uint32_t module;
    bool has_lines;
    bool has_inlines;
};

struct writer {
    ProtobufCBuffer sink;
    struct gzip_writer gzip;
    const struct profile *profile;
    uint32_t stream;

    /* What has been referred to so far, by pprof id. */
    struct string_table strings;
    TABLE(uint32_t) locations;
    TABLE(struct function) functions;
    TABLE(struct mapping) mappings;
};

static void append_to_sink(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    gzip_write(&((struct writer *)sink)->gzip, bytes, size);
}

static void emit(struct writer *writer, const Pprof__Profile *part)
{
    pprof__profile__pack_to_buffer(part, &writer->sink);
}

#define EMIT_ENTRY(writer, field, entry) \
    do { \
        Pprof__Profile part = PPROF__PROFILE__INIT; \
        __auto_type entry_pointer = (entry); \
        part.n_##field = 1; \
        part.field = &entry_pointer; \
        emit(writer, &part); \
    } while (0)

static uint32_t text_id(struct writer *writer, const char *text)
{
    return string_table_intern(&writer->strings, text);
}

static uint32_t string_id(struct writer *writer, uint32_t index)
{
    return text_id(writer, profile_string(writer->profile, index));
}

/* Pyroscope allows no '-' in a column's name. */
static uint32_t column_id(struct writer *writer, uint32_t type)
{
    AUTO_FREE char *name = memory_copy_string(profile_string(writer->profile, type));

    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return text_id(writer, name);
}

static uint32_t mapping_id(struct writer *writer, uint32_t module)
{
    struct mapping mapping = {.module = module};

    return table_intern(&writer->mappings, &mapping);
}

static void write_header(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct profile_stream *stream = &profile->streams.items[writer->stream];
    Pprof__ValueType samples = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType values = PPROF__VALUE_TYPE__INIT;

    samples.type = text_id(writer, "samples");
    samples.unit = text_id(writer, "count");
    values.type = column_id(writer, stream->type);
    values.unit = string_id(writer, stream->unit);
    EMIT_ENTRY(writer, sample_type, &samples);
    EMIT_ENTRY(writer, sample_type, &values);

    struct profile_summary summary = {0};
    AUTO_BUFFER struct buffer description = {0};
    profile_summarize(profile, writer->stream, &summary);
    profile_summary_describe(&summary, &description);
    int64_t comment = text_id(writer, buffer_text(&description));

    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.time_nanos = (int64_t)profile->begin;
    header.duration_nanos = (int64_t)(profile->end - profile->begin);
    header.period_type = &values;
    header.period = (int64_t)stream->period;
    header.default_sample_type = values.type;
    header.n_comment = 1;
    header.comment = &comment;
    emit(writer, &header);
}

/* Readers take the first mapping for the main binary, so give that place to the busiest program. */
static void place_main_binary(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    AUTO_FREE uint64_t *value_by_path = NEW_ARRAY(uint64_t, profile->strings.offsets.count);
    uint64_t highest = 0;
    uint32_t main_module = 0;

    profile_for_each(&profile->totals, total) {
        const struct profile_label *exe = profile_find_label(profile, total->labels, "exe");

        if (exe && total->stream == writer->stream)
            value_by_path[exe->text] += total->value;
    }

    for (uint32_t i = 1; i < profile->modules.count; i++) {
        if (value_by_path[profile->modules.items[i].path] > highest) {
            highest = value_by_path[profile->modules.items[i].path];
            main_module = i;
        }
    }
    if (main_module)
        mapping_id(writer, main_module);
}

static Pprof__Label convert_label(struct writer *writer, const struct profile_label *label)
{
    Pprof__Label result = PPROF__LABEL__INIT;

    result.key = string_id(writer, label->key);
    result.str = string_id(writer, label->text);
    result.num = label->number;

    /* Readers drop a zero that has no unit. */
    if (!label->text && label->number == 0)
        result.num_unit = result.key;
    return result;
}

static void write_sample(struct writer *writer, const struct profile_total *total)
{
    const struct profile *profile = writer->profile;
    AUTO_VECTOR VECTOR(uint64_t) locations = {0};
    AUTO_VECTOR VECTOR(Pprof__Label) labels = {0};
    AUTO_VECTOR VECTOR(Pprof__Label *) label_pointers = {0};

    for (uint32_t link = total->stack; link; link = profile->stacks.items[link].parent)
        vector_push(&locations,
                    table_intern(&writer->locations, &profile->stacks.items[link].frame));
    for (uint32_t link = total->labels; link; link = profile->labels.items[link].parent)
        vector_push(&labels, convert_label(writer, &profile->labels.items[link]));
    vector_for_each(&labels, label)
        vector_push(&label_pointers, label);

    int64_t values[] = {(int64_t)total->count, (int64_t)total->value};
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = locations.count;
    sample.location_id = locations.items;
    sample.n_value = ARRAY_SIZE(values);
    sample.value = values;
    sample.n_label = label_pointers.count;
    sample.label = label_pointers.items;
    EMIT_ENTRY(writer, sample, &sample);
}

static Pprof__Line convert_symbol(struct writer *writer, const struct profile_symbol *symbol)
{
    struct function function = {symbol->name, symbol->system_name, symbol->file,
                                symbol->start_line};
    Pprof__Line line = PPROF__LINE__INIT;

    line.function_id = table_intern(&writer->functions, &function);
    line.line = symbol->line;
    return line;
}

static void write_location(struct writer *writer, uint32_t id)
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
    location.mapping_id = mapping_id(writer, frame->module);
    location.address = frame->address;
    location.n_line = line_pointers.count;
    location.line = line_pointers.items;
    EMIT_ENTRY(writer, location, &location);

    struct mapping *mapping = &writer->mappings.items[location.mapping_id];
    mapping->has_lines |= profile->symbols.items[frame->symbol].line != 0;
    mapping->has_inlines |= lines.count > 1;
}

static void write_function(struct writer *writer, uint32_t id)
{
    const struct function *source = &writer->functions.items[id];
    Pprof__Function function = PPROF__FUNCTION__INIT;

    /* Where the two names are equal, pprof strips everything in () and <>, so one stays empty. */
    function.id = id;
    function.name = string_id(writer, source->name);
    if (source->system_name != source->name)
        function.system_name = string_id(writer, source->system_name);
    function.filename = string_id(writer, source->file);
    function.start_line = source->start_line;
    EMIT_ENTRY(writer, function, &function);
}

static void write_mapping(struct writer *writer, uint32_t id)
{
    const struct mapping *source = &writer->mappings.items[id];
    const struct profile_module *module = &writer->profile->modules.items[source->module];
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;

    mapping.id = id;
    mapping.memory_limit = MAPPING_LIMIT;
    mapping.filename =
        source->module ? string_id(writer, module->path) : text_id(writer, PPROF_MARKER_MODULE);
    mapping.build_id = string_id(writer, module->build_id);
    mapping.has_functions = true;
    mapping.has_filenames = source->has_lines;
    mapping.has_line_numbers = source->has_lines;
    mapping.has_inline_frames = source->has_inlines;
    EMIT_ENTRY(writer, mapping, &mapping);
}

/* Each table is written after the last one that can add to it. */
static void write_tables(struct writer *writer)
{
    profile_for_each(&writer->profile->totals, total) {
        if (total->stream == writer->stream)
            write_sample(writer, total);
    }
    for (uint32_t id = 1; id < writer->locations.count; id++)
        write_location(writer, id);
    for (uint32_t id = 1; id < writer->functions.count; id++)
        write_function(writer, id);
    for (uint32_t id = 1; id < writer->mappings.count; id++)
        write_mapping(writer, id);
    vector_for_each(&writer->strings.offsets, offset)
        EMIT_ENTRY(writer, string_table, writer->strings.bytes.items + *offset);
}

void format_write_pprof(const struct report *report, struct buffer *output)
{
    const struct profile *profile = report->profile;
    uint32_t stream = report->stream;
    struct writer writer = {.sink.append = append_to_sink, .profile = profile, .stream = stream};

    gzip_writer_init(&writer.gzip, output);
    string_table_init(&writer.strings);
    table_init(&writer.locations);
    table_init(&writer.functions);
    table_init_keyed(&writer.mappings, offsetof(struct mapping, has_lines));

    write_header(&writer);
    place_main_binary(&writer);
    write_tables(&writer);

    gzip_writer_finish(&writer.gzip);
    string_table_deinit(&writer.strings);
    table_deinit(&writer.locations);
    table_deinit(&writer.functions);
    table_deinit(&writer.mappings);
}
