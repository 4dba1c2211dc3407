#include "daemon/collector/sources/heap/readings.h"

#include "lib/heap/thinning.h"
#include "lib/profile/overrun.h"

/* What one tenant may have in a reading. All tenants together have SHARES times as much. */
#define SHARES 8
#define DAEMON_HEAP_STACKS 4096
#define DAEMON_ALLOC_STACKS_PER_SECOND 256
#define RECORD_HEAP_STACKS 32768
#define RECORD_ALLOC_STACKS 4096
/* 64 TiB, so that no sum can overflow. */
#define BYTE_LIMIT (1ULL << 46)

/* How many sites are read, in equal shares, and how many amounts are held before some are thinned.
 */
#define SITE_LIMIT (1U << 21)
#define HELD_LIMIT (1U << 18)
#define SITES_AT_ONCE 512

/* A process that is still freeing everything this long after it began is not about to exit. */
#define PARTING_PATIENCE (2 * SECOND)

enum {
    KIND_ALLOC,
    KIND_HEAP,
    KIND_LAST_HEAP,
    KIND_COUNT
};

static const enum sample_source sources[] = {SOURCE_ALLOC, SOURCE_HEAP, SOURCE_LAST_HEAP};

/* Of one tenant. */
struct reading {
    const struct source_parts *parts;
    struct slice *slice;
    uint64_t time;
    size_t tenant_count;

    size_t sites_left;
    bool is_refused;
    struct heap_shares shares[KIND_COUNT];
    uint64_t bytes[KIND_COUNT];
};

/* What is wanted of one client. */
struct plan {
    bool wants[KIND_COUNT];
    enum heap_measure held;
    /* A child that has exited adds only its own blocks to the command's. */
    bool omits_inherited;
};

static bool is_daemon(const struct reading *reading)
{
    return reading->parts->request->lets_slices_grow;
}

static size_t share_of(const struct reading *reading, size_t limit)
{
    return limit * SHARES / MAXIMUM(reading->tenant_count, (size_t)SHARES) ?: 1;
}

static struct plan make_plan(const struct reading *reading, const struct heap_client *client)
{
    const struct heap_header *header = &client->header;
    bool is_last = client->fate && !client->is_spent;
    bool is_parting =
        header->parted_at && (client->fate || header->state != HEAP_RUNNING ||
                              clock_to_unix(reading->time) < header->parted_at + PARTING_PATIENCE);
    struct plan plan = {.held = is_parting ? HEAP_PARTING : HEAP_LIVE};
    plan.omits_inherited = client->fate && !is_daemon(reading) && !client->is_command;
    bool holds_any = header->amounts[plan.held].bytes > 0;

    plan.wants[KIND_ALLOC] = header->amounts[HEAP_ALLOCATED].bytes != client->counted_sum.bytes;
    plan.wants[KIND_HEAP] =
        holds_any && reading->slice->ends_at_boundary && (!client->fate || client->lingers);
    plan.wants[KIND_LAST_HEAP] =
        holds_any && is_last &&
        (client->fate == FATE_FAILED || (client->fate == FATE_EXITED && !is_daemon(reading)));

    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        plan.wants[kind] &= reading->slice->streams[sources[kind]] != 0;
    return plan;
}

/* Returns what may count of it. */
static struct heap_amount admit(struct reading *reading, size_t kind, struct heap_amount amount)
{
    uint64_t room = BYTE_LIMIT - reading->bytes[kind];

    /* The buffer is damaged, and must not use up the room of the tenant's other processes. */
    if (amount.bytes > BYTE_LIMIT) {
        reading->slice->profile->incidents[LOSS_HEAP_UNREAD]++;
        return (struct heap_amount){0};
    }

    reading->slice->profile->incidents[LOSS_BYTES_OVERFLOW] += amount.bytes > room && room > 0;
    amount.bytes = MINIMUM(amount.bytes, room);
    amount.blocks = MINIMUM(amount.blocks, amount.bytes * HEAP_BLOCK_UNIT);
    reading->bytes[kind] += amount.bytes;
    return amount;
}

