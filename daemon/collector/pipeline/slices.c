#include "daemon/collector/pipeline/slices.h"

#include "lib/base/clock.h"
#include "lib/profile/builder.h"
#include "lib/profile/merge.h"
#include "lib/profile/types.h"

#define CUT_LIMIT 1024
#define CLOCK_STEP_THRESHOLD ((long long)(50 * MILLISECOND))
#define TIMELINE_SLICE_LENGTH (250 * MILLISECOND)
#define SLICE_ENTRY_LIMIT (1U << 20)
/* With this many totals and counts, a slice is worth its wake-ups. */
#define GROWTH_LIMIT 4096

/* What may wait for a front end that has fallen behind. Past any, only amounts are kept. */
#define SEALED_SLICE_LIMIT 120
#define SEALED_STACK_LIMIT (2U << 20)
#define SEALED_EVENT_LIMIT (8U << 20)
#define SEALED_COUNTS_LIMIT (128U << 10)

static uint64_t next_multiple(const struct slices *slices, uint64_t time, uint64_t step)
{
    return time + step - (time - slices->origin) % step;
}

/* Where a window next ends, or the front end wants a cut or the stop. */
static uint64_t next_boundary(const struct slices *slices, uint64_t time)
{
    uint64_t end = next_multiple(slices, time, slices->request->window);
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

static void add_streams(const struct request *request, struct slice *slice)
{
    for (enum sample_source source = 0; source < SOURCE_LIMIT; source++) {
        const char *type = request_type_of(request, source);
        const struct event *event = source >= SOURCE_FIRST_EVENT && source < SOURCE_FIRST_PROBE
                                        ? &request->events[source - SOURCE_FIRST_EVENT]
                                        : NULL;
        bool is_time = event ? event_is_clock(event) : source < SOURCE_FIRST_EVENT;

        if (type)
            slice->streams[source] = profile_add_stream(
                slice->profile, type, is_time ? PROFILE_UNIT_TIME : PROFILE_UNIT_COUNT,
                event ? event->period : 0);
    }
}

static void set_end(const struct slices *slices, struct slice *slice, uint64_t end,
                    bool is_boundary)
{
    slice->end = end;
    slice->needs_waits = (slices->request->measures & MEASURE_WAITS) && is_boundary;
    if (slices->request->measures & MEASURE_COUNTS)
        slice->counts_due = MINIMUM(slice->counts_due, end);
}

static void lengthen(const struct slices *slices, struct slice *slice)
{
    uint64_t step = slice->timeline.is_taken ? TIMELINE_SLICE_LENGTH : SECOND;
    uint64_t boundary = next_boundary(slices, slice->end);
    uint64_t end = MINIMUM(next_multiple(slices, slice->end, step), boundary);

    set_end(slices, slice, end, end == boundary);
}

static bool may_grow(const struct slices *slices, const struct slice *slice)
{
    return slices->request->lets_slices_grow && !slice->is_urgent &&
           slice->begin >= slices->flushed_at && slice->end < next_boundary(slices, slice->begin) &&
           slice->end - slice->begin <= (LONGEST_SLICE_SECONDS - 1) * SECOND &&
           slice->profile->totals.count + slice->counts.count < GROWTH_LIMIT;
}

static void open_slice(struct slices *slices, uint64_t begin)
{
    struct slice *slice = NEW(struct slice);

    *slice = (struct slice){begin, begin, .counts_due = FOREVER};
    slice->timeline.is_taken = slices->request->measures & MEASURE_TIMELINE;
    lengthen(slices, slice);
    table_init_keyed(&slice->counts_places, offsetof(struct counts_place, number));
    slice->profile = profile_create();
    slice->profile->entry_limit = SLICE_ENTRY_LIMIT;
    add_streams(slices->request, slice);
    vector_push(&slices->open, slice);

    size_t passed = vector_partition_point(&slices->cuts, cut, *cut <= begin);
    vector_remove(&slices->cuts, 0, passed);
}

void slices_init(struct slices *slices, const struct request *request, uint64_t now)
{
    *slices = (struct slices){request, .origin = now, .latest = now, .stop_time = FOREVER};
    open_slice(slices, now);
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
    if (slice && time <= slice->end)
        set_end(slices, slice, time, true);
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
    if (slice && slices->flushed_at < slice->end)
        set_end(slices, slice, slices->flushed_at, false);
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

struct slice *slices_for_wait(struct slices *slices, uint64_t begin, uint64_t end)
{
    struct slice *last = slices_at(slices, MINIMUM(end, slices->stop_time - 1));

    vector_for_each(&slices->open, slice) {
        if ((*slice)->needs_waits && begin < (*slice)->end && (*slice)->end <= end)
            return *slice;
    }
    return begin < slices->stop_time ? last : NULL;
}

static bool is_front_end_behind(const struct slices *slices)
{
    size_t stacks = 0;
    size_t events = 0;
    size_t counts = 0;

    vector_for_each(&slices->sealed, slice) {
        stacks += (*slice)->profile->stacks.count;
        events += (*slice)->timeline.chunk.events.count;
        counts += (*slice)->counts.count;
    }
    return slices->sealed.count >= SEALED_SLICE_LIMIT || stacks >= SEALED_STACK_LIMIT ||
           events >= SEALED_EVENT_LIMIT || counts >= SEALED_COUNTS_LIMIT;
}

/* Adds a slice's amounts to the newest sealed one, which then keeps only its own amounts too. */
static void fold_into_newest(struct slices *slices, struct slice *slice)
{
    struct slice *last = newest(&slices->sealed);
    struct profile *amounts = profile_create();

    amounts->entry_limit = SLICE_ENTRY_LIMIT / 16;
    profile_merge_as_lost(amounts, last->profile, LOSS_FRONT_END_BEHIND);
    profile_merge_as_lost(amounts, slice->profile, LOSS_FRONT_END_BEHIND);

    profile_release(last->profile);
    last->profile = profile_seal(amounts);
    last->end = slice->end;
    timeline_fold(last, slice);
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

    for (size_t source = 0; source < SOURCE_GPU; source++) {
        if (slice->streams[source])
            slice->profile->streams.items[slice->streams[source]].period = slices->period;
    }
    slice->ends_window = (slice->end - slices->origin) % slices->request->window == 0;
    profile_cover(slice->profile, slice->begin + slices->unix_offset,
                  slice->end + slices->unix_offset);
    profile_seal(slice->profile);
    timeline_seal(slice);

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

        if (slice->end > time || slice->pending_count > 0 || slice->needs_waits ||
            slice->counts_due != FOREVER)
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
    vector_deinit(&slice->counts);
    table_deinit(&slice->counts_places);
    trace_chunk_deinit(&slice->timeline.chunk);
    free(slice);
}
