#include "lib/push/pyroscope/series.h"

#include "lib/base/clock.h"
#include "lib/base/hash/index.h"
#include "lib/base/hash/mix.h"
#include "lib/format/pprof/packing.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/types.h"
#include "lib/profile/memory.h"
#include "lib/push/pyroscope/push.pb-c.h"
#include "lib/push/pyroscope/reduction.h"

#define SAMPLE_LIMIT 15000
/* The server takes up to 4 MiB, but answers 429 for ever to one past its burst of 2 MiB. */
#define PROFILE_SIZE_LIMIT (1U << 20)
/*
 * Of profiles with the same labels and time, the server keeps one, and v1 compares milliseconds.
 * Its queries may also repeat one millisecond's total in the next, so that one is left empty.
 */
#define PART_SPACING (2 * MILLISECOND)

/* A total, with what puts it in an order that depends on nothing but the window's contents. */
struct line {
    const struct profile_total *total;
    const char *type;
    const char *service;
    uint64_t digest;
};

struct line_list {
    VECTOR_FIELDS(struct line);
};

/* What the parts of one window have in common. */
struct builder {
    const struct series_plan *plan;
    const struct profile *profile;
    /* The stack in that profile for what a heap's one part has no room for. */
    uint32_t rest_stack;
    struct push_parts *parts;
    /* Each series so far, by its type and service, and how many parts it has. */
    struct string_table series;
    VECTOR(unsigned) part_counts;
};

static uint64_t mix_string(uint64_t digest, const struct profile *profile, uint32_t index)
{
    const char *text = profile_string(profile, index);

    return hash_mix(digest, hash_bytes(text, strlen(text)));
}

static bool is_heap(const char *column)
{
    return memory_columns_by_name(column) == memory_columns_of_type(PROFILE_TYPE_HEAP);
}

static int compare_series(const struct line *first, const struct line *second)
{
    return strcmp(first->type, second->type) ?: strcmp(first->service, second->service);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *first = left;
    const struct line *second = right;
    int order = compare_series(first, second);

    if (order == 0 && is_heap(first->type))
        order = COMPARE(second->total->value, first->total->value);
    return order ?: COMPARE(first->digest, second->digest);
}

/* The v2 storage does most of its work once for each service in a request. */
static int compare_lines_by_service(const void *left, const void *right)
{
    const struct line *first = left;
    const struct line *second = right;

    return strcmp(first->service, second->service) ?: compare_lines(left, right);
}

static void list_lines(const struct profile *profile, struct line_list *lines)
{
    AUTO_FREE uint64_t *digests = NEW_ARRAY(uint64_t, profile->stacks.count);

    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[profile->stacks.items[i].frame];
        const struct profile_symbol *symbol = &profile->symbols.items[frame->symbol];
        uint64_t digest = digests[profile->stacks.items[i].parent];

        for (; symbol != profile->symbols.items; symbol = &profile->symbols.items[symbol->caller])
            digest = mix_string(mix_string(hash_mix(digest, symbol->line), profile, symbol->name),
                                profile, symbol->file);

        digests[i] = mix_string(digest, profile, profile->modules.items[frame->module].path);
    }

    profile_for_each(&profile->totals, total) {
        struct line line = {total,
                            profile_string(profile, profile->streams.items[total->stream].type),
                            .digest = hash_mix(digests[total->stack], total->value)};

        for (uint32_t link = total->labels; link; link = profile->labels.items[link].parent) {
            line.digest = mix_string(line.digest, profile, profile->labels.items[link].text);
            line.service = profile_string(profile, profile->labels.items[link].text);
        }
        vector_push(lines, line);
    }
}

/* Each label but the first, which is the service, makes the server file the sample apart. */
static void write_sample(struct pprof_writer *writer, const struct profile_total *total)
{
    struct profile_total plain = {.stack = total->stack, .labels = total->labels};
    int64_t value = (int64_t)total->value;

    pprof_pack_sample(writer, (struct pprof_sample){&plain, &value, 1, .omits_first_label = true});
}

/* Adds up lines under one stack, in a sample for each set of labels. */
static void write_rest(struct pprof_writer *writer, uint32_t stack, const struct line *lines,
                       size_t count)
{
    AUTO_FREE uint64_t *values = NEW_ARRAY(uint64_t, count ? writer->profile->labels.count : 1);

    for (size_t i = 0; i < count; i++)
        values[lines[i].total->labels] += lines[i].total->value;
    for (size_t i = 0; i < count; i++) {
        uint32_t labels = lines[i].total->labels;

        if (values[labels] > 0)
            write_sample(writer,
                         &(struct profile_total){0, stack, labels, .value = values[labels]});
        values[labels] = 0;
    }
}

