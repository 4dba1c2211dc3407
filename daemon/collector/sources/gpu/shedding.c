#include "daemon/collector/sources/gpu/shedding.h"

#include "daemon/collector/sources/gpu/amounts.h"
#include "daemon/collector/sources/gpu/history.h"
#include "daemon/collector/sources/gpu/records.h"

/* How long a client that has shed stays small, before it may try again. */
#define PENALTY (10 * SECOND)

/* Stale definitions and ranges go first, unless they are a smaller part of the memory than this. */
#define SMALLEST_PART 16

/* From here on, stale definitions are dropped, and dictionaries renewed to find the unused ones. */
#define TIDY_FROM (GPU_BUDGET_LIMIT / 4 * 3)
#define RENEWAL_INTERVAL (60 * SECOND)
#define STALE_AGE_LIMIT (10 * SECOND)

enum part {
    PART_RANGES,
    PART_DEFINITIONS,
    PART_JOIN,
    PART_EARLY_WORK,
    PART_AMOUNTS,
    PART_UNSETTLED,
    PART_HISTORY,
    PART_INDEXES,
    PART_COUNT
};

struct usage {
    size_t bytes[PART_COUNT];
    size_t total;
};

static struct usage measure(const struct gpu_client *client)
{
    const struct gpu_dictionary *dictionary = &client->dictionary;
    size_t range_bytes = dictionary->current.range_bytes + dictionary->previous.range_bytes;
    struct usage usage = {{
        [PART_RANGES] = range_bytes + gpu_ranges_bytes(&client->ranges),
        [PART_DEFINITIONS] = gpu_dictionary_bytes(dictionary) - range_bytes,
        [PART_JOIN] = gpu_join_bytes(&client->join),
        [PART_EARLY_WORK] = client->early.capacity * vector_item_size(&client->early),
        [PART_AMOUNTS] = gpu_amounts_bytes(client),
        [PART_UNSETTLED] = client->unsettled_count * GPU_UNSETTLED_BYTES,
        [PART_HISTORY] = client->history_bytes + client->history.capacity * sizeof(void *),
        [PART_INDEXES] = map_bytes(&client->donors.paths) + map_bytes(&client->tids) +
                         client->launching_threads.capacity * sizeof(uint64_t),
    }};

    for (size_t part = 0; part < PART_COUNT; part++)
        usage.total += usage.bytes[part];
    return usage;
}

void gpu_shedding_count(struct gpu_client *client)
{
    gpu_account_set(&client->account, measure(client).total);
}

static enum part choose_part(const struct gpu_client *client)
{
    struct usage usage = measure(client);
    enum part largest = PART_RANGES;

    if (gpu_dictionary_stale_bytes(&client->dictionary) > usage.total / SMALLEST_PART)
        return PART_DEFINITIONS;
    if (usage.bytes[PART_RANGES] > usage.total / SMALLEST_PART)
        return PART_RANGES;
    for (enum part part = 0; part < PART_COUNT; part++) {
        if (usage.bytes[part] > usage.bytes[largest])
            largest = part;
    }
    return largest;
}

/* Frees some of a part that is not empty, and returns what the client loses by that. */
static enum overrun_cut shed(struct gpu_clients *clients, struct gpu_idle *idle,
                             struct gpu_client *client, uint64_t now)
{
    switch (choose_part(client)) {
    case PART_RANGES:
        gpu_ranges_deinit(&client->ranges);
        gpu_dictionary_forget_ranges(&client->dictionary);
        client->ranges.keeps_numbers = false;
        client->ranges.drops_names = client->lacks_definitions = true;
        return CUT_NAMES;
    case PART_DEFINITIONS:
        client->lacks_definitions |= gpu_dictionary_stale_bytes(&client->dictionary) == 0;
        gpu_dictionary_shrink(&client->dictionary);
        return CUT_STACKS;
    case PART_JOIN:
        gpu_join_shrink(&client->join);
        client->join.is_cramped = true;
        return CUT_STACKS;
    case PART_EARLY_WORK:
        gpu_records_give_up_early_work(idle->parts, client, now);
        return CUT_STACKS;
    case PART_AMOUNTS:
        gpu_amounts_submit_bare(idle->parts, client, FOREVER);
        return CUT_STACKS;
    case PART_UNSETTLED:
        gpu_idle_settle_early(idle, &clients->by_id, client);
        return CUT_STACKS;
    case PART_HISTORY:
        gpu_history_shrink(client);
        return CUT_STACKS;
    default:
        map_deinit(&client->donors.paths);
        map_deinit(&client->tids);
        vector_deinit(&client->launching_threads);
        return CUT_THREAD_LABELS;
    }
}

static struct gpu_client *choose_client(const struct gpu_clients *clients)
{
    const struct gpu_tenant *tenant = gpu_budget_largest_tenant(&clients->budget);
    struct gpu_client *largest = NULL;
    struct gpu_client *client;

    map_for_each(&clients->by_id, client) {
        if (client->account.tenant == tenant &&
            (!largest || client->account.bytes > largest->account.bytes))
            largest = client;
    }
    return largest;
}

void gpu_shedding_enforce(struct gpu_clients *clients, struct gpu_idle *idle, uint64_t now)
{
    while (clients->budget.bytes > GPU_BUDGET_LIMIT) {
        struct gpu_client *client = choose_client(clients);

        /* Settling a device frees the intervals of all its clients, whose accounts then lag. */
        if (measure(client).total >= client->account.bytes) {
            gpu_client_note_overrun(client, idle->parts->slices, "the memory for GPU records",
                                    shed(clients, idle, client, now));
            client->penalty_until = client->penalty_until ?: now + PENALTY;
        }
        gpu_shedding_count(client);
    }
}

static void end_penalty(struct gpu_client *client)
{
    client->penalty_until = 0;
    client->join.is_cramped = false;
    client->ranges.drops_names = false;
    client->has_new_threads = true;
}

void gpu_shedding_tend(struct gpu_clients *clients, uint64_t now)
{
    bool is_tidying = clients->budget.bytes > TIDY_FROM;
    bool is_any_renewing = false;
    struct gpu_client *stalest = NULL;
    struct gpu_client *client;

    map_for_each(&clients->by_id, client) {
        if (client->penalty_until && now >= client->penalty_until)
            end_penalty(client);
        if (!is_tidying || !gpu_client_is_attached(client))
            continue;

        /* The epoch is the time of the reader that began it, which may be another. */
        if (now - MAXIMUM(client->renewed_at, client->dictionary.epoch) > STALE_AGE_LIMIT)
            gpu_dictionary_forget_stale(&client->dictionary);
        is_any_renewing |= client->dictionary.previous.bytes > 0;
        if (now > client->renewed_at + RENEWAL_INTERVAL &&
            (!stalest || client->dictionary.current.bytes > stalest->dictionary.current.bytes))
            stalest = client;
        gpu_shedding_count(client);
    }

    /* One at a time, since for a while it has each definition twice. */
    if (stalest && !is_any_renewing &&
        clients->budget.bytes + stalest->dictionary.current.bytes < GPU_BUDGET_LIMIT)
        gpu_records_renew(stalest, now);
}
