#include "lib/gpu/timeline.h"

static int compare_intervals(const void *left, const void *right)
{
    return COMPARE(((const struct gpu_interval *)left)->work.begin,
                   ((const struct gpu_interval *)right)->work.begin);
}

void gpu_timeline_add(struct gpu_timeline *timeline, const struct gpu_interval *interval)
{
    vector_push(&timeline->unsettled, *interval);
}

void gpu_timeline_settle(struct gpu_timeline *timeline, uint64_t time, gpu_gap_handler handle,
                         void *context)
{
    AUTO_VECTOR VECTOR(struct gpu_interval) due = {0};
    bool is_sorted = true;
    size_t kept = 0;

    vector_for_each(&timeline->unsettled, interval) {
        if (interval->work.begin >= time) {
            timeline->unsettled.items[kept++] = *interval;
            continue;
        }

        is_sorted &= due.count == 0 || compare_intervals(&due.items[due.count - 1], interval) <= 0;
        vector_push(&due, *interval);
    }
    timeline->unsettled.count = kept;

    if (!is_sorted)
        vector_sort(&due, compare_intervals);
    vector_for_each(&due, next) {
        if (timeline->busy_until && next->work.begin > timeline->busy_until)
            handle(context, timeline->busy_until, next);
        timeline->busy_until = MAXIMUM(timeline->busy_until, next->work.end);
    }
}

void gpu_timeline_blind(struct gpu_timeline *timeline, uint64_t until)
{
    timeline->busy_until = MAXIMUM(timeline->busy_until, until);
}
