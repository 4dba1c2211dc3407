/*
 * Decides whether profiles are arriving on time and are usable, for /healthz.
 * docs/daemon/monitoring.md states the rule.
 *
 * It reads no clock and takes no lock. The feed owns it.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/profile/profile.h"

/* A zeroed one has seen nothing. */
struct health {
    /* A bit for each of the latest seconds, set if we spoiled most of its stacks. */
    uint32_t spoiled_seconds;
    /* The commonest cause in the last such second. */
    enum loss_reason cause;

    /* The second that is not yet complete. */
    uint64_t length;
    uint64_t samples;
    uint64_t spoiled[LOSS_COUNT];
};

/* The other inputs to the verdict, which the feed supplies. */
struct health_signs {
    bool has_ended;
    uint32_t sampled_cpus;
    /* How long the next slice is overdue. */
    uint64_t lag;
    /* The rate, if overload has forced it as low as it goes, and otherwise 0. */
    uint32_t floor_rate;
};

struct health_verdict {
    /* Empty if all is well. */
    char problem[160];
};

/* Takes each slice as it arrives. */
void health_add(struct health *health, const struct profile *slice, uint64_t length);

struct health_verdict health_judge(const struct health *health, struct health_signs signs);
