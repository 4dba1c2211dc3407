#include "lib/gpu/join.h"

#include "lib/base/vector.h"

/* A device's times are fitted to ours, so work may seem to come a little before its launch. */
#define CLOCK_TOLERANCE SECOND

#define THREAD_LIMIT 4096

void gpu_join_deinit(struct gpu_join *join)
{
    struct gpu_pending *pending;

    map_for_each(&join->displaced, pending)
        free(pending);
    map_deinit(&join->displaced);
    map_deinit(&join->outer_ids);
    free(join->recent);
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
    struct gpu_pending *recent = join->recent ? &join->recent[id % GPU_JOIN_RECENT_LIMIT] : NULL;

    return recent && recent->id == id ? recent : map_get(&join->displaced, id);
}

static void displace(struct gpu_join *join, const struct gpu_pending *pending)
{
    uint32_t flags = pending->launch.flags;
    bool is_wanted =
        pending->is_joined ? flags & GPU_LAUNCH_MANY : !(flags & GPU_LAUNCH_MAYBE_NONE);

    if (pending->id && is_wanted && join->displaced.count < GPU_JOIN_DISPLACED_LIMIT)
        map_set(&join->displaced, pending->id, memory_copy(pending, sizeof(*pending)));
}

static void link_to_outer_call(struct gpu_join *join, struct gpu_pending *added)
{
    if (added->launch.flags & GPU_LAUNCH_MAYBE_NONE) {
        added->outer_id = (uintptr_t)map_get(&join->outer_ids, added->launch.thread);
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

    if (!join->recent)
        join->recent = NEW_ARRAY(struct gpu_pending, GPU_JOIN_RECENT_LIMIT);

    if (place) {
        added.is_ambiguous =
            place->is_ambiguous || (!place->is_joined && place->launch.path != launch->path);
    } else {
        place = &join->recent[added.id % GPU_JOIN_RECENT_LIMIT];
        displace(join, place);
    }

    link_to_outer_call(join, &added);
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
    if (outer && outer->launch.time == pending->launch.time)
        outer->is_joined = true;

    pending->is_joined = true;
    return &pending->launch;
}

static bool is_awaited(const struct gpu_pending *pending)
{
    return pending->id && !pending->is_joined && !pending->is_ambiguous &&
           !(pending->launch.flags & GPU_LAUNCH_MAYBE_NONE);
}

uint64_t gpu_join_oldest_awaited(struct gpu_join *join, uint64_t since)
{
    if (join->newest_id > GPU_JOIN_DISPLACED_LIMIT)
        join->awaited_id = MAXIMUM(join->awaited_id, join->newest_id - GPU_JOIN_DISPLACED_LIMIT);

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

    for (size_t i = 0; join->recent && i < GPU_JOIN_RECENT_LIMIT; i++)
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
}
