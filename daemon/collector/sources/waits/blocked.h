/*
 * Counts the time of threads that stay off the CPU past the end of a slice that needs it. Each wait
 * is walked once, and its stack kept until it ends. bpf/sched/blocked.h is the other half. Main
 * thread only.
 */
#pragma once

#include "daemon/collector/kernel/sampler.h"
#include "daemon/collector/pipeline/pipeline.h"

enum blocked_stage {
    BLOCKED_IDLE,
    /* The waits have been listed, and the new ones are being walked. */
    BLOCKED_READING,
    /* Their time has been claimed, but samples of those that ended meanwhile may be on their way.
     */
    BLOCKED_CLAIMED,
};

struct blocked {
    struct sampler *sampler;
    struct pipeline *pipeline;

    /* A struct blocked_thread by tid. */
    struct map threads;
    /* Never sealed: the stacks and labels of those, and of `dropped_count` that have woken. */
    struct profile *stacks;
    size_t dropped_count;

    /* Tids to be walked, last first, and how many are in the pipeline. */
    struct number_list unread;
    size_t reading_count;

    /* For the oldest slice that needs its waits. */
    enum blocked_stage stage;
    uint64_t deadline;
    uint64_t round;
};

/* Call once the two pointers are set. Waits are counted from the origin of the slices on. */
void blocked_start(struct blocked *blocked);

/* Call after the pipeline has advanced. Every sample from before `drained_until` has been accepted.
 */
void blocked_advance(struct blocked *blocked, uint64_t drained_until);

/* When it next has something to do that nothing else will wake it for, or FOREVER. */
uint64_t blocked_deadline(const struct blocked *blocked);
