#include "lib/format/common/report.h"

#include <inttypes.h>

#include "lib/format/common/amount.h"
#include "lib/profile/causes.h"
#include "lib/profile/derived/diff.h"
#include "lib/profile/derived/narrow.h"
#include "lib/profile/derived/relabel.h"
#include "lib/profile/derived/types.h"
#include "lib/profile/memory.h"
#include "lib/profile/summary.h"

#define LISTED_GAP_LIMIT 20

static const char *type_of(const struct report *report)
{
    return profile_string(report->profile, report->profile->streams.items[report->stream].type);
}

static const char *unit_of(const struct report *report)
{
    return profile_string(report->profile, report->profile->streams.items[report->stream].unit);
}

static uint64_t total_of(const struct profile *profile, uint32_t stream)
{
    struct profile_summary summary = {0};

    profile_summarize(profile, stream, &summary);
    return summary.value;
}

static bool hides_kernel_threads(const struct report *report)
{
    return !report->shows_kernel_threads && profile_type_is_waiting(type_of(report));
}

bool report_is_level(const struct report *report)
{
    const struct profile *profile = report->profile;

    for (uint32_t i = 1; i < profile->streams.count; i++) {
        const struct profile_stream *stream = &profile->streams.items[i];

        if ((!report->stream || i == report->stream) &&
            (stream->level_time || profile_type_is_level(profile_string(profile, stream->type))))
            return true;
    }
    return false;
}

enum scaling report_scaling(const struct report *report)
{
    return report->scaling == SCALING_RATE && report_is_level(report) ? SCALING_NONE
                                                                      : report->scaling;
}

const char *report_memory_advice(const struct report *report)
{
    if (!profile_stream_columns(report->profile, report->stream) ||
        total_of(report->profile, report->stream) > 0)
        return NULL;

    return "to get a heap profile, start the program with LD_PRELOAD set to the path of "
           "libsmolder-heap.so, or run 'smolder record -t heap -- COMMAND'";
}

static void choose_scale(struct comparison *comparison, const struct report *report)
{
    bool is_by_rate = report->scaling == SCALING_RATE;
    uint64_t numerator = is_by_rate ? report->covered_time : comparison->total;
    uint64_t denominator = is_by_rate ? report->base_covered_time : comparison->base_total;

    if (report_scaling(report) == SCALING_NONE || numerator == 0 || denominator == 0 ||
        (unsigned __int128)comparison->base_total * numerator / denominator > INT64_MAX + 1ULL)
        return;

    comparison->scaling = report->scaling;
    comparison->base_scale = (double)numerator / (double)denominator;
    comparison->scale_numerator = numerator;
    comparison->scale_denominator = denominator;
}

void comparison_init(struct comparison *comparison, const struct report *report,
                     bool is_for_reading)
{
    bool narrows = is_for_reading && hides_kernel_threads(report);
    struct profile *owned = narrows ? profile_without_idle_kernel(report->profile) : NULL;

    *comparison = (struct comparison){
        .stream = report->stream,
        .type = type_of(report),
        .unit = unit_of(report),
        .matches_by_name = report->matches_by_name || report->base,
        .scaling = SCALING_NONE,
        .base_scale = 1,
        .sink = report->sink,
    };

    if (report->base) {
        AUTO_PROFILE struct profile *narrowed = owned;
        AUTO_PROFILE struct profile *base =
            narrows ? profile_without_idle_kernel(report->base) : NULL;

        owned =
            narrows ? profile_pair(narrowed, base) : profile_pair(report->profile, report->base);
        comparison->base_stream = report->stream + (uint32_t)report->profile->streams.count - 1;
        comparison->base_total = total_of(owned, comparison->base_stream);
    }

    comparison->owned = owned;
    comparison->profile = owned ? owned : report->profile;
    comparison->total = total_of(comparison->profile, report->stream);

    if (report->base)
        choose_scale(comparison, report);
}

void comparison_deinit(struct comparison *comparison)
{
    profile_release(comparison->owned);
}

bool comparison_has_causes(const struct comparison *comparison)
{
    return profile_type_is_waiting(comparison->type) &&
           (profile_has_label(comparison->profile, PROFILE_CAUSE_KEY) ||
            profile_has_label(comparison->profile, "state"));
}

void comparison_replace_profile(struct comparison *comparison, struct profile *copy)
{
    profile_release(comparison->owned);
    comparison->profile = comparison->owned = copy;
}

uint64_t comparison_scale_base(const struct comparison *comparison, uint64_t value, uint64_t *seen)
{
    if (comparison->base_scale == 1)
        return value;

    unsigned __int128 before = (unsigned __int128)*seen * comparison->scale_numerator;
    *seen += value;
    unsigned __int128 after = (unsigned __int128)*seen * comparison->scale_numerator;
    return (uint64_t)(after / comparison->scale_denominator -
                      before / comparison->scale_denominator);
}

struct report report_of_base(const struct report *report)
{
    struct report base = *report;

    base.profile = report->base;
    base.stream = report->stream ? profile_find_stream(report->base, type_of(report)) : 0;
    base.gaps = report->base_gaps;
    base.base = NULL;
    return base;
}

