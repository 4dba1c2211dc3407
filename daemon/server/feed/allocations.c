#include "daemon/server/feed/allocations.h"

#include "lib/base/hash/index.h"
#include "lib/base/hash/mix.h"
#include "lib/profile/builder.h"
#include "lib/profile/copier.h"
#include "lib/profile/digests.h"
#include "lib/profile/memory.h"
#include "lib/profile/tenant.h"

#define STREAM 1

/* What adding the totals of one profile needs. */
struct addition {
    struct allocations *allocations;
    struct profile_copier copier;
    uint64_t *stack_digests;
    uint64_t *label_digests;
};

#define AUTO_ADDITION CLEANUP(addition_deinit)

static void addition_init(struct addition *addition, struct allocations *allocations,
                          const struct profile *source)
{
    *addition = (struct addition){allocations, .stack_digests = profile_stack_digests(source),
                                  .label_digests = profile_label_digests(source, NULL)};
    profile_copier_init(&addition->copier, allocations->profile, source);
    addition->copier.drops_addresses = true;
}

static void addition_deinit(struct addition *addition)
{
    profile_copier_deinit(&addition->copier);
    free(addition->stack_digests);
    free(addition->label_digests);
}

void allocations_deinit(struct allocations *allocations)
{
    profile_release(allocations->profile);
    map_deinit(&allocations->totals);
    map_deinit(&allocations->charges);
    map_deinit(&allocations->seen);
}

static void start_profile(struct allocations *allocations)
{
    allocations->profile = profile_create();
    profile_add_stream(allocations->profile, PROFILE_TYPE_ALLOC, PROFILE_UNIT_BYTES, 0);
}

static uint32_t pid_of(const struct profile *profile, const struct profile_total *total)
{
    const struct profile_label *pid = profile_find_label(profile, total->labels, "pid");

    return pid ? pid->number : 0;
}

static uint64_t tenant_of(const struct profile *profile, const struct profile_total *total)
{
    struct tenant_labels labels = tenant_read_labels(profile, total->labels);
    struct tenant_name name = tenant_name(&labels);

    return hash_bytes(name.text, strlen(name.text));
}

static uint64_t digest_of(const struct addition *addition, const struct profile_total *total)
{
    return hash_mix(hash_mix(addition->stack_digests[total->stack], total->loss),
                    addition->label_digests[total->labels]);
}

/* Returns false if the stack is new. */
static bool add_to_known(struct addition *addition, const struct profile_total *total)
{
    struct allocations *allocations = addition->allocations;
    uintptr_t index = (uintptr_t)map_get(&allocations->totals, digest_of(addition, total));
    if (!index)
        return false;

    allocations->profile->totals.items[index].count += total->count;
    allocations->profile->totals.items[index].value += total->value;
    return true;
}

/*
 * A tenant may add stacks while it has less than what is free, which always leaves room for the
 * next tenant. For a while longer, it may still add the labels of its processes.
 */
static void add_new(struct addition *addition, const struct profile_total *original, bool is_exempt)
{
    struct allocations *allocations = addition->allocations;
    struct profile *profile = allocations->profile;
    uint64_t tenant = tenant_of(addition->copier.source, original);
    size_t charge = (uintptr_t)map_get(&allocations->charges, tenant);
    size_t before = profile_entries(profile);
    size_t room = ALLOCATIONS_ENTRY_LIMIT - MINIMUM(before, (size_t)ALLOCATIONS_ENTRY_LIMIT);
    struct profile_total total = *original;

    total.stream = STREAM;
    if (is_exempt || charge < room) {
        uint32_t index = profile_add_total(profile, profile_copy_total(&addition->copier, total));

        map_set(&allocations->totals, digest_of(addition, original), (void *)(uintptr_t)index);
    } else {
        total.labels = charge < 2 * room ? profile_copy_labels(&addition->copier, total.labels) : 0;
        profile_add_lost(profile, total, LOSS_PROFILE_FULL);
    }

    charge += profile_entries(profile) - before;
    if (charge > 0)
        map_set(&allocations->charges, tenant, (void *)charge);
}

static void forget_unseen(struct allocations *allocations)
{
    AUTO_PROFILE struct profile *old = allocations->profile;
    AUTO_ADDITION struct addition addition;

    map_deinit(&allocations->totals);
    map_deinit(&allocations->charges);
    allocations->totals = allocations->charges = (struct map){0};
    start_profile(allocations);
    profile_cover(allocations->profile, old->begin, old->end);

    addition_init(&addition, allocations, old);
    profile_for_each(&old->totals, total) {
        uint32_t pid = pid_of(old, total);

        if (!pid || map_get(&allocations->seen, pid))
            add_new(&addition, total, true);
    }
}

static void sweep(struct allocations *allocations, uint64_t now)
{
    if (profile_entries(allocations->profile) > ALLOCATIONS_ENTRY_LIMIT / 4)
        forget_unseen(allocations);

    map_deinit(&allocations->seen);
    allocations->seen = (struct map){0};
    allocations->swept_at = now;
}

/* Returns whether the slice has any totals of the stream. */
static bool note_processes(struct allocations *allocations, const struct profile *slice,
                           uint32_t stream)
{
    uint32_t heap = profile_find_stream(slice, PROFILE_TYPE_HEAP);
    bool has_any = false;

    profile_for_each(&slice->totals, total) {
        if (total->stream == stream || total->stream == heap)
            map_set(&allocations->seen, pid_of(slice, total), allocations);
        has_any |= total->stream == stream;
    }
    return has_any;
}

static void add_totals(struct allocations *allocations, const struct profile *slice,
                       uint32_t stream)
{
    AUTO_ADDITION struct addition addition;

    addition_init(&addition, allocations, slice);
    profile_for_each(&slice->totals, total) {
        if (total->stream == stream && !add_to_known(&addition, total))
            add_new(&addition, total, false);
    }
}

void allocations_add(struct allocations *allocations, const struct profile *slice, uint64_t now)
{
    uint32_t stream = profile_find_stream(slice, PROFILE_TYPE_ALLOC);
    if (!profile_stream_is_memory(slice, stream))
        return;

    pthread_mutex_lock(&allocations->lock);
    if (!allocations->profile) {
        start_profile(allocations);
        allocations->swept_at = now;
    }

    profile_cover(allocations->profile, slice->begin, slice->end);
    if (note_processes(allocations, slice, stream))
        add_totals(allocations, slice, stream);
    if (now >= allocations->swept_at + ALLOCATIONS_PATIENCE)
        sweep(allocations, now);
    allocations->profile->streams.items[STREAM].period = slice->streams.items[stream].period;
    pthread_mutex_unlock(&allocations->lock);
}

void allocations_read(struct allocations *allocations, const struct profile_filter *filter,
                      struct profile *target)
{
    pthread_mutex_lock(&allocations->lock);
    if (allocations->profile) {
        AUTO_COPIER struct profile_copier copier;

        profile_copier_init(&copier, target, allocations->profile);
        profile_copy_totals(&copier, filter);
    }
    pthread_mutex_unlock(&allocations->lock);

    profile_add_stream_at(target, PROFILE_TYPE_ALLOC, PROFILE_UNIT_BYTES, 0,
                          target->end ?: PROFILE_UNDATED);
}
