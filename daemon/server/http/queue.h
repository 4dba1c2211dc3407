/*
 * Decides which requests for profiles may use memory, and when. A lane is a fixed allowance of
 * memory (budget.h) that one request holds at a time.
 *
 * A request works only while it holds a lane, and never waits for one lane while it holds another.
 * Clients take turns at each kind of lane, and one client's requests are served in the order in
 * which they asked. Any thread may call these functions.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "daemon/server/http/budget.h"
#include "lib/base/vector.h"

#define QUEUE_LIMIT 128
/* For each client. */
#define QUEUE_WAITING_LIMIT 64

/* A request for the future may always hold this much. */
#define QUEUE_SMALLEST_SHARE ((size_t)32 << 10)

enum lane {
    LANE_NONE,
    LANE_LARGE,
    /* No client gets two at once, so that it cannot keep another's quick requests waiting. */
    LANE_SMALL,
    /* For adding slices to what a request for the future holds. */
    LANE_SLICE,
    LANE_COUNT,
};

#define LANE_BIT(lane) (1U << (lane))

/* A request's place. Its owner sets the first two members, and may read `lane` once it has one. */
struct ticket {
    uint64_t client;
    bool is_for_future;

    enum lane lane;
    unsigned wanted_lanes;
    pthread_cond_t has_lane;
    /* The queue's tick at which it asked, and at which its client last got each kind of lane. */
    uint64_t asked_at;
    uint64_t served_at[LANE_COUNT];
    /* Of BUDGET_WAITING, what it last asked for and what it got. Both are 0 until it has asked. */
    size_t demand;
    size_t held;
};

struct queue {
    pthread_mutex_t lock;
    VECTOR(struct ticket *) tickets;
    uint64_t tick;
};

void queue_init(struct queue *queue);
void queue_deinit(struct queue *queue);

/*
 * Fails with -EBUSY if the client has too many of the places, and with -EMFILE if it has too many
 * requests for the future.
 */
int queue_join(struct queue *queue, struct ticket *ticket);
void queue_leave(struct queue *queue, struct ticket *ticket);

/* Returns whether it has got one of the lanes. If not, it keeps its place for the next call. */
bool queue_wait(struct queue *queue, struct ticket *ticket, unsigned lanes, uint64_t deadline);

/* Gives up the ticket's lane, or its wait for one. */
void queue_release(struct queue *queue, struct ticket *ticket);

/* For a request for the future. Returns how many of the bytes it may keep until its next call. */
size_t queue_hold(struct queue *queue, struct ticket *ticket, size_t bytes);
