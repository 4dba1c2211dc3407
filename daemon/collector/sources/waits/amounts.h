/*
 * Turns the sample of a wait into totals: its time for each cause and each slice, and the stack
 * that woke the thread. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"

/* A stretch of a wait, from its span's `begin` until `end`. */
struct wait_stretch {
    const struct wait_span *span;
    uint64_t end;
    /* What it stands for. */
    uint64_t value;
    uint32_t pid;
    uint32_t tid;
    uint32_t user;
    /* Of the part before it was on a run queue. */
    enum wait_cause cause;
};

/* What was read of a wait while it was going on. With no profile, nothing was. */
struct wait_preview {
    const struct profile *profile;
    struct profile_total total;
    enum wait_cause cause;
};

/*
 * A sample's related stacks are its waker's, or those of the holder of the lock that it wanted. A
 * preview takes the place of the sample's own stacks.
 */
void wait_amounts_add_sample(const struct source_parts *parts, const struct sample *sample,
                             struct wait_preview preview);

/* Adds all of a stretch to a total that has only its stack and labels. */
void wait_amounts_add(const struct source_parts *parts, struct slice *slice,
                      struct profile_total total, const struct wait_stretch *stretch);

/* Whether this is the GPU shim's thread, whose sleep is none of the program's. */
bool wait_amounts_omits(const struct task_identity *task);
