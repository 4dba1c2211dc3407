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

static struct stacks *let_go(struct wakers *wakers, uint32_t tid)
{
    struct stacks *waker = map_get(&wakers->held, tid);

    map_remove(&wakers->held, tid);
    if (waker)
        holdings_change(&wakers->sizes, task_tenant(&waker->record.task),
                        -(ssize_t)stacks_size(waker));
    return waker;
}

void wakers_hold(struct wakers *wakers, struct stacks *waker)
{
    stacks_destroy(let_go(wakers, waker->record.wait.tid));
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
    map_set(&wakers->held, waker->record.wait.tid, waker);
}

struct stacks *wakers_take(struct wakers *wakers, const struct wait_span *wait)
{
    const struct stacks *waker = map_get(&wakers->held, wait->tid);

    return waker && waker->record.wait.id == wait->id ? let_go(wakers, wait->tid) : NULL;
}

void wakers_sweep(struct wakers *wakers, uint64_t now)
{
    const struct stacks *waker;

    map_for_each(&wakers->held, waker) {
        if (waker->record.time + KEEP_HELD < now)
            stacks_destroy(let_go(wakers, waker->record.wait.tid));
    }
}
