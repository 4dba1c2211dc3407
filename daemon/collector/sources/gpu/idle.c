#include "daemon/collector/sources/gpu/idle.h"

#include "daemon/collector/sources/gpu/amounts.h"
#include "daemon/collector/sources/gpu/history.h"
#include "lib/base/hash/mix.h"

/* Past this, a device's gaps are settled without waiting for work that is overdue. */
#define UNSETTLED_LIMIT (1U << 18)

/* Past this many devices in all, gaps are found only on a process's first few. */
#define DEVICE_LIMIT 4096
#define FIRST_DEVICES 8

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
    struct gpu_gaps **gaps = &client->gaps[interval->work.device];

    if (!*gaps) {
        uint64_t key = key_of(client, interval->work.device);

        *gaps = map_get(&idle->devices, key);
        if (!*gaps && idle->devices.count >= DEVICE_LIMIT && interval->work.device >= FIRST_DEVICES)
            return;
        if (!*gaps)
            map_set(&idle->devices, key, *gaps = NEW(struct gpu_gaps));
    }
    gpu_gaps_add(*gaps, interval);
    client->unsettled_count++;
}

void gpu_idle_blind(const struct gpu_client *client, uint64_t now)
{
    for (size_t i = 0; i < GPU_DEVICE_LIMIT; i++) {
        if (client->gaps[i])
            gpu_gaps_blind(client->gaps[i], now);
    }
}

static void account_for_gap(void *context, uint64_t begin, const struct gpu_interval *after)
{
    const struct settlement *settlement = context;
    const struct slices *slices = settlement->parts->slices;
    struct gpu_client *client = map_get(settlement->clients, after->client);
    if (!client || !gpu_client_is_attached(client))
        return;

    client->unsettled_count--;
    if (begin == after->work.begin)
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
    struct gpu_gaps *gaps;

    map_for_each(&idle->devices, gaps)
        gpu_gaps_settle(gaps, gaps->unsettled_count > UNSETTLED_LIMIT ? FOREVER : until,
                        account_for_gap, &settlement);
}

void gpu_idle_settle_early(struct gpu_idle *idle, const struct map *clients,
                           const struct gpu_client *client)
{
    struct settlement settlement = {idle->parts, clients, &idle->neighbours};

    for (size_t i = 0; i < GPU_DEVICE_LIMIT; i++) {
        if (client->gaps[i])
            gpu_gaps_settle(client->gaps[i], FOREVER, account_for_gap, &settlement);
    }
}

uint64_t gpu_idle_oldest_gap(const struct gpu_client *client)
{
    uint64_t oldest = FOREVER;

    for (size_t i = 0; i < GPU_DEVICE_LIMIT; i++) {
        if (client->gaps[i])
            oldest = MINIMUM(oldest, client->gaps[i]->busy_until);
    }
    return oldest;
}

void gpu_idle_sweep(struct gpu_idle *idle, const struct map *clients)
{
    const struct gpu_client *client;
    struct gpu_gaps *gaps;
    struct map used = {0};

    map_for_each(clients, client) {
        for (size_t i = 0; i < GPU_DEVICE_LIMIT; i++) {
            if (client->gaps[i])
                map_set(&used, (uintptr_t)client->gaps[i], idle);
        }
    }

    for (size_t position = 0; (gaps = map_next(&idle->devices, &position));) {
        if (map_get(&used, (uintptr_t)gaps))
            continue;

        map_remove(&idle->devices, idle->devices.entries[position - 1].key);
        gpu_gaps_deinit(gaps);
        free(gaps);
    }
    map_deinit(&used);
    if (idle->devices.count == 0)
        map_deinit(&idle->devices);
}