static void describe_part(const struct report *report, const char *key, const char *what,
                          struct buffer *text)
{
    uint64_t bytes = 0;

    profile_for_each(&report->profile->totals, total) {
        if (total->stream == report->stream &&
            profile_find_text(report->profile, total->labels, key))
            bytes += total->value;
    }
    if (bytes > 0)
        buffer_format(text, "%s%s is %s", text->count > 0 ? "; " : "",
                      amount_format((double)bytes, PROFILE_UNIT_BYTES).text, what);
}

void report_describe_quality(const struct report *report, struct buffer *text)
{
    struct profile_summary summary = {0};

    profile_summarize(report->profile, report->stream, &summary);
    if (!report->has_unknown_losses)
        naming_summarize(report->profile, report->stream, &summary.naming);
    if (!report->has_unknown_losses || summary.by_reason[LOSS_NONE] < summary.samples)
        profile_summary_describe(&summary, text);

    if (report->stream && strcmp(type_of(report), PROFILE_TYPE_HEAP) == 0) {
        describe_part(report, PROFILE_ENDED_KEY, "of processes that had ended", text);
        describe_part(report, PROFILE_INHERITED_KEY, "inherited by forked children", text);
    }
}

void report_describe_gaps(const struct range_list *gaps, struct buffer *text)
{
    for (size_t i = 0; i < MINIMUM(gaps->count, (size_t)LISTED_GAP_LIMIT); i++)
        buffer_format(text, "%s from %s to %s", i ? "," : "no data",
                      units_format_time(gaps->items[i].begin).text,
                      units_format_time(gaps->items[i].end).text);
    if (gaps->count > LISTED_GAP_LIMIT)
        buffer_format(text, ", and in %zu more gaps", gaps->count - LISTED_GAP_LIMIT);
}

void report_describe_scaling(const struct report *report, const struct comparison *comparison,
                             struct buffer *text)
{
    if (comparison->scaling == SCALING_RATE)
        buffer_format(text, "scaled by %.3g, from the %s that it covers to %s",
                      comparison->base_scale, units_format_duration(report->base_covered_time).text,
                      units_format_duration(report->covered_time).text);
    else if (comparison->scaling == SCALING_TOTAL)
        buffer_format(text, "scaled to the same total, by %.3g", comparison->base_scale);
    else if (report->scaling == SCALING_RATE && report_is_level(report))
        buffer_append_text(text, "not scaled, since each side is the amount at one moment");
    else if (report->scaling == SCALING_RATE)
        buffer_append_text(text, "not scaled, since the duration of one profile is unknown");
    else if (report->scaling == SCALING_TOTAL)
        buffer_append_text(text, "not scaled, since one profile is empty");
    else
        buffer_append_text(text, "not scaled");
}

static void add_line(struct buffer *line, const char *line_start, struct buffer *text)
{
    if (line->count == 0)
        return;

    buffer_append_text(text, line_start);
    buffer_append_printable(text, buffer_text(line));
    vector_push(text, '\n');
    line->count = 0;
}

static void describe_time(const struct report *report, struct buffer *line)
{
    const struct profile *profile = report->profile;
    uint64_t level_time = profile->streams.items[report->stream].level_time;

    if (level_time > PROFILE_UNDATED && profile_type_is_level(type_of(report))) {
        buffer_format(line, " at %s", units_format_time(level_time).text);
    } else if (profile->end > profile->begin) {
        buffer_format(line, " in the %s",
                      units_format_duration(profile->end - profile->begin).text);
        if (profile->begin)
            buffer_format(line, " from %s", units_format_time(profile->begin).text);
    }
}

static void describe_side(const struct report *report, uint64_t total, const char *line_start,
                          struct buffer *text)
{
    const struct profile *profile = report->profile;
    AUTO_BUFFER struct buffer line = {0};

    buffer_format(&line, "%s: %s", type_of(report),
                  amount_format((double)total, unit_of(report)).text);
    describe_time(report, &line);
    if (total < total_of(profile, report->stream))
        buffer_append_text(&line, ", kernel threads left out");
    add_line(&line, line_start, text);

    report_describe_quality(report, &line);
    add_line(&line, line_start, text);
    report_describe_gaps(&report->gaps, &line);
    add_line(&line, line_start, text);
}

void report_describe(const struct report *report, const struct comparison *comparison,
                     const char *line_start, struct buffer *text)
{
    describe_side(report, comparison->total, line_start, text);
    if (report->notice)
        buffer_format(text, "%s%s\n", line_start, report->notice);
    if (!report->base && report_memory_advice(report))
        buffer_format(text, "%s%s\n", line_start, report_memory_advice(report));
    if (!report->base)
        return;

    struct report base = report_of_base(report);
    AUTO_FREE char *base_start = memory_format("%sbase: ", line_start);
    describe_side(&base, comparison->base_total, base_start, text);
    buffer_append_text(text, base_start);
    report_describe_scaling(report, comparison, text);
    vector_push(text, '\n');

    for (const char *line = report->remarks; line && *line; line = strchr(line, '\n') + 1)
        buffer_format(text, "%s%.*s\n", line_start, (int)strcspn(line, "\n"), line);
}
