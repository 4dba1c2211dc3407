#include "daemon/collector/sources/gpu/idle.h"

#include "daemon/collector/sources/gpu/amounts.h"
#include "daemon/collector/sources/gpu/history.h"
#include "lib/base/hash_mix.h"

/* Past this, a device's gaps are settled without waiting for work that is overdue. */
#define UNSETTLED_LIMIT (1U << 19)

struct settlement {
    const struct source_parts *parts;
    const struct map *clients;
    const struct gpu_neighbours *neighbours;
};

/* A device that has no UUID is taken to be the process's alone. */
static uint64_t key_of(const struct gpu_client *client, uint32_t ordinal)
{
    struct gpu_device device = gpu_client_device(client, ordinal);
    uint64_t halves[2];

    memcpy(halves, device.uuid, sizeof(halves));
    if (!halves[0] && !halves[1])
        return client->id * GPU_DEVICE_LIMIT + ordinal;
    return halves[0] * HASH_MULTIPLIER + halves[1];
}

void gpu_idle_add(struct gpu_idle *idle, struct gpu_client *client,
                  const struct gpu_interval *interval)
{
    struct gpu_timeline **timeline = &client->timelines[interval->work.device];

    if (!*timeline) {
        uint64_t key = key_of(client, interval->work.device);

        *timeline = map_get(&idle->timelines, key);
        if (!*timeline)
            map_set(&idle->timelines, key, *timeline = NEW(struct gpu_timeline));
    }
    gpu_timeline_add(*timeline, interval);
}

void gpu_idle_blind(const struct gpu_client *client, uint64_t now)
{
    for (size_t i = 0; i < GPU_DEVICE_LIMIT; i++) {
        if (client->timelines[i])
            gpu_timeline_blind(client->timelines[i], now);
    }
}

static void account_for_gap(void *context, uint64_t begin, const struct gpu_interval *after)
{
    const struct settlement *settlement = context;
    const struct slices *slices = settlement->parts->slices;
    struct gpu_client *client = map_get(settlement->clients, after->client);
    if (!client || !gpu_client_is_attached(client))
        return;

    struct gpu_interval next = *after;
    next.is_shared = gpu_neighbours_share_with(settlement->neighbours, client);

    /* A process cannot have held the device up before it started CUDA, nor after it launched. */
    uint64_t end = MINIMUM(next.work.begin, slices->stop_time);
    begin = MAXIMUM(begin, MINIMUM(client->attached_at, end));
    settlement->parts->incidents->counts[LOSS_GPU_SHARED] += next.is_shared && begin < end;
    if (begin < MINIMUM(next.launch.time, end))
        begin += gpu_history_explain(settlement->parts, client, &next, begin,
                                     MINIMUM(next.launch.time, end));
    gpu_amounts_add(settlement->parts, client, SOURCE_GPU_IDLE, &next, begin, end);
}

void gpu_idle_settle(struct gpu_idle *idle, const struct map *clients, uint64_t until)
{
    struct settlement settlement = {idle->parts, clients, &idle->neighbours};
    struct gpu_timeline *timeline;

    map_for_each(&idle->timelines, timeline)
        gpu_timeline_settle(timeline, timeline->unsettled.count > UNSETTLED_LIMIT ? FOREVER : until,
                            account_for_gap, &settlement);
}

uint64_t gpu_idle_oldest_gap(const struct gpu_client *client)
{
    uint64_t oldest = FOREVER;

    for (size_t i = 0; i < GPU_DEVICE_LIMIT; i++) {
        if (client->timelines[i])
            oldest = MINIMUM(oldest, client->timelines[i]->busy_until);
    }
    return oldest;
}

static bool is_used(const struct map *clients, const struct gpu_timeline *timeline)
{
    const struct gpu_client *client;

    map_for_each(clients, client) {
        for (size_t i = 0; i < GPU_DEVICE_LIMIT; i++) {
            if (client->timelines[i] == timeline)
                return true;
        }
    }
    return false;
}

void gpu_idle_sweep(struct gpu_idle *idle, const struct map *clients)
{
    struct gpu_timeline *timeline;

    for (size_t position = 0; (timeline = map_next(&idle->timelines, &position));) {
        if (is_used(clients, timeline))
            continue;

        map_remove(&idle->timelines, idle->timelines.entries[position - 1].key);
        vector_deinit(&timeline->unsettled);
        free(timeline);
    }
}
