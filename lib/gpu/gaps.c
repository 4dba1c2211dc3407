#include "lib/gpu/gaps.h"

static int compare_intervals(const void *left, const void *right)
{
    return COMPARE(((const struct gpu_interval *)left)->work.begin,
                   ((const struct gpu_interval *)right)->work.begin);
}

void gpu_gaps_add(struct gpu_gaps *gaps, const struct gpu_interval *interval)
{
    vector_push(&gaps->unsettled, *interval);
}

void gpu_gaps_settle(struct gpu_gaps *gaps, uint64_t time, gpu_gap_handler handle, void *context)
{
    struct gpu_interval *items = gaps->unsettled.items;
    bool is_sorted = true;
    size_t due = 0;

    /* Those that are due move to the front, in the order in which they came. */
    vector_for_each(&gaps->unsettled, interval) {
        if (interval->work.begin >= time)
            continue;

        struct gpu_interval moved = *interval;
        is_sorted &= due == 0 || compare_intervals(&items[due - 1], &moved) <= 0;
        *interval = items[due];
        items[due++] = moved;
    }
    if (due == 0)
        return;

    if (!is_sorted)
        qsort(items, due, sizeof(*items), compare_intervals);
    for (const struct gpu_interval *next = items; next < items + due; next++) {
        handle(context, MINIMUM(gaps->busy_until ?: UINT64_MAX, next->work.begin), next);
        gaps->busy_until = MAXIMUM(gaps->busy_until, next->work.end);
    }

    /* A budget counts only the intervals that are left. */
    gaps->unsettled.count -= due;
    gaps->unsettled.capacity = gaps->unsettled.count + 1;
    memmove(items, items + due, gaps->unsettled.count * sizeof(*items));
    gaps->unsettled.items = memory_resize(items, gaps->unsettled.capacity, sizeof(*items));
}

void gpu_gaps_blind(struct gpu_gaps *gaps, uint64_t until)
{
    gaps->busy_until = MAXIMUM(gaps->busy_until, until);
}