static void add_entry(const struct reading *reading, size_t kind, const struct heap_share *share,
                      enum loss_reason loss)
{
    struct heap_client *client = share->owner;

    reading->slice->pending_count++;
    vector_push(&client->due,
                (struct heap_entry){reading->slice, share->amount, reading->time, sources[kind],
                                    share->origin, loss ?: LOSS_HEAP_BUFFER_FULL});
}

/* Only in a damaged buffer do so many sites share their luck that thinning frees little. */
static void make_room(struct reading *reading, struct heap_shares *shares)
{
    heap_shares_thin(shares, HELD_LIMIT / 2);
    reading->is_refused = shares->count > HELD_LIMIT / 4 * 3;
    reading->slice->profile->incidents[LOSS_HEAP_UNREAD] += reading->is_refused;
}

static void add_share(struct reading *reading, size_t kind, struct heap_client *client,
                      const struct heap_site *site, struct heap_amount amount)
{
    /* A level keeps its lots, so that the difference of two readings is not just their luck. */
    uint64_t salt = kind == KIND_ALLOC ? reading->time : reading->parts->slices->origin;

    if (reading->is_refused)
        return;
    if (reading->shares[kind].count == HELD_LIMIT)
        make_room(reading, &reading->shares[kind]);

    amount = admit(reading, kind, amount);
    if (amount.bytes > 0)
        vector_push(&reading->shares[kind],
                    (struct heap_share){amount,
                                        hash_mix(hash_mix(salt, client->task.pid), site->key) *
                                            HASH_MULTIPLIER,
                                        client, site->origin});
}

static void read_site(struct reading *reading, struct heap_client *client, const struct plan *plan,
                      size_t index, const struct heap_site *site)
{
    if (plan->wants[KIND_ALLOC]) {
        if (index == client->counted.count)
            vector_push(&client->counted, (struct heap_amount){0});
        if (!client->lacks_baseline)
            add_share(
                reading, KIND_ALLOC, client, site,
                heap_amount_less(site->amounts[HEAP_ALLOCATED], client->counted.items[index]));
        client->counted.items[index] = site->amounts[HEAP_ALLOCATED];
    }

    for (size_t kind = KIND_HEAP; kind < KIND_COUNT; kind++) {
        if (plan->wants[kind] && !(plan->omits_inherited && site->origin.is_inherited))
            add_share(reading, kind, client, site, site->amounts[plan->held]);
    }
}

static void read_sites(struct reading *reading, struct heap_client *client, const struct plan *plan)
{
    struct heap_site sites[SITES_AT_ONCE];

    for (size_t first = 0; first < client->header.site_count; first += SITES_AT_ONCE) {
        size_t count = MINIMUM(client->header.site_count - first, ARRAY_SIZE(sites));

        if (!heap_reader_sites(&client->reader, first, count, sites))
            return;
        for (size_t i = 0; i < count; i++)
            read_site(reading, client, plan, first + i, &sites[i]);
    }
}

static void note_overrun(const struct reading *reading, const struct heap_client *client)
{
    profile_add_overrun(reading->slice->profile, tenants_name(client->process),
                        "the stacks of allocations", CUT_STACKS);
}

/* Keeps the amounts without their stacks. */
static void read_sums(struct reading *reading, struct heap_client *client, const struct plan *plan)
{
    const struct heap_amount *sums = client->header.amounts;

    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        struct heap_share share = {kind == KIND_ALLOC
                                       ? heap_amount_less(sums[HEAP_ALLOCATED], client->counted_sum)
                                       : sums[plan->held],
                                   .owner = client};

        share.amount =
            plan->wants[kind] ? admit(reading, kind, share.amount) : (struct heap_amount){0};
        if (share.amount.bytes > 0)
            add_entry(reading, kind, &share, LOSS_PROFILE_FULL);
    }
}

