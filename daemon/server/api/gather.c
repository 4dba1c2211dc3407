#include "daemon/server/api/gather.h"

#include "daemon/server/api/fitting.h"
#include "lib/base/clock.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/derived/owner.h"

#define RANGE_DAY_LIMIT 366

/* The newest moments are still on their way, and are no gap. */
#define ARRIVAL_DELAY (3 * SECOND)
#define SHORTEST_GAP (10 * MILLISECOND)

void gathered_deinit(struct gathered *gathered)
{
    profile_release(gathered->profile);
    vector_deinit(&gathered->gaps);
    vector_deinit(&gathered->covered);
    *gathered = (struct gathered){0};
}

/* One side of an answer while it grows. */
struct side {
    struct request *request;
    /* How many sides share the lane. */
    size_t count;
};

static struct side side_of(struct request *request, const struct query *query)
{
    return (struct side){request, query->base.has_begin ? 2 : 1};
}

static bool fit(void *context, struct profile **merged)
{
    const struct side *side = context;

    return fitting_fit(side->request, merged, request_room(side->request) / side->count);
}

static bool add_part(struct side *side, const struct query *query, const struct profile *part,
                     struct profile **merged)
{
    AUTO_TURN struct turn turn = history_turn(side->request->feed->keeper.history);

    turn_take(&turn, profile_bytes(part));
    profile_merge(*merged, part, &query->filter);
    return fit(side, merged);
}

/*
 * A scraper would take a last heap for memory that is still in use. Addresses go too, since the
 * allocations since the start have none, and their stacks must match the heap's.
 */
static struct profile *reduce_for_go(const struct profile *profile)
{
    struct profile *result = profile_create();
    struct profile_filter filter = {0};
    AUTO_COPIER struct profile_copier copier;

    profile_filter_add(&filter, PROFILE_ENDED_KEY, "");
    profile_copier_init(&copier, result, profile);
    copier.drops_addresses = true;
    profile_copy_totals(&copier, &filter);
    profile_filter_deinit(&filter);
    return profile_seal(result);
}

/* A process that had ended before the base's time would seem to have freed its heap since. */
static void drop_last_heaps(const struct query *query, struct profile **base)
{
    uint32_t stream = profile_find_stream(*base, PROFILE_TYPE_LAST_HEAP);

    if (stream && !profile_types_has(&query->types, PROFILE_TYPE_LAST_HEAP)) {
        AUTO_PROFILE struct profile *whole = profile_seal(*base);

        *base = profile_without_stream(whole, stream);
    }
}

/* An empty profile stands at `moment`, and covers no time. */
static struct profile *finish(struct profile *merged, const struct query *query, uint64_t moment)
{
    if (merged->end == 0)
        merged->begin = merged->end = moment;

    AUTO_PROFILE struct profile *present = query->has_go_memory
                                               ? reduce_for_go(profile_seal(merged))
                                               : profile_retain(profile_seal(merged));
    AUTO_PROFILE struct profile *selected = profile_select(present, &query->types);
    AUTO_PROFILE struct profile *allowed =
        query->filter.has_owner ? profile_hide_other_users(selected) : profile_retain(selected);
    return profile_view(allowed, query->view);
}

/* Only what history holds counts, so that asking for everything works. */
bool gather_check_range(struct request *request, struct time_range range)
{
    struct time_range held = history_status(request->feed->keeper.history).range;
    uint64_t begin = MAXIMUM(range.begin, held.begin);

    return MINIMUM(range.end, held.end) <= begin + RANGE_DAY_LIMIT * (86400 * SECOND) ||
           exchange_say(request->exchange, HTTP_BAD_REQUEST,
                        "from: a range may include at most %d days of history", RANGE_DAY_LIMIT);
}

bool gather_refuse(struct request *request, int error)
{
    return error != -ECANCELED &&
           exchange_say(request->exchange, HTTP_UNAVAILABLE,
                        "from: cannot read the history files: %s", strerror(-error));
}

/* A type that is neither recorded now nor found in the range is a mistake, not an empty profile. */
static bool check_types(struct request *request, const struct query *query,
                        const struct profile *stored)
{
    struct query missing = {0};

    for (size_t i = 0; i < query->types.count; i++) {
        const char *type = query->types.names[i];
        bool is_wall = strcmp(type, PROFILE_TYPE_WALL) == 0;

        if (!profile_find_stream(stored, is_wall ? PROFILE_TYPE_OFFCPU : type))
            profile_types_add(&missing.types, type);
    }
    return query_check_types(&missing, request->feed->settings, request->exchange);
}

/*
 * With no range of its own, the new side of a comparison is the last minute, or the future. A level
 * needs only the present, and so leaves the rest of that minute to the base.
 */
static struct time_range range_of_new_side(const struct query *query)
{
    if (query->past.has_begin)
        return query->past.range;

    uint64_t length = SECOND;
    for (size_t i = 0; i < query->types.count; i++)
        length = profile_type_is_level(query->types.names[i]) ? length : 60 * SECOND;
    return query->duration ? (struct time_range){0}
                           : (struct time_range){query->now - length, query->now};
}

/* History has that window only whole, so a part of it could not be kept from the other side. */
static bool is_window_contested(const struct feed *feed, const struct query *query,
                                const struct open_part *part)
{
    uint64_t begin = part->slices.items[0]->begin;
    struct time_range window = {begin, begin + feed->settings->window};

    return query->base.has_begin && range_overlap(window, query->base.range) >= SHORTEST_GAP &&
           range_overlap(window, range_of_new_side(query)) >= SHORTEST_GAP;
}

