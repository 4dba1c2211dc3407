#include "lib/gpu/gaps.h"

/* A vector's capacity grows through this number, so a full batch has no spare room. */
#define BATCH_LIMIT 508

struct due_list {
    VECTOR_FIELDS(const struct gpu_interval *);
};

void gpu_gaps_deinit(struct gpu_gaps *gaps)
{
    vector_for_each(&gaps->batches, batch)
        vector_deinit(batch);
    vector_deinit(&gaps->batches);
}

void gpu_gaps_add(struct gpu_gaps *gaps, const struct gpu_interval *interval)
{
    if (gaps->batches.count == 0 ||
        gaps->batches.items[gaps->batches.count - 1].count >= BATCH_LIMIT)
        vector_push(&gaps->batches, (struct gpu_batch){.earliest_begin = UINT64_MAX});

    struct gpu_batch *batch = &gaps->batches.items[gaps->batches.count - 1];
    vector_push(batch, *interval);
    batch->earliest_begin = MINIMUM(batch->earliest_begin, interval->work.begin);
    batch->latest_begin = MAXIMUM(batch->latest_begin, interval->work.begin);
    gaps->unsettled_count++;
}

static int compare_intervals(const void *left, const void *right)
{
    return COMPARE((*(const struct gpu_interval *const *)left)->work.begin,
                   (*(const struct gpu_interval *const *)right)->work.begin);
}

/* Lists the intervals that begin before a time, in order. */
static void list_due(const struct gpu_gaps *gaps, uint64_t time, struct due_list *due)
{
    uint64_t previous = 0;
    bool is_sorted = true;

    vector_for_each(&gaps->batches, batch) {
        for (size_t i = 0; batch->earliest_begin < time && i < batch->count; i++) {
            uint64_t begin = batch->items[i].work.begin;
            if (begin >= time)
                continue;

            is_sorted &= previous <= begin;
            previous = begin;
            vector_push(due, &batch->items[i]);
        }
    }
    if (!is_sorted)
        vector_sort(due, compare_intervals);
}

static void fit(struct gpu_batch *batch)
{
    if (batch->capacity > batch->count)
        batch->items = memory_resize(batch->items, batch->count, vector_item_size(batch));
    batch->capacity = batch->count;
}

/* Some of its intervals must stay. */
static void remove_due(struct gpu_batch *batch, uint64_t time)
{
    size_t kept = 0;

    vector_for_each(batch, interval) {
        if (interval->work.begin >= time)
            batch->items[kept++] = *interval;
    }
    batch->count = kept;
    batch->earliest_begin = time;
}

void gpu_gaps_settle(struct gpu_gaps *gaps, uint64_t time, gpu_gap_handler handle, void *context)
{
    AUTO_VECTOR struct due_list due = {0};
    size_t kept = 0;

    list_due(gaps, time, &due);
    vector_for_each(&due, next) {
        handle(context, MINIMUM(gaps->busy_until ?: UINT64_MAX, (*next)->work.begin), *next);
        gaps->busy_until = MAXIMUM(gaps->busy_until, (*next)->work.end);
    }
    gaps->unsettled_count -= due.count;

    vector_for_each(&gaps->batches, batch) {
        if (batch->latest_begin < time) {
            vector_deinit(batch);
            continue;
        }

        if (batch->earliest_begin < time)
            remove_due(batch, time);
        fit(batch);
        gaps->batches.items[kept++] = *batch;
    }
    gaps->batches.count = kept;
    if (kept == 0)
        vector_deinit(&gaps->batches);
}

void gpu_gaps_blind(struct gpu_gaps *gaps, uint64_t until)
{
    gaps->busy_until = MAXIMUM(gaps->busy_until, until);
}
