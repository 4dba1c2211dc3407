/* The profile of a part of a trace. */
#include "lib/base/log.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/derived/types.h"
#include "lib/trace/export/export.h"

#define STREAM_LIMIT 4096

/* Of one total: what its events add up to, and the selection's part of that. */
struct claim {
    uint64_t value;
    uint64_t selected_value;
    uint32_t events;
    uint32_t selected_events;
};

static struct claim *claim_totals(const struct trace_stretch *stretch,
                                  const struct trace_selection *selection)
{
    struct claim *claims = NEW_ARRAY(struct claim, stretch->profile->totals.count);

    vector_for_each(&stretch->chunk.events, event) {
        struct claim *claim = &claims[event->total];
        if (event->total == 0)
            continue;

        claim->value += event->value;
        claim->events++;
        if (!trace_selects_thread(selection, event->pid, event->tid))
            continue;

        struct trace_interval interval = trace_event_interval(event);
        claim->selected_value += trace_selection_share(selection, interval, event->value);
        claim->selected_events += trace_selection_clip(selection, &interval);
    }
    return claims;
}

/* Time that lacks the label may be what was asked for, so it stays visible. */
static bool may_be_one_of(const struct profile *profile, const struct profile_total *total,
                          const char *key, const struct number_list *ids)
{
    const struct profile_label *label = profile_find_label(profile, total->labels, key);

    return ids->count == 0 || !label || number_list_has(ids, label->number);
}

static uint64_t scale(uint64_t number, uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)(((unsigned __int128)number * part + whole / 2) / whole) : 0;
}

/* What no event accounts for, such as lost time, is taken to be spread over the stretch. */
static struct profile_total select_part(const struct trace_stretch *stretch,
                                        const struct trace_selection *selection,
                                        const struct profile_total *total, struct claim claim)
{
    struct trace_interval whole = {stretch->begin, stretch->end};
    struct profile_total part = *total;
    bool takes_rest = may_be_one_of(stretch->profile, total, "pid", &selection->pids) &&
                      may_be_one_of(stretch->profile, total, "tid", &selection->tids);
    uint64_t rest = takes_rest ? total->value - MINIMUM(claim.value, total->value) : 0;

    part.value = claim.selected_value + trace_selection_share(selection, whole, rest);
    part.value = MINIMUM(part.value, total->value);
    if (total->value > 0)
        part.count = scale(total->count, part.value, total->value);
    else if (claim.events > 0)
        part.count = scale(total->count, claim.selected_events, claim.events);
    else
        part.count = takes_rest ? trace_selection_share(selection, whole, total->count) : 0;

    /* A part of one wait is still a sample. */
    if (part.count == 0 && total->count > 0 && part.value > 0)
        part.count = 1;
    return part;
}

static uint32_t *copy_streams(struct profile *target, const struct profile *source, bool overlaps)
{
    uint64_t incidents[LOSS_COUNT];

    memcpy(incidents, target->incidents, sizeof(incidents));
    uint32_t *streams = profile_copy_outline(target, source);
    if (!overlaps)
        memcpy(target->incidents, incidents, sizeof(incidents));
    return streams;
}

static void add_stretch(struct profile *target, const struct trace_stretch *stretch,
                        const struct trace_selection *selection, const struct profile_types *types)
{
    const struct profile *source = stretch->profile;
    bool overlaps =
        trace_selection_clip(selection, &(struct trace_interval){stretch->begin, stretch->end});
    AUTO_FREE uint32_t *streams = copy_streams(target, source, overlaps);
    AUTO_FREE struct claim *claims = claim_totals(stretch, selection);
    AUTO_COPIER struct profile_copier copier;

    profile_copier_init(&copier, target, source);
    profile_for_each(&source->totals, total) {
        struct profile_total part =
            select_part(stretch, selection, total, claims[total - source->totals.items]);

        if ((part.value == 0 && part.count == 0) ||
            !profile_types_need(types,
                                profile_string(source, source->streams.items[part.stream].type)))
            continue;

        part.stream = streams[part.stream];
        if (profile_is_full(target)) {
            part.labels = 0;
            profile_add_lost(target, part, LOSS_PROFILE_FULL);
        } else {
            profile_add_total(target, profile_copy_total(&copier, part));
        }
    }
}

static int check_type(const struct profile *profile, const char *type)
{
    bool has_waits = profile_find_stream(profile, PROFILE_TYPE_OFFCPU);
    AUTO_BUFFER struct buffer names = {0};

    if (profile_find_stream(profile, type) || (has_waits && strcmp(type, PROFILE_TYPE_WALL) == 0))
        return 0;

    buffer_append_text(&names, has_waits ? PROFILE_TYPE_WALL : "");
    profile_for_each(&profile->streams, stream)
        buffer_format(&names, "%s%s", names.count ? ", " : "",
                      profile_string(profile, stream->type));
    return log_error(-EINVAL, "--type: the trace has no profile of the type '%s'; it has %s", type,
                     names.count ? buffer_text(&names) : "none at all");
}

/* Amounts in two units cannot be added up, and showing only one would hide the rest. */
static int check_units(const struct profile *profile, const struct profile_types *types)
{
    const char *unit = profile_types_has(types, PROFILE_TYPE_WALL) ? PROFILE_UNIT_TIME : NULL;

    profile_for_each(&profile->streams, stream) {
        if (!profile_types_need(types, profile_string(profile, stream->type)))
            continue;
        if (unit && strcmp(unit, profile_string(profile, stream->unit)) != 0)
            return log_error(-EBADMSG, "the trace is damaged, because its units are inconsistent; "
                                       "copy or record it again");
        unit = profile_string(profile, stream->unit);
    }
    return 0;
}

int trace_export_profile(struct trace_export *job, const char *type, struct profile **profile)
{
    const struct trace_header *header = trace_reader_header(job->reader);
    AUTO_PROFILE struct profile *sum = profile_create();
    struct profile_types types = {0};

    if (profile_types_add(&types, type ? type : PROFILE_TYPE_WALL))
        return log_error(-EINVAL, "--type: '%s' is too long to be a type", type);

    for (const struct trace_stretch *stretch; (stretch = trace_reader_next(job->reader));) {
        add_stretch(sum, stretch, job->selection, &types);
        if (sum->streams.count > STREAM_LIMIT)
            return log_error(-E2BIG,
                             "the trace has more than %d types of profile, which is the limit",
                             STREAM_LIMIT);
    }

    int error = trace_reader_report(job->reader);
    if (!error)
        error = trace_selection_check(job->selection, job->reader);
    if (!error && type)
        error = check_type(sum, type);
    if (!error)
        error = check_units(sum, &types);
    if (error)
        return error;
    if (!type && !profile_find_stream(sum, PROFILE_TYPE_OFFCPU))
        types = (struct profile_types){1, {PROFILE_TYPE_CPU}};

    struct trace_interval covered = {header->origin, trace_reader_progress(job->reader)->end};
    trace_selection_clip(job->selection, &covered);
    sum->begin = header->unix_origin + (covered.begin - header->origin);
    sum->end = header->unix_origin + (covered.end - header->origin);

    job->has_matched = sum->totals.count > 1;
    *profile = profile_select(sum, &types);
    return 0;
}
