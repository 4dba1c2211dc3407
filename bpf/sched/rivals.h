/*
 * Finds a rival: the process that had the CPU while a thread waited for it. Whoever ran just before
 * or just after the thread is often a kernel thread that ran for a few microseconds. So each CPU
 * remembers who had it at regular times, and a wait takes the one at a random moment within it.
 */
#pragma once

#include "bpf/threads.h"

/* A turn is remembered if it spans a multiple of about a quarter of a millisecond. */
#define RIVAL_TICK_SHIFT 18
#define RIVAL_TURN_COUNT 16

/* One for each CPU. A rival is as in struct wait_span. */
struct rivals {
    uint32_t current;
    uint32_t last;
    uint64_t last_tick;
    uint64_t count;
    struct rival_turn {
        uint64_t until;
        uint64_t rival;
    } turns[RIVAL_TURN_COUNT];
};

/* `notes` is NULL if the task is not a target. */
static __always_inline uint32_t rival_of(struct task_struct *task, const struct thread_notes *notes)
{
    if (!notes)
        return task->pid ? RIVAL_OUTSIDE : RIVAL_NONE;
    return notes->pid | (task->flags & PF_KTHREAD ? RIVAL_KERNEL_THREAD : 0);
}

static __always_inline void rivals_end_turn(struct rivals *rivals, uint32_t rival, uint64_t now)
{
    rivals->last = rival;
    if (now >> RIVAL_TICK_SHIFT == rivals->last_tick)
        return;

    rivals->last_tick = now >> RIVAL_TICK_SHIFT;

    struct rival_turn *turn = &rivals->turns[rivals->count++ % RIVAL_TURN_COUNT];
    turn->until = now;
    turn->rival = rival;
}

/* Who had the CPU at a time, or `latest` if no turn since then is remembered. */
static __always_inline uint32_t rivals_find(const struct rivals *rivals, uint64_t time,
                                            uint32_t latest)
{
    uint64_t count = rivals->count;

    for (uint64_t age = RIVAL_TURN_COUNT; age > 0; age--) {
        const struct rival_turn *turn = &rivals->turns[(count - age) % RIVAL_TURN_COUNT];

        if (turn->until > time)
            return turn->rival;
    }
    return latest;
}
