/*
 * Writes pprof that `go tool pprof`, Parca and Pyroscope all accept: ids run from 1 in table order,
 * every location has a mapping and a named line, and every mapping says that it has functions, so
 * that no reader tries to name it again.
 */
#include "lib/format/pprof/pprof.h"

#include "lib/format/pprof/packing.h"
#include "lib/profile/derived/types.h"

static Pprof__ValueType describe_column(struct pprof_writer *writer, const char *type,
                                        const char *suffix, const char *unit)
{
    AUTO_FREE char *name = profile_type_column(type, suffix);
    Pprof__ValueType column = PPROF__VALUE_TYPE__INIT;

    column.type = pprof_text_id(writer, name);
    column.unit = pprof_text_id(writer, unit);
    return column;
}

/* Writes a stream's two columns. The first stream's is the file's default. */
static void write_columns(struct pprof_writer *writer, uint32_t index, bool is_first,
                          bool has_known_losses)
{
    const struct profile *profile = writer->profile;
    const struct profile_stream *stream = &profile->streams.items[index];
    const char *type = profile_string(profile, stream->type);
    const char *unit = profile_string(profile, stream->unit);
    bool is_plain = is_first && strcmp(type, "samples") != 0;
    Pprof__ValueType samples = describe_column(
        writer, is_plain ? "" : type, is_plain ? "samples" : "_samples", PROFILE_UNIT_COUNT);
    Pprof__ValueType values = describe_column(writer, type, "", unit);
    Pprof__ValueType period_type = values;

    values.stream = has_known_losses ? pprof_string_id(writer, stream->type) : 0;
    values.period = stream->period;
    values.level_time = stream->level_time;
    PPROF_EMIT(writer, sample_type, &samples);
    PPROF_EMIT(writer, sample_type, &values);

    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.period_type = &period_type;
    header.period = (int64_t)stream->period;
    header.default_sample_type = values.type;
    if (is_first)
        pprof__profile__pack_to_buffer(&header, &writer->sink);
}

/* Each line of `comments` becomes one. */
static void write_header(struct pprof_writer *writer, char *comments, bool is_whole_run)
{
    const struct profile *profile = writer->profile;
    AUTO_VECTOR VECTOR(int64_t) comment_ids = {0};
    Pprof__Profile header = PPROF__PROFILE__INIT;

    for (const char *line; (line = strsep(&comments, "\n"));) {
        if (*line)
            vector_push(&comment_ids, pprof_text_id(writer, line));
    }

    header.time_nanos = (int64_t)profile->begin;
    header.duration_nanos = (int64_t)(profile->end - profile->begin);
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

void format_write_pprof(const struct report *report, struct buffer *output)
{
    AUTO_COMPARISON struct comparison comparison;
    AUTO_BUFFER struct buffer comments = {0};
    struct pprof_writer writer;

    comparison_init(&comparison, report, false);

    /* The file's own fields have its range, but not its base's. */
    if (report->base) {
        report_describe(report, &comparison, "", &comments);
    } else {
        report_describe_quality(report, &comments);
        vector_push(&comments, '\n');
        report_describe_gaps(&report->gaps, &comments);
        if (report->notice)
            buffer_format(&comments, "\n%s", report->notice);
    }
    if (report->title)
        buffer_format(&comments, "\n%s", report->title);

    pprof_writer_init(&writer, comparison.profile, true, output);
    write_columns(&writer, report->stream, true, !report->has_unknown_losses);
    write_header(&writer, buffer_text(&comments), report->is_whole_run);
    write_gaps(&writer, &report->gaps);
    place_main_binary(&writer, report->stream);
    write_samples(&writer, &comparison);
    pprof_writer_finish(&writer);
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
        write_columns(&writer, stream, stream == 1, true);
    write_header(&writer, NULL, false);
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
