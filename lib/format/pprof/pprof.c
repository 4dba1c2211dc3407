/*
 * Writes pprof that `go tool pprof`, Parca and Pyroscope all accept: ids run from 1 in table order,
 * every location has a mapping and a named line, and every mapping says that it has functions, so
 * that no reader tries to name it again.
 */
#include "lib/format/pprof/pprof.h"

#include "lib/format/pprof/packing.h"
#include "lib/profile/derived/types.h"
#include "lib/profile/digests.h"
#include "lib/profile/memory.h"

struct column_style {
    /* Whether the file's default column and its period are this stream's. */
    bool is_default;
    bool has_known_losses;
    /* History names a column of memory after its type, like any other. */
    bool is_for_history;
    /* A difference of two levels adds up over time. */
    bool is_sum;
};

static Pprof__ValueType describe_column(struct pprof_writer *writer, const char *type,
                                        const char *suffix, const char *unit)
{
    AUTO_FREE char *name = profile_type_column(type, suffix);
    Pprof__ValueType column = PPROF__VALUE_TYPE__INIT;

    column.type = pprof_text_id(writer, name);
    column.unit = pprof_text_id(writer, unit);
    return column;
}

/* Writes a stream's two columns. */
static void write_columns(struct pprof_writer *writer, uint32_t index, struct column_style style)
{
    const struct profile *profile = writer->profile;
    const struct profile_stream *stream = &profile->streams.items[index];
    const char *type = profile_string(profile, stream->type);
    const char *unit = profile_string(profile, stream->unit);
    const struct memory_columns *memory =
        style.is_for_history ? NULL : profile_stream_columns(profile, index);
    bool is_plain = style.is_default && strcmp(type, "samples") != 0;
    Pprof__ValueType samples =
        memory ? describe_column(writer, memory->objects, "", PROFILE_UNIT_COUNT)
               : describe_column(writer, is_plain ? "" : type, is_plain ? "samples" : "_samples",
                                 PROFILE_UNIT_COUNT);
    Pprof__ValueType values = describe_column(writer, memory ? memory->space : type, "", unit);
    Pprof__ValueType period_type =
        describe_column(writer, memory ? MEMORY_PERIOD_TYPE : type, "", unit);

    values.stream = style.has_known_losses ? pprof_string_id(writer, stream->type) : 0;
    values.period = stream->period;
    values.level_time = style.is_sum ? 0 : stream->level_time;
    PPROF_EMIT(writer, sample_type, &samples);
    PPROF_EMIT(writer, sample_type, &values);

    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.period_type = &period_type;
    header.period = (int64_t)stream->period;
    header.default_sample_type = values.type;
    if (style.is_default)
        pprof__profile__pack_to_buffer(&header, &writer->sink);
}

/* Each line of `comments` becomes one. */
static void write_header(struct pprof_writer *writer, uint64_t begin, char *comments,
                         bool is_whole_run)
{
    const struct profile *profile = writer->profile;
    AUTO_VECTOR VECTOR(int64_t) comment_ids = {0};
    Pprof__Profile header = PPROF__PROFILE__INIT;

    for (const char *line; (line = strsep(&comments, "\n"));) {
        if (*line)
            vector_push(&comment_ids, pprof_text_id(writer, line));
    }

    header.time_nanos = (int64_t)begin;
    header.duration_nanos = (int64_t)(profile->end - begin);
    header.is_whole_run = is_whole_run;
    header.n_comment = comment_ids.count;
    header.comment = comment_ids.items;
    pprof__profile__pack_to_buffer(&header, &writer->sink);

    for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
        Pprof__Incident incident = PPROF__INCIDENT__INIT;

        incident.count = profile->incidents[reason];
        incident.reason = incident.count ? pprof_text_id(writer, loss_marker(reason).text) : 0;
        if (incident.count)
            PPROF_EMIT(writer, incident, &incident);
    }
}

static void write_gaps(struct pprof_writer *writer, const struct range_list *gaps)
{
    vector_for_each(gaps, range) {
        Pprof__Gap gap = PPROF__GAP__INIT;

        gap.begin = range->begin;
        gap.end = range->end;
        PPROF_EMIT(writer, gap, &gap);
    }
}

