/*
 * A cheap monotonic timestamp for context switches. Reading the real clock is a third of the switch
 * hook's cost. So when switches are frequent, this extrapolates from the last reading with the
 * scheduler's own clock, which is already in memory. That clock may lag slightly and it drifts, so
 * it is used only for a short time after each real reading.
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

/*
 * Returns 0 if this kernel's scheduler clock cannot be reached. It also returns 0 on an idle CPU,
 * whose clock is stale and which has time to read the real one.
 */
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
