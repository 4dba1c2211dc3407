#include "daemon/collector/sources/waits/wakers.h"

#include "lib/base/clock.h"

/* One broadcast wakes all of its waiters before the first has run. Past the first size, the copies
 * of their stacks are dropped. */
#define COPIES_SIZE_LIMIT (4U << 20)
#define HELD_SIZE_LIMIT (24U << 20)
/* A waiter may stay on its run queue for a while. */
#define KEEP_HELD (10 * SECOND)

static void forget_task(struct stacks *waker)
{
    waker->record.task = (struct task_identity){0};
    waker->record.flags = SAMPLE_IN_KERNEL;
    waker->record.status = UNWIND_WHOLE;
    waker->user_frames.count = 0;
    stacks_drop_chains(waker);
    stacks_drop_copies(waker);
}

/* An interrupt's frames say nothing of the task that it interrupted. */
static void trim(const struct landmarks *landmarks, struct stacks *waker)
{
    struct kernel_frames *frames = &waker->kernel_frames;
    bool is_interrupt = false;
    size_t kept = 0;

    landmarks_drop_own_frames(landmarks, frames);
    while (!is_interrupt && kept < frames->count)
        is_interrupt = landmarks_is_interrupt(landmarks, frames->items[kept++]);

    if (is_interrupt || !waker->record.task.pid) {
        frames->count = is_interrupt ? kept : 0;
        forget_task(waker);
    }
}

static uint64_t key_of(const struct wait_span *wait)
{
    return wait->waker ?: wait->tid;
}

static struct stacks *let_go(struct wakers *wakers, uint64_t key)
{
    struct stacks *waker = map_get(&wakers->held, key);

    map_remove(&wakers->held, key);
    if (waker)
        holdings_change(&wakers->sizes, task_tenant(&waker->record.task),
                        -(ssize_t)stacks_size(waker));
    return waker;
}

static void hold(struct wakers *wakers, struct stacks *waker)
{
    stacks_destroy(let_go(wakers, key_of(&waker->record.wait)));
    trim(wakers->landmarks, waker);

    uint64_t tenant = task_tenant(&waker->record.task);

    /* Without landmarks, the task might be one that an interrupt merely happened to land on. */
    if (wakers->landmarks->count == 0 ||
        !holdings_may_add(&wakers->sizes, tenant, HELD_SIZE_LIMIT)) {
        stacks_destroy(waker);
        return;
    }
    if (holdings_is_over_share(&wakers->sizes, tenant, COPIES_SIZE_LIMIT))
        stacks_drop_copies(waker);
    holdings_change(&wakers->sizes, tenant, (ssize_t)stacks_size(waker));
    map_set(&wakers->held, key_of(&waker->record.wait), waker);
}

void wakers_hold(struct wakers *wakers, struct stacks *waker)
{
    /* It has woken one thread, and made others ready. */
    if (waker->record.wait.waker && waker->record.wait.tid) {
        struct stacks *copy = stacks_copy_new(waker);

        copy->record.wait.waker = 0;
        hold(wakers, copy);
    }
    hold(wakers, waker);
}

struct stacks *wakers_take(struct wakers *wakers, const struct wait_span *wait)
{
    struct stacks *waker = map_get(&wakers->held, key_of(wait));

    if (!waker || (!wait->waker && waker->record.wait.id != wait->id))
        return NULL;
    if (wait->waker && --waker->record.wait.woken_count > 0)
        return stacks_copy_new(waker);
    return let_go(wakers, key_of(wait));
}

void wakers_sweep(struct wakers *wakers, uint64_t now)
{
    const struct stacks *waker;

    map_for_each(&wakers->held, waker) {
        if (waker->record.time + KEEP_HELD < now)
            stacks_destroy(let_go(wakers, key_of(&waker->record.wait)));
    }
}
