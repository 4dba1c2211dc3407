#include "lib/runtime/python/asyncio/sampler.h"

#include "lib/base/macros.h"

uint32_t task_sampler_plan(struct task_sampler *sampler, uint64_t most_windows)
{
    sampler->windows_left = (uint32_t)MINIMUM(most_windows, (sampler->tasks_left + 1ULL) / 2);
    return sampler->windows_left;
}

void task_sampler_take(struct task_sampler *sampler, struct task_addresses *tasks, double weight,
                       task_slot_reader *read_task)
{
    size_t share = sampler->is_crowded ? sampler->tasks_left / sampler->windows_left
                                       : sampler->tasks_left - (sampler->windows_left - 1);
    size_t count = MINIMUM(tasks->count, share);

    sampler->windows_left--;
    sampler->tasks_left -= (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        uint64_t *chosen = &tasks->items[i + task_random(sampler->reading, tasks->count - i)];

        task_read_slot(sampler->reading, *chosen, weight * (double)tasks->count / (double)count,
                       read_task, sampler->chains);
        *chosen = tasks->items[i];
    }
}
