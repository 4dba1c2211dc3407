#include "daemon/collector/sources/gpu/neighbours.h"

#define SHORTEST_INTERVAL SECOND
#define LONGEST_INTERVAL (30 * SECOND)

/* On a host with many processes, the interval grows to this many times a census's CPU time. */
#define INTERVAL_PER_COST 200

/* How long gaps wait for a census. */
#define PATIENCE SECOND

struct census_job {
    struct worker_job job;
    struct gpu_neighbours *neighbours;
    uint64_t cost;
};

static void run_census(struct worker_job *base)
{
    struct census_job *job = (struct census_job *)base;
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);

    gpu_census_update(&job->neighbours->census);
    job->cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
}

static void finish_census(struct worker_job *base, void *context)
{
    struct census_job *job = (struct census_job *)base;
    struct gpu_neighbours *neighbours = job->neighbours;
    uint64_t interval = MAXIMUM(job->cost * INTERVAL_PER_COST, SHORTEST_INTERVAL);

    (void)context;
    neighbours->holders.count = 0;
    vector_for_each(&neighbours->census, holder) {
        if (holder->devices)
            vector_push(&neighbours->holders, *holder);
    }

    neighbours->next_census = clock_now() + MINIMUM(interval, LONGEST_INTERVAL);
    neighbours->asked_at = 0;
    free(job);
}

static void ask_for_census(struct gpu_neighbours *neighbours, struct workers *workers, uint64_t now)
{
    struct census_job *job = NEW(struct census_job);

    *job = (struct census_job){{run_census, finish_census, (uint32_t)getpid()}, neighbours};
    if (workers_submit(workers, &job->job))
        free(job);
    else
        neighbours->asked_at = now;
}

/* A shim that has been heard keeps its records until we have attached. */
static bool is_recorded(const struct gpu_client *client)
{
    enum gpu_state state = client->status.state;

    return client->heard_at &&
           (state == GPU_UNKNOWN || state == GPU_RECORDED || state == GPU_REFUSED_TOOL);
}

static bool has_attached_client(const struct gpu_clients *clients)
{
    const struct gpu_client *client;

    map_for_each(&clients->by_id, client) {
        if (gpu_client_is_attached(client))
            return true;
    }
    return false;
}

uint64_t gpu_neighbours_advance(struct gpu_neighbours *neighbours, struct workers *workers,
                                const struct gpu_clients *clients, uint64_t now)
{
    if (!neighbours->asked_at && now >= neighbours->next_census && has_attached_client(clients))
        ask_for_census(neighbours, workers, now);

    neighbours->shared_devices = 0;
    vector_for_each(&neighbours->holders, holder) {
        struct gpu_client *client = map_get(&clients->by_pid, holder->pid);

        if (client && !client->ended_at)
            client->devices = holder->devices;
        if (!client || !is_recorded(client))
            neighbours->shared_devices |= holder->devices;
    }

    bool is_awaited = neighbours->asked_at && now < neighbours->asked_at + PATIENCE;
    return is_awaited ? now - PATIENCE : now;
}