/* The lines of one part. The first `count` keep their stacks, and the `rest` follow them. */
struct span {
    const struct line *lines;
    size_t count;
    size_t rest;
};

/* With one column, since the server makes a series of each. */
static void write_profile(const struct builder *builder, struct span span, uint64_t time,
                          struct buffer *output)
{
    const struct profile *profile = builder->profile;
    const struct line *lines = span.lines;
    const struct profile_stream *stream = &profile->streams.items[lines->total->stream];
    AUTO_FREE char *name = profile_type_column(lines->type, "");
    Pprof__ValueType column = PPROF__VALUE_TYPE__INIT;
    Pprof__Profile header = PPROF__PROFILE__INIT;
    struct pprof_writer writer;

    pprof_writer_init(&writer, profile, false, output);
    column.type = pprof_text_id(&writer, name);
    column.unit = pprof_string_id(&writer, stream->unit);
    PPROF_EMIT(&writer, sample_type, &column);

    Pprof__ValueType period_type = column;
    if (memory_columns_by_name(name)) {
        period_type.type = pprof_text_id(&writer, MEMORY_PERIOD_TYPE);
        period_type.unit = pprof_text_id(&writer, PROFILE_UNIT_BYTES);
    }

    header.period_type = &period_type;
    header.period = (int64_t)MAXIMUM(stream->period, 1UL);
    header.time_nanos = (int64_t)time;
    header.duration_nanos = (int64_t)(profile->end - profile->begin);
    pprof__profile__pack_to_buffer(&header, &writer.sink);

    for (size_t i = 0; i < span.count; i++)
        write_sample(&writer, lines[i].total);
    write_rest(&writer, builder->rest_stack, lines + span.count, span.rest);
    pprof_writer_finish(&writer);
}

static Push__Label make_label(const char *name, const char *value)
{
    Push__Label label = PUSH__LABEL__INIT;

    label.name = (char *)name;
    label.value = (char *)value;
    return label;
}

static struct push_part write_part(const struct series_plan *plan, const char *name,
                                   const char *service, const struct buffer *profile)
{
    struct push_part part = {.size = profile->count, .service = memory_copy_string(service)};
    AUTO_VECTOR VECTOR(Push__Label) labels = {0};
    AUTO_VECTOR VECTOR(Push__Label *) pointers = {0};
    AUTO_BUFFER struct buffer compressed = {0};
    struct gzip_writer gzip;

    vector_push(&labels, make_label("__name__", name));
    vector_push(&labels, make_label("__delta__", "false"));
    vector_push(&labels, make_label("service_name", service));
    vector_for_each(&plan->labels, label) {
        if (label->value)
            vector_push(&labels, make_label(label->name, label->value));
    }
    vector_for_each(&labels, label) {
        vector_push(&pointers, label);
        part.size += strlen(label->name) + strlen(label->value);
    }

    gzip_writer_init(&gzip, &compressed);
    gzip_write(&gzip, profile->items, profile->count);
    gzip_writer_finish(&gzip);

    Push__Sample sample = PUSH__SAMPLE__INIT;
    Push__Series series = PUSH__SERIES__INIT;
    Push__Request request = PUSH__REQUEST__INIT;
    sample.raw_profile = (ProtobufCBinaryData){compressed.count, (uint8_t *)compressed.items};
    series.n_labels = pointers.count;
    series.labels = pointers.items;
    series.n_samples = 1;
    series.samples = &(Push__Sample *){&sample};
    request.n_series = 1;
    request.series = &(Push__Series *){&series};

    vector_reserve(&part.body, push__request__get_packed_size(&request));
    part.body.count = push__request__pack(&request, (uint8_t *)part.body.items);
    return part;
}

/* The server joins the series' name with the profile's one column and its period's type. */
static char *format_type_id(const struct profile *profile, const char *name,
                            const struct line *line)
{
    AUTO_FREE char *column = profile_type_column(line->type, "");
    const char *unit = profile_string(profile, profile->streams.items[line->total->stream].unit);

    if (memory_columns_by_name(column))
        return memory_format("%s:%s:%s:" MEMORY_PERIOD_TYPE ":" PROFILE_UNIT_BYTES, name, column,
                             unit);
    return memory_format("%s:%s:%s:%s:%s", name, column, unit, column, unit);
}