/* Readers take the first mapping for the main binary, so give that place to the busiest program. */
static void place_main_binary(struct pprof_writer *writer, uint32_t stream)
{
    const struct profile *profile = writer->profile;
    AUTO_FREE uint64_t *value_by_path = NEW_ARRAY(uint64_t, profile->strings.offsets.count);
    uint64_t highest = 0;
    uint32_t main_module = 0;

    profile_for_each(&profile->totals, total) {
        const struct profile_label *exe = profile_find_label(profile, total->labels, "exe");

        if (exe && total->stream == stream)
            value_by_path[exe->text] += total->value;
    }

    for (uint32_t i = 1; i < profile->modules.count; i++) {
        if (value_by_path[profile->modules.items[i].path] > highest) {
            highest = value_by_path[profile->modules.items[i].path];
            main_module = i;
        }
    }
    if (main_module)
        pprof_mapping_id(writer, main_module);
}

static void write_samples(struct pprof_writer *writer, const struct comparison *comparison)
{
    uint64_t seen = 0;

    profile_for_each(&writer->profile->totals, total) {
        int64_t values[] = {(int64_t)total->count, (int64_t)total->value};
        bool is_base = total->stream == comparison->base_stream;

        if (is_base) {
            values[0] =
                -(int64_t)MINIMUM((double)total->count * comparison->base_scale + 0.5, 0x1p62);
            values[1] = (int64_t)-comparison_scale_base(comparison, total->value, &seen);
        }
        if (is_base || total->stream == comparison->stream)
            pprof_pack_sample(writer,
                              (struct pprof_sample){total, values, ARRAY_SIZE(values), is_base});
        if (!comparison_drain(comparison))
            break;
    }
}

static void describe_contents(const struct report *report, struct buffer *comments)
{
    report_describe_quality(report, comments);
    vector_push(comments, '\n');
    report_describe_gaps(&report->gaps, comments);
    if (report->notice)
        buffer_format(comments, "\n%s", report->notice);
    if (report_memory_advice(report))
        buffer_format(comments, "\n%s", report_memory_advice(report));
}

void format_write_pprof(const struct report *report, struct buffer *output)
{
    AUTO_COMPARISON struct comparison comparison;
    AUTO_BUFFER struct buffer comments = {0};
    struct pprof_writer writer;

    comparison_init(&comparison, report, false);

    /* The file's own fields have its range, but not its base's. */
    if (report->base)
        report_describe(report, &comparison, "", &comments);
    else
        describe_contents(report, &comments);
    if (report->title)
        buffer_format(&comments, "\n%s", report->title);

    pprof_writer_init(&writer, comparison.profile, true, output);
    write_columns(&writer, report->stream,
                  (struct column_style){true, !report->has_unknown_losses});
    write_header(&writer, comparison.profile->begin, buffer_text(&comments), report->is_whole_run);
    write_gaps(&writer, &report->gaps);
    place_main_binary(&writer, report->stream);
    write_samples(&writer, &comparison);
    pprof_writer_finish(&writer);
}

enum {
    GO_ALLOC = 1,
    GO_HEAP,
    GO_BASE_HEAP = GO_HEAP + 2,
    GO_VALUE_COUNT = 4,
};

struct go_sample {
    /* With no stream and no amounts. */
    struct profile_total key;
    int64_t values[GO_VALUE_COUNT];
};

/* One sample for each stack and set of labels, unless all its values are 0. */
static void write_go_samples(struct pprof_writer *writer, const struct comparison *comparison)
{
    TABLE(struct go_sample) samples;

    table_init_keyed(&samples, offsetof(struct profile_total, count));
    profile_for_each(&writer->profile->totals, total) {
        struct go_sample empty = {{0, total->stack, total->labels, total->loss}};
        uint32_t index = table_intern(&samples, &empty);
        int64_t *pair = &samples.items[index].values[total->stream == GO_ALLOC ? 0 : 2];
        int64_t sign = total->stream == GO_BASE_HEAP ? -1 : total->stream <= GO_HEAP;

        pair[0] += sign * (int64_t)total->count;
        pair[1] += sign * (int64_t)total->value;
    }

    profile_for_each(&samples, sample) {
        if (memcmp(sample->values, samples.items[0].values, sizeof(sample->values)) != 0)
            pprof_pack_sample(writer,
                              (struct pprof_sample){&sample->key, sample->values, GO_VALUE_COUNT});
        if (!comparison_drain(comparison))
            break;
    }
    table_deinit(&samples);
}

