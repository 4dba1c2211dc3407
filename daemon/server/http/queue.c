#include "daemon/server/http/queue.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/hash/table.h"
#include "lib/base/shares/fair_share.h"

/* A client may take three quarters of the places that the others have left. */
#define PLACES_PER_FREE_PLACE 3

#define count_tickets(queue, item, condition) \
    ({ \
        size_t counted = 0; \
        vector_for_each(&(queue)->tickets, counted_entry) { \
            const struct ticket *(item) = *counted_entry; \
            counted += (condition); \
        } \
        counted; \
    })

static const size_t lane_counts[LANE_COUNT] = {
    [LANE_LARGE] = 1, [LANE_SMALL] = BUDGET_SMALL_LANE_COUNT, [LANE_SLICE] = 1};

void queue_init(struct queue *queue)
{
    *queue = (struct queue){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void queue_deinit(struct queue *queue)
{
    vector_deinit(&queue->tickets);
}

static bool comes_before(const struct ticket *left, const struct ticket *right, enum lane lane)
{
    return left->served_at[lane] != right->served_at[lane]
               ? left->served_at[lane] < right->served_at[lane]
               : left->asked_at < right->asked_at;
}

static struct ticket *choose_next(const struct queue *queue, enum lane lane)
{
    struct ticket *next = NULL;

    if (count_tickets(queue, other, other->lane == lane) == lane_counts[lane])
        return NULL;

    vector_for_each(&queue->tickets, entry) {
        struct ticket *ticket = *entry;

        if ((ticket->wanted_lanes & LANE_BIT(lane)) &&
            (!next || comes_before(ticket, next, lane)) &&
            !count_tickets(queue, other, other->lane == lane && other->client == ticket->client))
            next = ticket;
    }
    return next;
}

static void fill_lanes(struct queue *queue)
{
    for (enum lane lane = LANE_NONE + 1; lane < LANE_COUNT; lane++) {
        for (struct ticket *next; (next = choose_next(queue, lane));) {
            next->lane = lane;
            next->wanted_lanes = 0;
            pthread_cond_signal(&next->has_lane);

            queue->tick++;
            vector_for_each(&queue->tickets, other) {
                if ((*other)->client == next->client)
                    (*other)->served_at[lane] = queue->tick;
            }
        }
    }
}

static int check_room(const struct queue *queue, const struct ticket *ticket)
{
    uint64_t client = ticket->client;

    if (ticket->is_for_future &&
        count_tickets(queue, other, other->client == client && other->is_for_future) ==
            QUEUE_WAITING_LIMIT)
        return -EMFILE;

    size_t free_places = QUEUE_LIMIT - queue->tickets.count;
    return count_tickets(queue, other, other->client == client) <
                   PLACES_PER_FREE_PLACE * free_places
               ? 0
               : -EBUSY;
}

int queue_join(struct queue *queue, struct ticket *ticket)
{
    pthread_mutex_lock(&queue->lock);
    int error = check_room(queue, ticket);

    if (!error) {
        pthread_cond_init(&ticket->has_lane, NULL);
        vector_for_each(&queue->tickets, other) {
            if ((*other)->client == ticket->client)
                memcpy(ticket->served_at, (*other)->served_at, sizeof(ticket->served_at));
        }
        vector_push(&queue->tickets, ticket);
    }
    pthread_mutex_unlock(&queue->lock);
    return error;
}

void queue_leave(struct queue *queue, struct ticket *ticket)
{
    size_t index = 0;

    pthread_mutex_lock(&queue->lock);
    while (queue->tickets.items[index] != ticket)
        index++;
    vector_remove(&queue->tickets, index, 1);
    fill_lanes(queue);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_destroy(&ticket->has_lane);
}

bool queue_wait(struct queue *queue, struct ticket *ticket, unsigned lanes, uint64_t deadline)
{
    struct timespec until = clock_to_timespec(deadline);

    pthread_mutex_lock(&queue->lock);
    if (!ticket->lane && !ticket->wanted_lanes) {
        ticket->wanted_lanes = lanes;
        ticket->asked_at = ++queue->tick;
        fill_lanes(queue);
    }
    while (!ticket->lane &&
           pthread_cond_clockwait(&ticket->has_lane, &queue->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;

    bool has_lane = ticket->lane;
    pthread_mutex_unlock(&queue->lock);
    return has_lane;
}

void queue_release(struct queue *queue, struct ticket *ticket)
{
    pthread_mutex_lock(&queue->lock);
    ticket->lane = LANE_NONE;
    ticket->wanted_lanes = 0;
    fill_lanes(queue);
    pthread_mutex_unlock(&queue->lock);
}

/* A request that has not asked yet will get the same slices, and may need as much of them. */
static size_t demand_of(const struct ticket *ticket, size_t growth)
{
    return !ticket->is_for_future ? 0 : ticket->demand ?: growth;
}

/* The room is divided among clients, and then this client's part among its requests. */
static double share_of(const struct queue *queue, uint64_t client, size_t growth)
{
    AUTO_TABLE TABLE(uint64_t) clients;
    AUTO_VECTOR struct demand_list by_client = {0};
    AUTO_VECTOR struct demand_list own = {0};

    table_init(&clients);
    vector_for_each(&queue->tickets, other) {
        double demand = (double)demand_of(*other, growth);
        size_t index = table_intern(&clients, &(*other)->client);

        while (by_client.count <= index)
            vector_push(&by_client, 0);
        by_client.items[index] += demand;
        if ((*other)->client == client)
            vector_push(&own, demand);
    }
    return fair_share(&own, fair_share(&by_client, BUDGET_SHARED_WAITING));
}

/* The smallest share is kept free for every other place in the queue. */
static size_t room_beside(const struct queue *queue, const struct ticket *ticket)
{
    size_t room = BUDGET_WAITING - (QUEUE_LIMIT - 1) * QUEUE_SMALLEST_SHARE;

    vector_for_each(&queue->tickets, other) {
        if (*other != ticket && (*other)->held > QUEUE_SMALLEST_SHARE)
            room -= (*other)->held - QUEUE_SMALLEST_SHARE;
    }
    return room;
}

size_t queue_hold(struct queue *queue, struct ticket *ticket, size_t bytes)
{
    pthread_mutex_lock(&queue->lock);
    ticket->demand = MINIMUM(bytes, BUDGET_WAITING);
    if (bytes > QUEUE_SMALLEST_SHARE) {
        size_t growth = ticket->demand - MINIMUM(ticket->held, ticket->demand);
        double share = share_of(queue, ticket->client, growth);
        size_t room = (size_t)MINIMUM(share, (double)room_beside(queue, ticket));

        bytes = MINIMUM(bytes, MAXIMUM(room, QUEUE_SMALLEST_SHARE));
    }
    ticket->held = bytes;
    pthread_mutex_unlock(&queue->lock);
    return bytes;
}
