#include "lib/gpu/join.h"

#include "lib/base/vector.h"

/* A device's times are fitted to ours, so work may seem to come a little before its launch. */
#define CLOCK_TOLERANCE SECOND

#define THREAD_LIMIT 4096
#define SMALLEST_CAPACITY 64

/* A launch that has had work is kept this long, since a copy may come in several pieces. */
#define JOINED_PATIENCE (250 * MILLISECOND)

/* What the allocator takes for each. */
#define ALLOCATION_OVERHEAD 16

void gpu_join_deinit(struct gpu_join *join)
{
    map_deinit_with_values(&join->displaced);
    map_deinit(&join->outer_ids);
    free(TAKE(join->recent));
    join->recent_capacity = 0;
}

size_t gpu_join_bytes(const struct gpu_join *join)
{
    return join->recent_capacity * sizeof(struct gpu_pending) +
           join->displaced.count * (sizeof(struct gpu_pending) + ALLOCATION_OVERHEAD) +
           map_bytes(&join->displaced) + map_bytes(&join->outer_ids);
}

static struct gpu_pending *place_of(const struct gpu_join *join, uint64_t id)
{
    return &join->recent[id & (join->recent_capacity - 1)];
}

/* Of two launches that then have one place, the newer stays. */
static void resize(struct gpu_join *join, size_t capacity)
{
    AUTO_FREE struct gpu_pending *old = join->recent;
    size_t old_capacity = old ? join->recent_capacity : 0;

    join->recent = NEW_ARRAY(struct gpu_pending, capacity);
    join->recent_capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i].id > place_of(join, old[i].id)->id)
            *place_of(join, old[i].id) = old[i];
    }
}

void gpu_join_shrink(struct gpu_join *join)
{
    if (join->displaced.capacity > 0)
        map_deinit_with_values(&join->displaced);
    else if (join->recent_capacity > SMALLEST_CAPACITY)
        resize(join, join->recent_capacity / 2);
    else
        gpu_join_deinit(join);
}

/* The id that is nearest to the newest, of all that end in these 32 bits. */
static uint64_t widen(const struct gpu_join *join, uint32_t correlation)
{
    uint64_t newest = join->newest_id ? join->newest_id - 1 : correlation;
    int64_t id = (int64_t)newest + (int32_t)(correlation - (uint32_t)newest);

    return (id < 0 ? correlation : (uint64_t)id) + 1;
}

static struct gpu_pending *find_pending(const struct gpu_join *join, uint64_t id)
{
    struct gpu_pending *recent = join->recent ? place_of(join, id) : NULL;

    return recent && recent->id == id ? recent : map_get(&join->displaced, id);
}

static void displace(struct gpu_join *join, const struct gpu_pending *pending)
{
    uint32_t flags = pending->launch.flags;
    bool is_wanted =
        pending->is_joined ? flags & GPU_LAUNCH_MANY : !(flags & GPU_LAUNCH_MAYBE_NONE);

    if (pending->id && is_wanted && !join->is_cramped &&
        join->displaced.count < GPU_JOIN_DISPLACED_LIMIT)
        map_set(&join->displaced, pending->id, memory_copy(pending, sizeof(*pending)));
}

/* Whether work may yet come for it. A call within another is left to that one. */
static bool is_worth_room(const struct gpu_pending *pending, uint64_t now)
{
    return pending->id && (pending->launch.time + JOINED_PATIENCE > now ||
                           (!pending->is_joined && !pending->outer_id));
}

static struct gpu_pending *make_place(struct gpu_join *join, const struct gpu_pending *added)
{
    if (!join->recent)
        resize(join, SMALLEST_CAPACITY);
    while (!join->is_cramped && join->recent_capacity < GPU_JOIN_RECENT_LIMIT &&
           is_worth_room(place_of(join, added->id), added->launch.time))
        resize(join, join->recent_capacity * 2);

    displace(join, place_of(join, added->id));
    return place_of(join, added->id);
}

static void link_to_outer_call(struct gpu_join *join, struct gpu_pending *added)
{
    if (added->launch.flags & GPU_LAUNCH_MAYBE_NONE) {
        const struct gpu_pending *outer =
            find_pending(join, (uintptr_t)map_get(&join->outer_ids, added->launch.thread));

        added->outer_id = outer && outer->launch.time == added->launch.time ? outer->id : 0;
        return;
    }

    if (join->outer_ids.count >= THREAD_LIMIT)
        map_deinit(&join->outer_ids);
    map_set(&join->outer_ids, added->launch.thread, (void *)(uintptr_t)added->id);
}

