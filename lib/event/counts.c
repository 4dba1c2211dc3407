#include "lib/event/counts.h"

#include <math.h>
#include <stddef.h>

#include "lib/base/macros.h"

static void add_histogram(struct histogram *total, const struct histogram *part)
{
    total->sum += part->sum;
    total->maximum = MAXIMUM(total->maximum, part->maximum);
    for (size_t i = 0; i < HISTOGRAM_SIZE; i++)
        total->buckets[i] += part->buckets[i];
}

void task_counts_add(struct task_counts *total, const struct task_counts *part)
{
    total->cpu_time += part->cpu_time;
    for (size_t i = 0; i < SWITCH_REASON_COUNT; i++)
        total->switches[i] += part->switches[i];

    add_histogram(&total->time_slices, &part->time_slices);
    add_histogram(&total->latencies, &part->latencies);

    for (size_t i = 0; i < EVENT_LIMIT; i++) {
        total->events[i].value += part->events[i].value;
        total->events[i].enabled += part->events[i].enabled;
        total->events[i].running += part->events[i].running;
    }
}

const char *switch_reason_name(enum switch_reason reason)
{
    static const char *const names[SWITCH_REASON_COUNT] = {"preempted", "voluntary", "io"};

    return names[reason];
}

uint64_t histogram_count(const struct histogram *histogram)
{
    uint64_t count = 0;

    for (size_t i = 0; i < HISTOGRAM_SIZE; i++)
        count += histogram->buckets[i];
    return count;
}

static uint64_t bucket_start(size_t bucket)
{
    const size_t steps = 1 << HISTOGRAM_STEP_BITS;

    if (bucket == 0)
        return 0;
    return (steps + (bucket - 1) % steps)
           << ((bucket - 1) / steps + HISTOGRAM_FIRST_BIT - HISTOGRAM_STEP_BITS);
}

uint64_t histogram_quantile(const struct histogram *histogram, double share)
{
    double rank = share * (double)histogram_count(histogram);

    for (size_t i = 0; i < HISTOGRAM_SIZE; i++) {
        double count = (double)histogram->buckets[i];
        uint64_t next = i + 1 < HISTOGRAM_SIZE ? bucket_start(i + 1) : UINT64_MAX;
        uint64_t end = MINIMUM(next, histogram->maximum);

        if (count > 0 && rank <= count)
            return bucket_start(i) + (uint64_t)((double)(end - bucket_start(i)) * rank / count);
        rank -= count;
    }
    return histogram->maximum;
}

bool event_count_is_known(struct event_count count)
{
    return count.running > 0 || count.enabled == 0;
}

uint64_t event_count_scaled(struct event_count count)
{
    if (count.running == 0 || count.running >= count.enabled)
        return count.value;
    return (uint64_t)((unsigned __int128)count.value * count.enabled / count.running);
}

double event_count_estimate(struct event_count count)
{
    return event_count_is_known(count) ? (double)event_count_scaled(count) : NAN;
}