static void read_client(struct reading *reading, struct heap_client *client)
{
    if (!heap_reader_header(&client->reader, &client->header))
        reading->slice->profile->incidents[LOSS_HEAP_UNREAD]++;

    struct plan plan = make_plan(reading, client);
    bool wants_any = plan.wants[KIND_ALLOC] || plan.wants[KIND_HEAP] || plan.wants[KIND_LAST_HEAP];

    /* Even one that is not read keeps a count for each site. */
    if (client->header.site_count > reading->sites_left ||
        client->counted.count > reading->sites_left) {
        read_sums(reading, client, &plan);
        note_overrun(reading, client);
        vector_deinit(&client->counted);
        client->lacks_baseline = true;
    } else {
        reading->sites_left -= MAXIMUM((size_t)client->header.site_count, client->counted.count);
        if (client->lacks_baseline)
            read_sums(reading, client, &(struct plan){{plan.wants[KIND_ALLOC]}});
        if (wants_any)
            read_sites(reading, client, &plan);
        client->lacks_baseline &= !plan.wants[KIND_ALLOC];
    }

    client->counted_sum = client->header.amounts[HEAP_ALLOCATED];
    client->is_spent = client->fate != FATE_RUNNING;
}

static size_t stack_limit(const struct reading *reading, size_t kind)
{
    size_t seconds = (reading->slice->end - reading->slice->begin + SECOND - 1) / SECOND;

    if (kind == KIND_ALLOC)
        return share_of(reading, is_daemon(reading) ? DAEMON_ALLOC_STACKS_PER_SECOND * seconds
                                                    : RECORD_ALLOC_STACKS);
    return share_of(reading, is_daemon(reading) ? DAEMON_HEAP_STACKS : RECORD_HEAP_STACKS);
}

/* Sites that all have the same key share their luck, so thinning alone does not bound them. */
static void add_entries(struct reading *reading, size_t kind)
{
    struct heap_shares *shares = &reading->shares[kind];
    size_t limit = stack_limit(reading, kind);
    struct heap_share rest = {0};

    heap_shares_thin(shares, limit);
    for (size_t i = 0; i < shares->count; i++) {
        if (i < 2 * limit + SHARES) {
            add_entry(reading, kind, &shares->items[i], LOSS_NONE);
            continue;
        }

        rest.owner = shares->items[i].owner;
        heap_amount_add(&rest.amount, shares->items[i].amount);
        if (i + 1 == shares->count || shares->items[i + 1].owner != rest.owner) {
            add_entry(reading, kind, &rest, LOSS_PROFILE_FULL);
            note_overrun(reading, rest.owner);
            rest = (struct heap_share){0};
        }
    }
    vector_deinit(shares);
}

static int compare_clients(const void *left, const void *right)
{
    const struct heap_client *first = *(struct heap_client *const *)left;
    const struct heap_client *second = *(struct heap_client *const *)right;

    return COMPARE(first->tenant, second->tenant) ?: COMPARE(first->id, second->id);
}

void heap_readings_take(struct heap_clients *clients, struct slice *slice)
{
    struct heap_client **all = clients->all.items;
    size_t count = clients->all.count;
    size_t tenant_count = 0;

    clients->skipped_count = 0;
    vector_sort(&clients->all, compare_clients);
    for (size_t i = 0; i < count; i++)
        tenant_count += i == 0 || all[i]->tenant != all[i - 1]->tenant;

    for (size_t next = 0; next < count;) {
        struct reading reading = {clients->parts, slice, clock_now(), tenant_count};

        reading.sites_left = SITE_LIMIT / tenant_count;
        for (uint64_t tenant = all[next]->tenant; next < count && all[next]->tenant == tenant;)
            read_client(&reading, all[next++]);
        for (size_t kind = 0; kind < KIND_COUNT; kind++)
            add_entries(&reading, kind);
    }
}

void heap_readings_skip_past(struct heap_clients *clients, struct heap_client *client)
{
    heap_reader_header(&client->reader, &client->header);
    client->counted_sum = client->header.amounts[HEAP_ALLOCATED];
    client->lacks_baseline = true;
    if (clients->skipped_count + client->header.site_count <= SITE_LIMIT / 2) {
        clients->skipped_count += client->header.site_count;
        read_sites(NULL, client, &(struct plan){{true}});
        client->lacks_baseline = false;
    }
}
