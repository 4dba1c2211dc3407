#include "daemon/server/api/future.h"

#include "daemon/server/api/fitting.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"

struct arrival {
    const struct query *query;
    struct profile **kept;
    struct profile **merged;
    struct profile_list slices;
    /* Whether slices still go to `kept`, until one has the heap from which a change counts. */
    bool awaits_first_heap;
};

static bool reaches_open_window(const struct feed *feed, struct query_range side)
{
    return side.has_begin && feed_may_be_open(feed, side.range);
}

bool future_count_waits(struct request *request, const struct query *query)
{
    struct feed *feed = request->feed;
    struct subscription subscription;
    bool is_last_minute = !query->past.has_begin && !query->duration;
    int outcome = 1;

    if (request->waits_until != FOREVER && feed_has_cut(feed, request->waits_until))
        return true;
    if (!query_needs_cut(query) ||
        !(is_last_minute || reaches_open_window(feed, query->past) ||
          reaches_open_window(feed, query->base)) ||
        feed_subscribe(feed, &subscription, 0, 0, 0))
        return true;

    while (outcome > 0 && request_is_wanted(request)) {
        AUTO_PROFILE_LIST struct profile_list unused = {0};

        outcome = feed_wait(feed, &subscription, &unused);
    }
    feed_unsubscribe(feed, &subscription);

    /* If sampling has stopped, the answer has what had arrived by then. */
    if (outcome == 0)
        request->waits_until = subscription.end;
    return outcome <= 0;
}

/* With the indices that it has until it is sealed. */
static size_t held_bytes(const struct profile *profile)
{
    if (!profile)
        return 0;

    const struct table *tables[] = PROFILE_TABLES(profile);
    size_t slots = profile->strings.index.capacity;

    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        slots += tables[i]->index.capacity;
    return profile_bytes(profile) + slots * sizeof(struct hash_slot);
}

/* It takes no turn, since slices would pile up behind the files of history. */
static void cut_to(struct request *request, struct profile **profile, size_t room)
{
    size_t size = held_bytes(*profile);

    if (size > room)
        fitting_cut(request->feed, profile, profile_working_size(*profile) * room / size);
}

/* Asks for room for both, and cuts the larger first if it gets less. Either may be NULL. */
static bool hold(struct request *request, struct profile **kept, struct profile **merged)
{
    size_t wanted = held_bytes(*kept) + held_bytes(*merged);
    size_t room = queue_hold(&request->api->queue, &request->ticket, wanted);

    cut_to(request, kept, room - MINIMUM(held_bytes(*merged), room / 2));
    if (*kept)
        profile_seal(*kept);
    cut_to(request, merged, room - MINIMUM(held_bytes(*kept), room / 2));
    return request_is_wanted(request);
}

bool future_keep(struct request *request, struct profile **profile)
{
    return hold(request, profile, &(struct profile *){NULL});
}

static void take_first_heap(struct arrival *arrival, const struct profile *slice)
{
    if (!slice->streams.items[profile_find_stream(slice, PROFILE_TYPE_HEAP)].level_time)
        return;

    *arrival->kept = profile_create();
    profile_merge(*arrival->kept, slice, &arrival->query->filter);
    arrival->awaits_first_heap = false;
}

static bool add_slices(struct request *request, void *context)
{
    struct arrival *arrival = context;

    vector_for_each(&arrival->slices, slice) {
        if (arrival->awaits_first_heap)
            take_first_heap(arrival, *slice);
        else
            profile_merge(*arrival->merged, *slice, &arrival->query->filter);
        if (!hold(request, arrival->kept, arrival->merged))
            return false;
    }
    return true;
}

static bool report_failure(struct request *request, int error)
{
    return exchange_say(request->exchange, HTTP_UNAVAILABLE, "%s before the profile was complete",
                        error == -ESHUTDOWN ? "smolderd stopped" : "sampling stalled");
}

bool future_shows_change(const struct request *request, const struct query *query)
{
    return query->has_go_memory && profile_types_has(&query->types, PROFILE_TYPE_HEAP) &&
           capture_settings_provides(request->feed->settings, PROFILE_TYPE_HEAP);
}

bool future_gather(struct request *request, const struct query *query, struct profile **kept,
                   struct profile **merged)
{
    bool wants_change = future_shows_change(request, query);
    struct arrival arrival = {query, kept, merged, .awaits_first_heap = wants_change};
    unsigned flags =
        (wants_change ? SUBSCRIBE_TO_FIRST_LEVELS : 0) |
        (profile_types_has(&query->types, PROFILE_TYPE_AWAIT) ? SUBSCRIBE_TO_TASKS : 0);
    struct subscription subscription;
    bool goes_on = true;

    int outcome = feed_subscribe(request->feed, &subscription, query->duration, query->rate, flags);
    if (outcome)
        return report_failure(request, outcome);

    *merged = profile_create();
    do {
        outcome = feed_wait(request->feed, &subscription, &arrival.slices);
        goes_on = arrival.slices.count > 0 ? request_run_on_slices(request, add_slices, &arrival)
                                           : request_is_wanted(request);
        profile_list_deinit(&arrival.slices);
    } while (goes_on && outcome > 0);
    feed_unsubscribe(request->feed, &subscription);

    /* A collector that was told too late has no reading from before the end. */
    if (outcome == 0 && wants_change && (*merged)->end == 0)
        outcome = -ETIMEDOUT;
    return goes_on && (outcome == 0 || report_failure(request, outcome));
}