void gather_open_part(struct request *request, const struct query *query, struct time_range range,
                      const struct rival *rival, struct open_part *part)
{
    struct feed *feed = request->feed;
    bool needs_cut = query_needs_cut(query);
    if (shown_find(&feed->shown, range, needs_cut, part) && !is_window_contested(feed, query, part))
        return;

    open_part_deinit(part);
    *part = (struct open_part){.has_waits = needs_cut};
    part->last_window =
        feed_open_window(feed, range, rival, needs_cut, request->waits_until, &part->slices);
}

static bool gather_past(struct request *request, const struct query *query, struct time_range range,
                        struct rival rival, bool is_base, struct gathered *result)
{
    struct feed *feed = request->feed;
    struct side side = side_of(request, query);
    CLEANUP(open_part_deinit) struct open_part open = {0};
    AUTO_PROFILE struct profile *merged = NULL;
    if (!gather_check_range(request, range))
        return false;

    gather_open_part(request, query, range, &rival, &open);
    struct history_query past = {
        range, open.last_window, {&query->types, &query->filter}, rival, fit, &side};

    int error = history_read(feed->keeper.history, &past, &merged, &result->covered);
    if (error)
        return gather_refuse(request, error);
    if (!check_types(request, query, merged))
        return false;

    vector_for_each(&open.slices, slice) {
        if (query_is_recorded(query, feed->settings)) {
            vector_push(&result->covered, (struct time_range){(*slice)->begin, (*slice)->end});
            if (!add_part(&side, query, *slice, &merged))
                return false;
        }
    }
    if (query->is_for_view && open.slices.count > 0 && merged->totals.count > 1)
        shown_keep(&feed->shown, (struct time_range){merged->begin, merged->end}, &open);

    result->covered_time = range_list_length(&result->covered);
    range_list_join(&result->covered);
    range.end = MINIMUM(range.end, MAXIMUM(query->now - ARRIVAL_DELAY, merged->end));
    range_list_gaps(&result->covered, range, SHORTEST_GAP, &result->gaps);
    history_drop_false_gaps(feed->keeper.history, past.range, &result->gaps);
    if (is_base)
        drop_last_heaps(query, &merged);
    result->profile = finish(merged, query, range.begin);
    return true;
}

bool gather_merged(struct request *request, const struct query *query, struct profile **merged,
                   struct gathered *result)
{
    struct side side = side_of(request, query);
    if (!fit(&side, merged))
        return false;

    struct time_range range = {(*merged)->begin, (*merged)->end};
    if (range.end > range.begin)
        vector_push(&result->covered, range);
    result->covered_time = range.end - range.begin;
    result->profile = finish(*merged, query, query->now);
    return true;
}

/* Leaves only the newest part that has read the heap. */
static void keep_last_heap(struct profile_list *parts)
{
    struct profile *last = NULL;

    vector_for_each(parts, part) {
        if ((*part)->streams.items[profile_find_stream(*part, PROFILE_TYPE_HEAP)].level_time)
            last = *part;
    }

    AUTO_PROFILE struct profile *kept = last ? profile_retain(last) : NULL;
    profile_list_deinit(parts);
    if (kept)
        vector_push(parts, TAKE(kept));
}

static bool gather_last_minute(struct request *request, const struct query *query,
                               struct gathered *result)
{
    AUTO_PROFILE struct profile *merged = profile_create();
    AUTO_PROFILE_LIST struct profile_list parts = {0};
    struct side side = side_of(request, query);

    feed_last_minute(request->feed, request->waits_until, &parts);
    if (query->has_go_memory) {
        keep_last_heap(&parts);
        allocations_read(&request->feed->allocations, &query->filter, merged);
    }
    vector_for_each(&parts, part) {
        if (!add_part(&side, query, *part, &merged))
            return false;
    }
    return gather_merged(request, query, &merged, result);
}

bool gather_profile(struct request *request, const struct query *query, struct gathered *result)
{
    return query->past.has_begin
               ? gather_past(request, query, query->past.range, (struct rival){0}, false, result)
               : gather_last_minute(request, query, result);
}

bool gather_base(struct request *request, const struct query *query, struct gathered *result)
{
    return gather_past(request, query, query->base.range, (struct rival){0}, true, result);
}

/* Returns false if it has made the reply an error, because the other side has all of this one's
 * data. */
static bool note_what_was_yielded(struct request *request, struct gathered *side,
                                  struct time_range asked, const struct gathered *other)
{
    range_list_subtract(&side->gaps, &other->covered);

    vector_for_each(&other->covered, range) {
        if (range_overlap(*range, asked) < SHORTEST_GAP)
            continue;

        side->has_yielded = true;
        if (side->covered_time == 0)
            return exchange_say(
                request->exchange, HTTP_BAD_REQUEST,
                "base_from: the two ranges cannot be distinguished, so there is no difference to "
                "show. Both use the data stored for %s to %s. History keeps older data at a "
                "coarser resolution; choose ranges that are further apart",
                units_format_time(range->begin).text, units_format_time(range->end).text);
    }
    return true;
}

bool gather_comparison(struct request *request, const struct query *query, struct gathered *current,
                       struct gathered *base)
{
    struct time_range base_range = query->base.range;
    struct time_range range = range_of_new_side(query);

    return gather_past(request, query, range, (struct rival){base_range}, false, current) &&
           gather_past(request, query, base_range, (struct rival){.taken = current->covered}, true,
                       base) &&
           note_what_was_yielded(request, base, base_range, current) &&
           note_what_was_yielded(request, current, range, base);
}
