/*
 * Spends a reading's budget. Tasks are sampled in two stages: first a few windows on the memory
 * that lists them, and then a few of the tasks in each window. A task's weight is 1 over the chance
 * that it had of being chosen, so totals are unbiased.
 */
#pragma once

#include "lib/runtime/python/asyncio/chain.h"

struct task_addresses {
    VECTOR_FIELDS(uint64_t);
};

struct task_sampler {
    struct chain_reader *chains;
    struct task_reading *reading;
    /* It must not be less than `windows_left`, so that each window can have a task read. */
    uint32_t tasks_left;
    uint32_t windows_left;
    /* There are too many tasks to read them all, so each window gets only an equal share. */
    bool is_crowded;
};

/* Plans up to `most_windows` windows, and returns how many. */
uint32_t task_sampler_plan(struct task_sampler *sampler, uint64_t most_windows);

/* Reads some of one window's tasks, which it reorders. The weight is the window's. */
void task_sampler_take(struct task_sampler *sampler, struct task_addresses *tasks, double weight,
                       task_slot_reader *read_task);
