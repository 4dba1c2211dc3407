#include "daemon/server/api/future.h"

#include "daemon/server/api/fitting.h"
#include "lib/profile/builder.h"
#include "lib/profile/merge.h"

/* A profile that is only kept takes at most this part of its fitting_size. */
#define KEPT_PART 2

/* With less room than this, even an ordinary service would lose detail. */
#define SMALLEST_CUT MEBIBYTE

struct arrival {
    const struct query *query;
    size_t kept_size;
    struct profile **merged;
    struct profile_list slices;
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
    if (!query_needs_waits(query) ||
        !(is_last_minute || reaches_open_window(feed, query->past) ||
          reaches_open_window(feed, query->base)) ||
        feed_subscribe(feed, &subscription, 0, 0))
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

/* Asks for room for the profile and `beside` more bytes, and cuts the profile if it gets less. */
static bool hold(struct request *request, struct profile **profile, size_t beside)
{
    size_t wanted = fitting_size(*profile) / KEPT_PART + beside;
    size_t room = queue_hold(&request->api->queue, &request->ticket, wanted);

    if (room < wanted && room < beside + SMALLEST_CUT)
        return exchange_say(request->exchange, HTTP_TOO_MANY_REQUESTS,
                            "seconds: other requests are using the memory for waiting; try again "
                            "later");
    if (room < wanted)
        fitting_cut(request->feed, profile, (room - beside) * KEPT_PART);
    return true;
}

bool future_keep(struct request *request, struct profile **profile)
{
    /* As much again is left for the future. */
    size_t wanted = 2 * (fitting_size(*profile) / KEPT_PART);
    size_t room = queue_hold(&request->api->queue, &request->ticket, wanted);

    if (room < wanted)
        fitting_cut(request->feed, profile, MAXIMUM(room / 2, SMALLEST_CUT) * KEPT_PART);
    profile_seal(*profile);
    return request_is_wanted(request);
}

static bool add_slices(struct request *request, void *context)
{
    struct arrival *arrival = context;

    vector_for_each(&arrival->slices, slice) {
        profile_merge(*arrival->merged, *slice, &arrival->query->filter);
        if (!hold(request, arrival->merged, arrival->kept_size) || !request_is_wanted(request))
            return false;
    }
    return true;
}

static bool report_failure(struct request *request, int error)
{
    return exchange_say(request->exchange, HTTP_UNAVAILABLE, "%s before the profile was complete",
                        error == -ESHUTDOWN ? "smolderd stopped" : "sampling stalled");
}

bool future_gather(struct request *request, const struct query *query, const struct profile *kept,
                   struct profile **merged)
{
    struct arrival arrival = {query, kept ? profile_bytes(kept) : 0, merged};
    struct subscription subscription;
    bool goes_on = true;

    int outcome = feed_subscribe(request->feed, &subscription, query->duration, query->rate);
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

    request->is_patient = true;
    return goes_on && (outcome == 0 || report_failure(request, outcome));
}
