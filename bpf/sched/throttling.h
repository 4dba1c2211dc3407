/*
 * Tells how much of a wait for a CPU was due to a cgroup's quota. The scheduler keeps a queue for
 * each cgroup on each CPU, with a clock that runs while that queue or one above it is throttled.
 */
#pragma once

#include "bpf/threads.h"

#define TASK_GROUP_DEPTH_LIMIT 16
#define NO_QUOTA UINT64_MAX

/* Before Linux 6.5 there is only the clock that follows the CPU's speed. */
#define THROTTLED_CLOCK(queue, read) \
    (bpf_core_field_exists(struct cfs_rq, throttled_clock_self_time) \
         ? read(queue, throttled_clock_self_time) \
         : read(queue, throttled_clock_pelt_time))

#define READ_DIRECTLY(pointer, member) ((pointer)->member)

static __always_inline bool can_throttle(void)
{
    return bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt_time);
}

/* Call when a task loses its CPU without going to sleep. */
static __always_inline void throttling_note(struct task_struct *task, struct thread_notes *notes)
{
    if (!can_throttle())
        return;

    struct cfs_rq *queue = task->se.cfs_rq;
    notes->queue = (uint64_t)queue;
    notes->throttled_clock = THROTTLED_CLOCK(queue, READ_DIRECTLY);
}

/* The task may have moved to another CPU since then. In another cgroup, the queue may be gone. */
static __always_inline uint64_t throttled_since_note(struct task_struct *task,
                                                     const struct thread_notes *notes)
{
    const struct cfs_rq *queue = (const struct cfs_rq *)notes->queue;

    if (!can_throttle() || BPF_CORE_READ(queue, tg) != BPF_CORE_READ(task, se.cfs_rq, tg))
        return 0;
    return THROTTLED_CLOCK(queue, BPF_CORE_READ) - notes->throttled_clock;
}

static __always_inline bool is_throttled_now(struct task_struct *task)
{
    return can_throttle() && BPF_CORE_READ(task, se.cfs_rq, throttle_count) > 0;
}

/*
 * When the quota was refilled after the task's queue was last throttled, or 0. It matters for a
 * task that has been woken. From Linux 6.18 such a task runs at once, and is throttled afterwards.
 */
static __always_inline uint64_t end_of_last_throttling(struct task_struct *task, uint64_t now)
{
    if (!can_throttle() || bpf_core_field_exists(task->throttled))
        return 0;

    const struct cfs_rq *queue = BPF_CORE_READ(task, se.cfs_rq);
    const struct task_group *group = BPF_CORE_READ(queue, tg);
    uint64_t clock = BPF_CORE_READ(queue, throttled_clock_pelt);
    if (!clock)
        return 0;

    const struct rq *cpu = BPF_CORE_READ(queue, rq);
    uint64_t began =
        now - (BPF_CORE_READ(cpu, clock_pelt) - BPF_CORE_READ(cpu, lost_idle_time) - clock);

    for (int depth = 0; group && depth < TASK_GROUP_DEPTH_LIMIT; depth++) {
        if (BPF_CORE_READ(group, cfs_bandwidth.quota) != NO_QUOTA) {
            uint64_t period = BPF_CORE_READ(group, cfs_bandwidth.period);
            uint64_t refill = BPF_CORE_READ(group, cfs_bandwidth.period_timer._softexpires);

            return refill > began ? refill - (refill - began) / period * period : 0;
        }
        group = BPF_CORE_READ(group, parent);
    }
    return 0;
}