static void write_go_memory(struct report report, uint32_t default_stream, struct buffer *output)
{
    AUTO_COMPARISON struct comparison comparison;
    AUTO_BUFFER struct buffer comments = {0};
    struct pprof_writer writer;

    report.stream = default_stream;
    comparison_init(&comparison, &report, false);
    if (report.base)
        buffer_append_text(&comments, "the inuse columns are the change in the heap\n");
    if (report.base && default_stream == GO_HEAP)
        buffer_append_text(&comments, "at the end: ");
    describe_contents(&report, &comments);

    /* Alloy tells stacks apart by their addresses alone, and many of our frames have none. */
    const struct profile *profile = comparison.profile;
    AUTO_FREE uint64_t *addresses = profile_frame_digests(profile);
    pprof_writer_init(&writer, profile, true, output);
    writer.addresses = addresses;

    for (uint32_t stream = GO_ALLOC; stream <= GO_HEAP; stream++)
        write_columns(&writer, stream,
                      (struct column_style){stream == default_stream, true, .is_sum = report.base});

    /* Go dates a snapshot by when it was taken, and gives it no duration. */
    bool is_snapshot = profile->streams.items[GO_ALLOC].level_time;
    write_header(&writer, is_snapshot ? profile->end : profile->begin, buffer_text(&comments),
                 false);
    write_gaps(&writer, &report.gaps);
    place_main_binary(&writer, default_stream);
    write_go_samples(&writer, &comparison);
    pprof_writer_finish(&writer);
}

void pprof_write_go_allocs(const struct report *report, struct buffer *output)
{
    write_go_memory(*report, GO_ALLOC, output);
}

void pprof_write_go_heap(const struct report *report, struct buffer *output)
{
    write_go_memory(*report, GO_HEAP, output);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/*
 * Puts stacks that share their callers together, where they compress better and are read faster.
 * The low half of each number is a total's index.
 */
static uint64_t *order_depth_first(const struct profile *profile)
{
    const struct profile_stack *stacks = profile->stacks.items;
    AUTO_FREE uint32_t *descendants = NEW_ARRAY(uint32_t, profile->stacks.count);
    AUTO_FREE uint32_t *ranks = NEW_ARRAY(uint32_t, profile->stacks.count);
    AUTO_FREE uint32_t *last_given = NEW_ARRAY(uint32_t, profile->stacks.count);
    uint64_t *order = NEW_ARRAY(uint64_t, profile->totals.count);

    for (size_t i = profile->stacks.count; i-- > 1;)
        descendants[stacks[i].parent] += descendants[i] + 1;
    for (size_t i = 1; i < profile->stacks.count; i++) {
        ranks[i] = last_given[i] = last_given[stacks[i].parent] + 1;
        last_given[stacks[i].parent] += descendants[i] + 1;
    }

    for (size_t i = 1; i < profile->totals.count; i++)
        order[i] = (uint64_t)ranks[profile->totals.items[i].stack] << 32 | i;
    qsort(order, profile->totals.count, sizeof(*order), compare_numbers);
    return order;
}

void pprof_write_whole(const struct profile *profile, struct buffer *output)
{
    size_t value_count = 2 * (profile->streams.count - 1);
    AUTO_FREE int64_t *values = NEW_ARRAY(int64_t, value_count);
    AUTO_FREE uint64_t *order = order_depth_first(profile);
    struct pprof_writer writer;

    pprof_writer_init(&writer, profile, false, output);
    for (uint32_t stream = 1; stream < profile->streams.count; stream++)
        write_columns(&writer, stream,
                      (struct column_style){stream == 1, true, .is_for_history = true});
    write_header(&writer, profile->begin, NULL, false);
    place_main_binary(&writer, 1);

    for (size_t i = 1; i < profile->totals.count; i++) {
        const struct profile_total *total = &profile->totals.items[(uint32_t)order[i]];
        int64_t *pair = &values[2 * (total->stream - 1)];

        pair[0] = (int64_t)total->count;
        pair[1] = (int64_t)total->value;
        pprof_pack_sample(&writer, (struct pprof_sample){total, values, value_count});
        pair[0] = pair[1] = 0;
    }
    pprof_writer_finish(&writer);
}