void gpu_join_add(struct gpu_join *join, const struct gpu_launch *launch)
{
    struct gpu_pending added = {widen(join, launch->correlation), *launch};
    struct gpu_pending *place = find_pending(join, added.id);

    link_to_outer_call(join, &added);
    if (place)
        added.is_ambiguous =
            place->is_ambiguous || (!place->is_joined && place->launch.path != launch->path);
    else
        place = make_place(join, &added);

    *place = added;
    join->awaited_id = join->newest_id ? MINIMUM(join->awaited_id, added.id) : added.id;
    join->newest_id = MAXIMUM(join->newest_id, added.id);
}

static struct gpu_pending *match(struct gpu_join *join, const struct gpu_work *work, uint32_t id)
{
    struct gpu_pending *pending = find_pending(join, widen(join, id));

    if (!pending || pending->is_ambiguous || work->begin + CLOCK_TOLERANCE < pending->launch.time ||
        work->begin > pending->launch.time + GPU_JOIN_AGE_LIMIT)
        return NULL;
    return pending;
}

const struct gpu_launch *gpu_join_find(struct gpu_join *join, const struct gpu_work *work)
{
    struct gpu_pending *pending = match(join, work, work->correlation);

    if (!pending && work->other_correlation != work->correlation)
        pending = match(join, work, work->other_correlation);
    if (!pending)
        return NULL;

    /* Work that has the id of a call within another answers that one too. */
    struct gpu_pending *outer = pending->outer_id ? find_pending(join, pending->outer_id) : NULL;
    if (outer)
        outer->is_joined = true;

    pending->is_joined = true;
    return &pending->launch;
}

static bool is_awaited(const struct gpu_pending *pending)
{
    return pending->id && !pending->is_joined && !pending->is_ambiguous &&
           !(pending->launch.flags & GPU_LAUNCH_MAYBE_NONE);
}

static void note_if_first(const struct gpu_join *join, const struct gpu_pending *pending,
                          uint64_t since, uint64_t *first)
{
    if (is_awaited(pending) && pending->launch.time >= since && pending->id >= join->awaited_id)
        *first = MINIMUM(*first, pending->id);
}

/* The first id that is awaited, or one past the newest. */
static uint64_t search_all(const struct gpu_join *join, uint64_t since)
{
    const struct gpu_pending *pending;
    uint64_t first = join->newest_id + 1;

    for (size_t i = 0; i < join->recent_capacity; i++)
        note_if_first(join, &join->recent[i], since, &first);
    map_for_each(&join->displaced, pending)
        note_if_first(join, pending, since, &first);
    return first;
}

uint64_t gpu_join_oldest_awaited(struct gpu_join *join, uint64_t since)
{
    /* Where ids are far apart, there are fewer launches to look at than ids. */
    if (join->awaited_id + join->recent_capacity + join->displaced.capacity < join->newest_id)
        join->awaited_id = search_all(join, since);

    for (; join->awaited_id <= join->newest_id; join->awaited_id++) {
        const struct gpu_pending *pending = find_pending(join, join->awaited_id);

        if (pending && is_awaited(pending) && pending->launch.time >= since)
            return pending->launch.time;
    }
    return FOREVER;
}

uint64_t gpu_join_count_awaited(const struct gpu_join *join, uint64_t until)
{
    const struct gpu_pending *pending;
    uint64_t count = 0;

    for (size_t i = 0; i < join->recent_capacity; i++)
        count += is_awaited(&join->recent[i]) && join->recent[i].launch.time < until;
    map_for_each(&join->displaced, pending)
        count += is_awaited(pending) && pending->launch.time < until;
    return count;
}

void gpu_join_sweep(struct gpu_join *join, uint64_t now)
{
    /* When room is short, a launch that has had work goes first. */
    bool is_crowded = join->displaced.count > GPU_JOIN_DISPLACED_LIMIT / 2;
    struct gpu_pending *pending;

    map_for_each(&join->displaced, pending) {
        bool is_done =
            pending->is_joined && (is_crowded || !(pending->launch.flags & GPU_LAUNCH_MANY));

        if (is_done || now - pending->launch.time > GPU_JOIN_AGE_LIMIT) {
            map_remove(&join->displaced, pending->id);
            free(pending);
        }
    }
    if (join->displaced.count == 0)
        map_deinit(&join->displaced);
}
