#include "lib/profile/summary.h"

#include <inttypes.h>

#include "lib/base/input/units.h"
#include "lib/profile/memory.h"

void profile_summarize(const struct profile *profile, uint32_t stream,
                       struct profile_summary *summary)
{
    AUTO_PROFILE_WEIGHTS struct profile_weights weights = profile_weights_make(profile, stream);
    bool counts_blocks = profile_stream_columns(profile, stream);

    summary->is_memory |= weights.is_memory[stream];
    profile_for_each(&profile->totals, total) {
        if (stream ? total->stream != stream : weights.is_memory[total->stream])
            continue;

        summary->samples += profile_weights_get(&weights, total);
        summary->value += total->value;
        summary->blocks += counts_blocks ? total->count : 0;
        summary->by_reason[total->loss] += profile_weights_get(&weights, total);
    }

    for (size_t reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++)
        summary->by_reason[reason] += profile->incidents[reason];
}

uint64_t profile_summary_count(const struct profile_summary *summary, enum loss_class class)
{
    uint64_t count = 0;

    for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
        if (loss_class(reason) == class)
            count += summary->by_reason[reason];
    }
    return count;
}

static void describe_class(const struct profile_summary *summary, enum loss_class class,
                           const char *heading, struct buffer *text)
{
    for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
        if (loss_class(reason) != class || summary->by_reason[reason] == 0)
            continue;

        buffer_append_text(text, heading);
        if (summary->is_memory && class != LOSS_CLASS_INCIDENT)
            buffer_append_text(text, units_format_size((double)summary->by_reason[reason]).text);
        else
            buffer_format(text, "%" PRIu64, summary->by_reason[reason]);
        buffer_format(text, " (%s)", loss_text(reason));
        heading = ", ";
    }
}

/* Rounded down, so that 100.0% means every one. */
static void describe_share(uint64_t part, uint64_t whole, struct buffer *text)
{
    uint64_t permille = (uint64_t)((unsigned __int128)part * 1000 / whole);

    buffer_format(text, "%" PRIu64 ".%" PRIu64 "%%", permille / 10, permille % 10);
}

static void describe_names(const struct naming_summary *naming, struct buffer *text)
{
    AUTO_BUFFER struct buffer gap = {0};

    buffer_append_text(text, "; ");
    describe_share(naming->named, naming->samples, text);
    buffer_append_text(text, " named");

    naming_describe_largest_gap(naming, &gap);
    if (gap.count > 0)
        buffer_format(text, " (%s)", buffer_text(&gap));
}

static void describe_amount(const struct profile_summary *summary, struct buffer *text)
{
    if (summary->is_memory)
        buffer_append_text(text, units_format_size((double)summary->value).text);
    else
        buffer_format(text, "%" PRIu64 " sample%s", summary->samples,
                      summary->samples == 1 ? "" : "s");

    if (summary->blocks > 0)
        buffer_format(text, " in about %" PRIu64 " block%s", summary->blocks,
                      summary->blocks == 1 ? "" : "s");
}

void profile_summary_describe(const struct profile_summary *summary, struct buffer *text)
{
    describe_amount(summary, text);
    if (summary->samples > 0) {
        buffer_append_text(text, ", ");
        describe_share(summary->by_reason[LOSS_NONE], summary->samples, text);
        buffer_append_text(text, summary->is_memory ? " of it with whole stacks" : " whole stacks");
    }

    describe_class(summary, LOSS_CLASS_TRUNCATED, "; truncated: ", text);
    describe_class(summary, LOSS_CLASS_LOST, "; lost: ", text);
    describe_class(summary, LOSS_CLASS_INCIDENT, "; incidents: ", text);
    if (profile_summary_count(summary, LOSS_CLASS_LOST) == 0 &&
        profile_summary_count(summary, LOSS_CLASS_INCIDENT) == 0)
        buffer_append_text(text, "; nothing lost");
    if (summary->naming.samples > 0)
        describe_names(&summary->naming, text);
}
