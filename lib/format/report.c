#include "lib/format/report.h"

#include <inttypes.h>

#include "lib/format/amount.h"
#include "lib/profile/diff.h"
#include "lib/profile/narrow.h"
#include "lib/profile/summary.h"
#include "lib/profile/types.h"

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

void comparison_init(struct comparison *comparison, const struct report *report,
                     bool is_for_reading)
{
    bool narrows = is_for_reading && hides_kernel_threads(report);
    struct profile *owned = narrows ? profile_without_idle_kernel(report->profile) : NULL;

    *comparison = (struct comparison){
        .stream = report->stream,
        .type = type_of(report),
        .unit = unit_of(report),
        .base_scale = 1,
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

    if (report->normalizes && comparison->base_total && comparison->total)
        comparison->base_scale = (double)comparison->total / (double)comparison->base_total;
}

void comparison_deinit(struct comparison *comparison)
{
    profile_release(comparison->owned);
}

uint64_t comparison_scale_base(const struct comparison *comparison, uint64_t value, uint64_t *seen)
{
    if (comparison->base_scale == 1)
        return value;

    unsigned __int128 before = (unsigned __int128)*seen * comparison->total;
    *seen += value;
    unsigned __int128 after = (unsigned __int128)*seen * comparison->total;
    return (uint64_t)(after / comparison->base_total - before / comparison->base_total);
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

void report_describe_quality(const struct report *report, struct buffer *text)
{
    struct profile_summary summary = {0};

    profile_summarize(report->profile, report->stream, &summary);
    if (!report->has_unknown_losses || summary.by_reason[LOSS_NONE] < summary.samples)
        profile_summary_describe(&summary, text);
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

static void add_line(struct buffer *line, const char *line_start, struct buffer *text)
{
    if (line->count == 0)
        return;

    buffer_append_text(text, line_start);
    buffer_append_printable(text, buffer_text(line));
    vector_push(text, '\n');
    line->count = 0;
}

static void describe_side(const struct report *report, uint64_t total, const char *line_start,
                          struct buffer *text)
{
    const struct profile *profile = report->profile;
    AUTO_BUFFER struct buffer line = {0};

    buffer_format(&line, "%s: %s", type_of(report),
                  amount_format((double)total, unit_of(report)).text);
    if (profile->end > profile->begin)
        buffer_format(&line, " in the %s",
                      units_format_duration(profile->end - profile->begin).text);
    if (profile->end > profile->begin && profile->begin)
        buffer_format(&line, " from %s", units_format_time(profile->begin).text);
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
    if (!report->base)
        return;

    struct report base = report_of_base(report);
    AUTO_FREE char *base_start = memory_format("%sbase: ", line_start);
    describe_side(&base, comparison->base_total, base_start, text);
    if (report->normalizes)
        buffer_format(text, "%sscaled to the same total\n", base_start);
}