/* Returns how many parts the series had before this one. */
static unsigned count_part(struct builder *builder, const char *series)
{
    uint32_t index = string_table_intern(&builder->series, series);

    while (builder->part_counts.count <= index)
        vector_push(&builder->part_counts, 0);
    return builder->part_counts.items[index]++;
}

static char *name_series(const char *type)
{
    if (memory_columns_by_name(type))
        return memory_copy_string("memory");
    return profile_type_column(strcmp(type, PROFILE_TYPE_CPU) == 0 ? "process_cpu" : type, "");
}

/*
 * Makes a part of as many of one series' lines as fit, and returns how many that was. A heap always
 * takes one part, since a query that averages a series over time would average its parts too.
 */
static size_t add_part(struct builder *builder, const struct line *lines, size_t available)
{
    AUTO_FREE char *name = name_series(lines->type);
    AUTO_FREE char *column = profile_type_column(lines->type, "");
    AUTO_FREE char *series = memory_format("%s\n%s", column, lines->service);
    struct span span = {lines, MINIMUM(available, (size_t)SAMPLE_LIMIT)};
    unsigned number = count_part(builder, series);
    uint64_t time = builder->profile->begin + number * PART_SPACING;
    AUTO_BUFFER struct buffer bytes = {0};

    for (;; span.count = MAXIMUM(span.count * (PROFILE_SIZE_LIMIT * 7 / 8) / bytes.count, 1UL)) {
        span.rest = is_heap(lines->type) ? available - span.count : 0;
        bytes.count = 0;
        write_profile(builder, span, time, &bytes);
        if (bytes.count <= PROFILE_SIZE_LIMIT || span.count == 1)
            break;
    }

    size_t count = span.count + span.rest;
    struct push_part part = write_part(builder->plan, name, lines->service, &bytes);
    part.type_id = format_type_id(builder->profile, name, lines);
    part.time = time;
    for (size_t i = 0; i < count; i++)
        part.total += lines[i].total->value;
    part.identity = hash_mix(hash_bytes(series, strlen(series)), number);
    vector_push(builder->parts, part);
    return count;
}

/*
 * A window keeps the value that it was recorded under, whatever a reload has made it since. Returns
 * NULL unless all its samples have the same, so that each then gives its own.
 */
static const char *recorded_value(const struct profile *window, const struct series_label *wanted)
{
    AUTO_FREE uint32_t *texts = NEW_ARRAY(uint32_t, window->labels.count);
    const char *greatest = NULL;
    uint32_t first = 0;
    bool varies = false;

    for (size_t i = 1; i < window->labels.count; i++) {
        const struct profile_label *label = &window->labels.items[i];
        bool is_wanted = strcmp(profile_string(window, label->key), wanted->key) == 0;

        texts[i] = is_wanted ? label->text : texts[label->parent];
        if (is_wanted && (!greatest || strcmp(profile_string(window, label->text), greatest) > 0))
            greatest = profile_string(window, label->text);
    }
    if (strcmp(wanted->key, "host") == 0)
        return greatest ?: wanted->value;

    profile_for_each(&window->totals, total) {
        first = total == window->totals.items + 1 ? texts[total->labels] : first;
        varies |= texts[total->labels] != first;
    }
    return first && !varies ? profile_string(window, first) : NULL;
}

void series_build(const struct series_plan *wanted, const struct profile *window,
                  struct push_parts *parts)
{
    struct series_plan plan = {.sends_wall = wanted->sends_wall,
                               .service_limit = wanted->service_limit};

    vector_for_each(&wanted->labels, label) {
        char *value = label->value ? (char *)recorded_value(window, label) : NULL;
        vector_push(&plan.labels, (struct series_label){label->key, label->name, value});
    }

    AUTO_PROFILE struct profile *profile = reduction_make(&plan, window);
    struct builder builder = {&plan, profile, profile_add_loss_root(profile, LOSS_PROFILE_FULL),
                              parts};
    AUTO_VECTOR struct line_list lines = {0};

    parts->selector = series_plan_format_selector(&plan);
    string_table_init(&builder.series);
    list_lines(profile, &lines);
    vector_sort(&lines, wanted->is_by_type ? compare_lines : compare_lines_by_service);
    for (size_t first = 0; first < lines.count;) {
        size_t count = 1;

        while (first + count < lines.count &&
               compare_series(&lines.items[first], &lines.items[first + count]) == 0)
            count++;
        first += add_part(&builder, &lines.items[first], count);
    }

    string_table_deinit(&builder.series);
    vector_deinit(&builder.part_counts);
    vector_deinit(&plan.labels);
}
