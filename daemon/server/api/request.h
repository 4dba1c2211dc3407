/*
 * The state of one request for a profile: its place in the queue, the memory that it may use, and
 * whether the client still wants the answer. The connection's thread owns it.
 *
 * A function that returns false has either made the reply an error, or found that the work needs
 * the large lane (http/queue.h). In both cases the caller frees what it holds and returns false
 * too.
 */
#pragma once

#include <stdatomic.h>

#include "daemon/server/feed/feed.h"
#include "daemon/server/http/exchange.h"
#include "daemon/server/http/queue.h"

/* What all requests share. */
struct api {
    struct feed *feed;
    struct queue queue;
    /* Monotonic. Requests that are still at work then are given up. */
    _Atomic uint64_t stop_time;
};

void api_init(struct api *api, struct feed *feed);
void api_deinit(struct api *api);

/* Has all work on answers end within a second. Any thread may call it. */
void api_stop(struct api *api);

struct request {
    struct api *api;
    struct feed *feed;
    struct exchange *exchange;

    uint64_t began_at;
    struct ticket ticket;
    bool has_ticket;
    bool needs_large_lane;
    /* Waits that go on have been counted up to this time, or it is FOREVER. */
    uint64_t waits_until;
};

struct request request_begin(struct api *api, struct exchange *exchange);
void request_end(struct request *request);

/* Takes a place in the queue, which the functions below need. */
bool request_join(struct request *request, bool is_for_future);

/* Call it often during long work. */
bool request_is_wanted(struct request *request);

/* Runs `work` in a lane. If that proves too small, runs it again in the large one. */
bool request_run(struct request *request, bool (*work)(struct request *request, void *context),
                 void *context);

/* The same in the lane for slices, where the caller keeps to queue_hold. */
bool request_run_on_slices(struct request *request,
                           bool (*work)(struct request *request, void *context), void *context);

/* The bytes that its lane has. Under pressure, the large lane has fewer. */
size_t request_room(const struct request *request);

/* For work that has run out of room. Returns true if there is no larger lane, so detail must go. */
bool request_must_cut(struct request *request);
