/*
 * The monotonic time of a switch. Reading it is a third of what the hook costs. So where switches
 * come thick and fast, it is carried on from the last reading by the scheduler's own clock, which
 * is in memory already. That may lag by a moment, and drifts, so it is never trusted for long.
 */
#pragma once

#include "bpf/kernel.h"

#define CARRY_LIMIT 100000

/* One for each CPU. */
struct switch_clock {
    uint64_t scheduler_time;
    uint64_t offset;
    uint64_t latest;
};

/* 0 if this kernel gives no way to it. An idle CPU has time to spare, and a clock that is stale. */
static __always_inline uint64_t scheduler_clock(struct task_struct *task)
{
    return bpf_core_field_exists(task->se.cfs_rq) && task->pid ? task->se.cfs_rq->rq->clock : 0;
}

static __always_inline uint64_t switch_clock_read(struct switch_clock *clock,
                                                  struct task_struct *previous)
{
    uint64_t scheduler_time = scheduler_clock(previous);

    if (!scheduler_time || scheduler_time - clock->scheduler_time >= CARRY_LIMIT) {
        clock->scheduler_time = scheduler_time;
        clock->offset = bpf_ktime_get_ns() - scheduler_time;
    }
    if (clock->latest < scheduler_time + clock->offset)
        clock->latest = scheduler_time + clock->offset;
    return clock->latest;
}
