#include "daemon/server/feed/health.h"

#include <stdio.h>

#include "daemon/server/feed/overload.h"
#include "lib/profile/summary.h"

#define JUDGED_SECONDS 10

/* An idle host's few samples prove nothing. */
#define FEWEST_SAMPLES 5

/* No process's own code, files or mounts cause these. */
static const enum loss_reason own_faults[] = {LOSS_RING_FULL, LOSS_RING_BUSY, LOSS_FRONT_END_BEHIND,
                                              LOSS_UNWINDER_BUSY};

static void close_seconds(struct health *health, uint64_t count)
{
    enum loss_reason cause = own_faults[0];
    uint64_t spoiled = 0;

    for (size_t i = 0; i < ARRAY_SIZE(own_faults); i++) {
        spoiled += health->spoiled[own_faults[i]];
        if (health->spoiled[own_faults[i]] > health->spoiled[cause])
            cause = own_faults[i];
    }

    bool is_spoiled = health->samples >= FEWEST_SAMPLES * count && spoiled > health->samples / 2;
    uint32_t seconds = health->spoiled_seconds;
    for (uint64_t i = 0; i < MINIMUM(count, (uint64_t)JUDGED_SECONDS); i++)
        seconds = seconds << 1 | is_spoiled;

    *health = (struct health){seconds % (1U << JUDGED_SECONDS), is_spoiled ? cause : health->cause};
}

void health_add(struct health *health, const struct profile *slice, uint64_t length)
{
    struct profile_summary summary = {0};

    /* One process can have any number of other samples, such as GPU launches. */
    profile_summarize(slice, profile_find_stream(slice, PROFILE_TYPE_CPU), &summary);
    health->samples += summary.samples;
    for (size_t i = 0; i < ARRAY_SIZE(own_faults); i++)
        health->spoiled[own_faults[i]] += summary.by_reason[own_faults[i]];

    health->length += length;
    if (health->length >= SECOND)
        close_seconds(health, health->length / SECOND);
}

struct health_verdict health_judge(const struct health *health, struct health_signs signs)
{
    struct health_verdict verdict = {0};
    size_t size = sizeof(verdict.problem);
    int spoiled = __builtin_popcount(health->spoiled_seconds);

    if (signs.has_ended || signs.sampled_cpus == 0)
        snprintf(verdict.problem, size, "sampling has stopped");
    else if (signs.lag > OVERLOAD_LAG_LIMIT)
        snprintf(verdict.problem, size, "profiles are late: the next was due %llu seconds ago",
                 signs.lag / SECOND);
    else if (spoiled > JUDGED_SECONDS / 2)
        snprintf(verdict.problem, size,
                 "most stacks were lost or truncated in %d of the last %d seconds (%s); give "
                 "smolderd more CPU time",
                 spoiled, JUDGED_SECONDS, loss_text(health->cause));
    else if (signs.floor_rate)
        snprintf(verdict.problem, size,
                 "overload has forced sampling down to %u Hz; give smolderd more CPU time",
                 signs.floor_rate);
    return verdict;
}
