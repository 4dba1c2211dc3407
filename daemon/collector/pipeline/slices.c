#include "daemon/collector/pipeline/slices.h"

#include "lib/base/clock.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/derived/types.h"

#define CUT_LIMIT 1024
#define CLOCK_STEP_THRESHOLD ((long long)(50 * MILLISECOND))
#define TIMELINE_SLICE_LENGTH (250 * MILLISECOND)
/* For all slices, open and sealed. An entry takes from 8 to 64 bytes. */
#define ENTRY_BUDGET (2U << 20)
#define FOLDED_ENTRY_LIMIT (64U << 10)
/* With this many totals and counts, a slice is worth its wake-ups. */
#define GROWTH_LIMIT 4096

/* What may wait for a front end that has fallen behind. Past any, only amounts are kept. */
#define SEALED_SLICE_LIMIT 120
#define SEALED_EVENT_LIMIT (8U << 20)
#define SEALED_COUNTS_LIMIT (128U << 10)

/* A few tenants can fill a few slices. When this many take the budget, the front end is to blame.
 */
#define BACKLOG_SLICES 10
#define BACKLOG_ENTRIES (ENTRY_BUDGET / 4 * 3)

#define NAME_IF_MEASURED(ID, type, unit, source, captures, follows_rate, ...) \
    if (measures & MEASURE_##ID) \
        streams[SOURCE_##ID] = (struct slice_stream){type, unit, 0, follows_rate};

void slice_streams_name(struct slice_stream *streams, uint32_t measures)
{
    STREAMS(NAME_IF_MEASURED)
}

static uint64_t next_multiple(const struct slices *slices, uint64_t time, uint64_t step)
{
    return time + step - (time - slices->origin) % step;
}

uint64_t slices_next_boundary(const struct slices *slices, uint64_t time)
{
    uint64_t end = next_multiple(slices, time, slices->settings.window);
    size_t next_cut = vector_partition_point(&slices->cuts, cut, *cut <= time);

    if (next_cut < slices->cuts.count)
        end = MINIMUM(end, slices->cuts.items[next_cut]);
    return slices->stop_time > time ? MINIMUM(end, slices->stop_time) : end;
}

uint64_t slices_next_due(const struct slices *slices, uint64_t time)
{
    size_t index = vector_partition_point(&slices->open, slice, (*slice)->end <= time);

    return index < slices->open.count ? slices->open.items[index]->end : time;
}

static void lengthen(const struct slices *slices, struct slice *slice)
{
    uint64_t step = slice->keeps_events ? TIMELINE_SLICE_LENGTH : SECOND;
    uint64_t boundary = slices_next_boundary(slices, slice->end);

    slice->end = MINIMUM(next_multiple(slices, slice->end, step), boundary);
    slice->ends_at_boundary = slice->end == boundary;
}

static bool may_grow(const struct slices *slices, const struct slice *slice)
{
    return slices->settings.may_grow && !slice->is_urgent && slice->begin >= slices->flushed_at &&
           slice->end < slices_next_boundary(slices, slice->begin) &&
           slice->end - slice->begin <= (LONGEST_SLICE_SECONDS - 1) * SECOND &&
           slice->profile->totals.count + slice->counts.count < GROWTH_LIMIT;
}

struct slice *slice_create(struct budgets *budgets)
{
    struct slice *slice = NEW(struct slice);

    table_init_keyed(&slice->counts_places, offsetof(struct counts_place, number));
    slice->profile = profile_create();
    ledger_init(&slice->ledger, budgets);
    return slice;
}

static void open_slice(struct slices *slices, uint64_t begin)
{
    struct slice *slice = slice_create(&slices->budgets);

    slice->begin = slice->end = begin;
    slice->keeps_events = slices->settings.keeps_events;
    lengthen(slices, slice);
    for (size_t source = 0; source < SOURCE_LIMIT; source++) {
        const struct slice_stream *stream = &slices->settings.streams[source];

        if (stream->type)
            slice->streams[source] =
                profile_add_stream(slice->profile, stream->type, stream->unit, stream->period);
    }
    vector_push(&slices->open, slice);

    size_t passed = vector_partition_point(&slices->cuts, cut, *cut <= begin);
    vector_remove(&slices->cuts, 0, passed);
}

void slices_init(struct slices *slices, struct slice_settings settings, uint64_t now)
{
    *slices = (struct slices){settings, .origin = now, .latest = now, .stop_time = FOREVER};
    budgets_init(&slices->budgets, ENTRY_BUDGET, "the collector's memory");
    open_slice(slices, now);
}

static void destroy_all(struct slice_list *list)
{
    vector_for_each(list, slice)
        slice_destroy(*slice);
    vector_deinit(list);
}

void slices_deinit(struct slices *slices)
{
    destroy_all(&slices->open);
    destroy_all(&slices->sealed);
    budgets_deinit(&slices->budgets);
    vector_deinit(&slices->cuts);
}

static struct slice *newest(const struct slice_list *list)
{
    return list->count > 0 ? list->items[list->count - 1] : NULL;
}

/* Returns the time at which the cut could be made. */
static uint64_t shorten_newest(struct slices *slices, uint64_t time)
{
    struct slice *slice = newest(&slices->open);

    time = MAXIMUM(time, slices->latest + 1);
    if (slice && time <= slice->end) {
        slice->end = time;
        slice->ends_at_boundary = true;
    }
    return time;
}

void slices_cut(struct slices *slices, uint64_t time)
{
    if (time <= slices->latest || slices->cuts.count == CUT_LIMIT) {
        slices_flush(slices);
        return;
    }

    size_t index = vector_partition_point(&slices->cuts, cut, *cut < time);
    vector_splice(&slices->cuts, index, 0, &time, 1);
    shorten_newest(slices, time);
}

void slices_flush(struct slices *slices)
{
    struct slice *slice = newest(&slices->open);

    slices->flushed_at = MAXIMUM(clock_now(), slices->latest + 1);
    if (slice && slices->flushed_at < slice->end) {
        slice->end = slices->flushed_at;
        slice->ends_at_boundary = false;
    }
}

void slices_stop(struct slices *slices, uint64_t time)
{
    slices->stop_time = MINIMUM(slices->stop_time, shorten_newest(slices, time));
}

struct slice *slices_at(struct slices *slices, uint64_t time)
{
    if (time >= slices->stop_time || slices->open.count == 0)
        return NULL;

    slices->latest = MAXIMUM(slices->latest, time);
    for (struct slice *last; (last = newest(&slices->open))->end <= time;) {
        if (may_grow(slices, last))
            lengthen(slices, last);
        else
            open_slice(slices, last->end);
    }

    return slices->open.items[vector_partition_point(&slices->open, slice, (*slice)->end <= time)];
}

static bool is_front_end_behind(const struct slices *slices)
{
    size_t entries = 0;
    size_t events = 0;
    size_t counts = 0;

    vector_for_each(&slices->sealed, slice) {
        entries += profile_entries((*slice)->profile);
        events += (*slice)->events.events.count;
        counts += (*slice)->counts.count;
    }
    return slices->sealed.count >= SEALED_SLICE_LIMIT ||
           (slices->sealed.count >= BACKLOG_SLICES && entries >= BACKLOG_ENTRIES) ||
           events >= SEALED_EVENT_LIMIT || counts >= SEALED_COUNTS_LIMIT;
}

/* Replaces the events of both with one mark in the first, which by now covers both. */
static void fold_events(struct slice *first, const struct slice *second)
{
    struct trace_overflow lost = {first->begin, first->end};

    vector_for_each(&first->events.events, event)
        lost.count += trace_chunk_events_in(event);
    vector_for_each(&second->events.events, event)
        lost.count += trace_chunk_events_in(event);

    trace_chunk_deinit(&first->events);
    trace_chunk_mark(&first->events, lost, loss_text(LOSS_FRONT_END_BEHIND));
}

/* Adds a slice's amounts to the newest sealed one, which then keeps only its own amounts too. */
static void fold_into_newest(struct slices *slices, struct slice *slice)
{
    struct slice *last = newest(&slices->sealed);
    struct profile *amounts = profile_create();

    amounts->entry_limit = FOLDED_ENTRY_LIMIT;
    profile_merge_as_lost(amounts, last->profile, LOSS_FRONT_END_BEHIND);
    profile_merge_as_lost(amounts, slice->profile, LOSS_FRONT_END_BEHIND);

    profile_release(last->profile);
    last->profile = profile_seal(amounts);
    ledger_restart(&last->ledger);
    ledger_settle(&last->ledger, last->profile);
    last->end = slice->end;
    fold_events(last, slice);
    last->ends_window |= slice->ends_window;
    last->profile->incidents[LOSS_SWITCH_MISSED] += slice->counts.count;
    slice_destroy(slice);
}

static void seal_slice(struct slices *slices, struct slice *slice)
{
    uint64_t offset = clock_to_unix(0);

    /* Two clocks cannot be read at once, and slices should adjoin unless the time has been set. */
    if (llabs((long long)(offset - slices->unix_offset)) > CLOCK_STEP_THRESHOLD)
        slices->unix_offset = offset;

    for (size_t source = 0; source < SOURCE_LIMIT; source++) {
        const struct slice_stream *named = &slices->settings.streams[source];
        struct profile_stream *stream = &slice->profile->streams.items[slice->streams[source]];

        if (named->follows_rate)
            stream->period = slices->period;
        if (named->type && profile_type_is_level(named->type) && slice->ends_at_boundary &&
            !(slice->unread_levels >> source & 1))
            stream->level_time = slice->end + slices->unix_offset;
    }
    slice->ends_window = (slice->end - slices->origin) % slices->settings.window == 0;
    profile_cover(slice->profile, slice->begin + slices->unix_offset,
                  slice->end + slices->unix_offset);
    ledger_settle(&slice->ledger, profile_seal(slice->profile));
    trace_chunk_mark(&slice->events, slice->dropped_events, loss_text(LOSS_PROFILE_FULL));

    if (is_front_end_behind(slices))
        fold_into_newest(slices, slice);
    else
        vector_push(&slices->sealed, slice);
}

void slices_advance(struct slices *slices, uint64_t time)
{
    const struct slice *last = newest(&slices->open);

    /* It grows before the second's samples are added, which may then show that it should not have.
     */
    if (last && last->is_urgent && last->end - last->begin > SECOND &&
        last->begin >= slices->flushed_at)
        slices_flush(slices);

    while (slices->open.count > 0) {
        struct slice *slice = slices->open.items[0];

        if (slice->end > time || slice->pending_count > 0)
            return;
        vector_remove(&slices->open, 0, 1);
        seal_slice(slices, slice);
    }
}

struct slice *slices_take(struct slices *slices)
{
    if (slices->sealed.count == 0)
        return NULL;

    struct slice *slice = slices->sealed.items[0];
    vector_remove(&slices->sealed, 0, 1);
    return slice;
}

void slice_destroy(struct slice *slice)
{
    profile_release(slice->profile);
    ledger_deinit(&slice->ledger);
    vector_deinit(&slice->counts);
    table_deinit(&slice->counts_places);
    trace_chunk_deinit(&slice->events);
    vector_deinit(&slice->mixed);
    free(slice);
}
