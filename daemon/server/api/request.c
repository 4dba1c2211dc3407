#include "daemon/server/api/request.h"

#include <malloc.h>

#define CHECK_INTERVAL (200 * MILLISECOND)

/* A client on another host that has only closed its sending side looks like one that has gone. */
#define GRACE (400 * MILLISECOND)

void api_init(struct api *api, struct feed *feed)
{
    *api = (struct api){.feed = feed, .stop_time = FOREVER};
    queue_init(&api->queue);
}

void api_deinit(struct api *api)
{
    queue_deinit(&api->queue);
}

void api_stop(struct api *api)
{
    api->stop_time = clock_now() + GRACE;
}

struct request request_begin(struct api *api, struct exchange *exchange)
{
    return (struct request){api, api->feed, exchange, clock_now(), .waits_until = FOREVER};
}

void request_end(struct request *request)
{
    if (request->has_ticket)
        queue_leave(&request->api->queue, &request->ticket);

    /* A profile can take far more memory than is wanted until the next. */
    if (request->has_ticket)
        malloc_trim(0);
}

bool request_join(struct request *request, bool is_for_future)
{
    request->ticket = (struct ticket){exchange_client(request->exchange), is_for_future};

    int error = queue_join(&request->api->queue, &request->ticket);
    request->has_ticket = !error;
    if (error == -EMFILE)
        return exchange_say(request->exchange, HTTP_TOO_MANY_REQUESTS,
                            "seconds: %d requests are already waiting; try again later",
                            QUEUE_WAITING_LIMIT);
    return !error || exchange_say(request->exchange, HTTP_TOO_MANY_REQUESTS,
                                  "too many requests for profiles are queued; try again later");
}

/* A proxy may pass on a hang-up as a closed sending side, and a wait can last an hour. */
static bool has_client_gone(const struct request *request)
{
    return request->ticket.is_for_future ? exchange_has_stopped_sending(request->exchange)
                                         : exchange_is_abandoned(request->exchange);
}

bool request_is_wanted(struct request *request)
{
    uint64_t now = clock_now();

    if (now >= request->api->stop_time)
        return exchange_say(request->exchange, HTTP_UNAVAILABLE,
                            "smolderd stopped before the profile was complete");
    if (now >= request->began_at + GRACE && has_client_gone(request))
        return exchange_say(request->exchange, HTTP_BAD_REQUEST,
                            "%skeep the connection open in both directions until the reply arrives",
                            request->ticket.is_for_future ? "seconds: " : "");
    return true;
}

static bool take_lane(struct request *request, unsigned lanes)
{
    while (
        !queue_wait(&request->api->queue, &request->ticket, lanes, clock_now() + CHECK_INTERVAL)) {
        if (!request_is_wanted(request))
            return false;
    }
    return request_is_wanted(request);
}

static bool run_in(struct request *request, unsigned lanes,
                   bool (*work)(struct request *request, void *context), void *context)
{
    bool is_done = take_lane(request, lanes) && work(request, context);

    queue_release(&request->api->queue, &request->ticket);
    return is_done;
}

bool request_run(struct request *request, bool (*work)(struct request *request, void *context),
                 void *context)
{
    request->needs_large_lane = false;
    return run_in(request, LANE_BIT(LANE_LARGE) | LANE_BIT(LANE_SMALL), work, context) ||
           (request->needs_large_lane && run_in(request, LANE_BIT(LANE_LARGE), work, context));
}

bool request_run_on_slices(struct request *request,
                           bool (*work)(struct request *request, void *context), void *context)
{
    return run_in(request, LANE_BIT(LANE_SLICE), work, context);
}

size_t request_room(const struct request *request)
{
    return request->ticket.lane == LANE_LARGE ? BUDGET_LARGE_LANE >> feed_halvings(request->feed)
                                              : BUDGET_SMALL_LANE;
}

bool request_must_cut(struct request *request)
{
    request->needs_large_lane = request->ticket.lane != LANE_LARGE;
    return !request->needs_large_lane;
}
