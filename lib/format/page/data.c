/* What the page is told about a report, besides its tables. */
#include "lib/base/clock.h"
#include "lib/format/encoding/json.h"
#include "lib/format/page/hues.h"
#include "lib/format/page/page.h"
#include "lib/format/page/tables.h"
#include "lib/profile/derived/diff.h"
#include "lib/profile/derived/types.h"
#include "lib/profile/derived/view.h"
#include "lib/profile/summary.h"
#include "lib/profile/waits/pools.h"

static json_t *describe_range(uint64_t begin, uint64_t end)
{
    return json_pack("[ff]", (double)begin / MILLISECOND, (double)end / MILLISECOND);
}

static json_t *describe_stream(const struct report *report)
{
    const struct profile *profile = report->profile;
    const struct profile_stream *stream = &profile->streams.items[report->stream];
    const char *type = profile_string(profile, stream->type);
    AUTO_BUFFER struct buffer quality = {0};
    struct profile_summary summary = {0};

    report_describe_quality(report, &quality);
    profile_summarize(profile, report->stream, &summary);
    return json_pack(
        "{ss ss ss sb sb sb sf}", "type", type, "unit", profile_string(profile, stream->unit),
        "quality", buffer_text(&quality), "isWaiting", profile_type_is_waiting(type), "hasLoss",
        profile_summary_count(&summary, LOSS_CLASS_LOST) > 0, "isLevel",
        stream->level_time || profile_type_is_level(type), "readAt",
        stream->level_time > PROFILE_UNDATED ? (double)stream->level_time / MILLISECOND : 0.0);
}

/* The base's streams come in the order of the profile's. */
static json_t *describe_side(const struct report *report, bool is_base)
{
    struct report side = is_base ? report_of_base(report) : *report;
    json_t *streams = json_array();
    json_t *gaps = json_array();

    for (uint32_t stream = 1; stream < report->profile->streams.count; stream++) {
        struct report part = *report;

        part.stream = stream;
        if (is_base)
            part = report_of_base(&part);
        if (!report->stream || stream == report->stream)
            json_array_append_new(streams, describe_stream(&part));
    }

    vector_for_each(&side.gaps, gap)
        json_array_append_new(gaps, describe_range(gap->begin, gap->end));
    return json_pack(
        "{so so sf so}", "range", describe_range(side.profile->begin, side.profile->end), "gaps",
        gaps, "coveredTime", (double)(is_base ? report->base_covered_time : report->covered_time),
        "streams", streams);
}

/* The values of --frames other than all. */
static json_t *describe_views(void)
{
    json_t *views = json_array();

    for (enum frame_view view = VIEW_MANAGED; view < VIEW_COUNT; view++) {
        const struct runtime_terms *runtime = profile_view_runtime(view);

        json_array_append_new(views,
                              json_pack("{ss ss ss ss si si}", "name", profile_view_name(view),
                                        "language", runtime ? runtime->language : "Managed",
                                        "module", runtime ? runtime->module : "", "bareMarker",
                                        profile_view_bare_marker(view), "hue",
                                        hue_of_runtime(runtime), "bit", VIEW_BIT(view)));
    }
    return views;
}

static json_t *describe_causes(void)
{
    json_t *causes = json_array();

    for (size_t i = 0; i < ARRAY_SIZE(cause_colours); i++)
        json_array_append_new(causes, json_pack("{ss si si}", "name", cause_colours[i].name, "hue",
                                                cause_colours[i].hue, "saturation",
                                                cause_colours[i].saturation));
    return causes;
}

/* Pairs of a thread's name and its pool's, where those differ. */
static json_t *describe_pools(const struct profile *profile)
{
    AUTO_THREAD_POOLS struct thread_pools pools;
    json_t *pairs = json_array();

    thread_pools_init(&pools, profile);
    for (uint32_t i = 1; i < profile->strings.offsets.count; i++) {
        const char *pool = string_table_get(&pools.names, pools.by_thread[i]);

        if (*pool && strcmp(pool, profile_string(profile, i)) != 0)
            json_array_append_new(pairs, json_pack("[ss]", profile_string(profile, i), pool));
    }
    return pairs;
}

void page_write_data(const struct report *report, struct buffer *output)
{
    AUTO_PROFILE struct profile *pair =
        report->base ? profile_pair(report->profile, report->base) : NULL;
    const struct profile *profile = pair ? pair : report->profile;
    AUTO_FREE uint32_t *stream_numbers = NEW_ARRAY(uint32_t, profile->streams.count);
    uint32_t own_count = (uint32_t)report->profile->streams.count - 1;
    uint32_t shown = 0;

    for (uint32_t stream = 1; stream < profile->streams.count; stream++) {
        if (!report->stream || stream == report->stream || stream == report->stream + own_count)
            stream_numbers[stream] = ++shown;
    }

    vector_push(output, '{');
    json_append(output,
                json_pack("{so ss so so? ss so sb sb so so so}", "title",
                          json_text(report->title ? report->title : ""), "notice",
                          report->notice ? report->notice : "", "current",
                          describe_side(report, false), "base",
                          pair ? describe_side(report, true) : NULL, "scaling",
                          scaling_name(report->scaling), "remarks",
                          json_text(report->remarks ? report->remarks : ""), "matchesByName",
                          report->matches_by_name || pair, "showsKernelThreads",
                          report->shows_kernel_threads, "views", describe_views(), "causes",
                          describe_causes(), "pools", describe_pools(profile)),
                JSON_EMBED);
    vector_push(output, ',');
    page_tables_write(profile, stream_numbers, output);
    vector_push(output, '}');
}
