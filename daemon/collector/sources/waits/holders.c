#include "daemon/collector/sources/waits/holders.h"

#include "lib/base/hash/mix.h"

#define SIZE_LIMIT (8U << 20)
#define SAMPLES_PER_PROCESS 256
#define KEEP_SAMPLES (10 * SECOND)
/* BPF counts a sample up to this long after the sample's own time. */
#define CAPTURE_TIME 500000

struct holder_list {
    uint32_t pid;
    VECTOR_FIELDS(struct stacks *);
};

static void drop_oldest(struct holders *holders, struct holder_list *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct stacks *holder = list->items[i];

        holdings_change(&holders->sizes, task_tenant(&holder->record.task),
                        -(ssize_t)stacks_size(holder));
        stacks_destroy(holder);
    }
    vector_remove(list, 0, count);
}

void holders_keep(struct holders *holders, struct stacks *holder)
{
    uint64_t tenant = task_tenant(&holder->record.task);
    struct holder_list *list = map_get(&holders->by_process, holder->record.task.pid);

    while (list && list->count > 0 &&
           (list->count >= SAMPLES_PER_PROCESS ||
            !holdings_may_add(&holders->sizes, tenant, SIZE_LIMIT)))
        drop_oldest(holders, list, 1);

    /* Each process keeps its latest while there is any room, since most waits need no other. */
    if (holders->sizes.total >= SIZE_LIMIT) {
        stacks_destroy(holder);
        return;
    }
    if (!list) {
        list = NEW(struct holder_list);
        list->pid = holder->record.task.pid;
        map_set(&holders->by_process, list->pid, list);
    }
    holdings_change(&holders->sizes, tenant, (ssize_t)stacks_size(holder));
    vector_push(list, holder);
}

static bool is_during(const struct sample_record *holder, const struct sample_record *wait)
{
    return holder->task.tid != wait->task.tid && holder->wait.lock == wait->wait.lock &&
           holder->time <= wait->time && holder->time + CAPTURE_TIME >= wait->wait.id &&
           memcmp(&holder->task.stamp, &wait->task.stamp, sizeof(wait->task.stamp)) == 0;
}

/* A sample of the CPU stands for a moment, and one of the holder's own waits for all of that. */
static uint64_t value_since_wanted(const struct sample_record *holder, const struct wait_span *wait)
{
    uint64_t began = holder->wait.id;

    if (!began || began >= wait->wanted_since)
        return wait->wakeup_value;
    if (holder->time <= wait->wanted_since)
        return 0;
    return (uint64_t)((unsigned __int128)wait->wakeup_value * (holder->time - wait->wanted_since) /
                      (holder->time - began));
}

struct stacks *holders_choose(struct holders *holders, struct sample_record *wait)
{
    const struct holder_list *list = map_get(&holders->by_process, wait->task.pid);
    const struct stacks *chosen = NULL;
    uint64_t sum = 0;

    for (size_t i = 0; list && i < list->count; i++) {
        const struct sample_record *holder = &list->items[i]->record;
        if (!is_during(holder, wait) || holder->wait.held_time == 0)
            continue;

        sum += holder->wait.held_time;
        holders->random = hash_mix(holders->random, holder->time);
        if (holders->random % sum < holder->wait.held_time)
            chosen = list->items[i];
    }

    wait->wait.wakeup_value =
        chosen ? value_since_wanted(&chosen->record, &wait->wait)
               : MINIMUM(wait->wait.wakeup_value, wait->time - wait->wait.wanted_since);
    return chosen && wait->wait.wakeup_value ? stacks_copy_new(chosen) : NULL;
}

void holders_sweep(struct holders *holders, uint64_t now)
{
    struct holder_list *list;

    map_for_each(&holders->by_process, list) {
        drop_oldest(
            holders, list,
            vector_partition_point(list, holder, (*holder)->record.time + KEEP_SAMPLES < now));
        if (list->count == 0) {
            map_remove(&holders->by_process, list->pid);
            vector_deinit(list);
            free(list);
        }
    }
}
