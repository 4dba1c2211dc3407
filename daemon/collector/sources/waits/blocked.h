/*
 * Counts the time of threads that are still off the CPU at the end of a slice that must include
 * such waits. Each wait's stack is unwound once, and kept until the wait ends. bpf/sched/blocked.h
 * is the BPF half. Main thread only.
 */
#pragma once

#include "daemon/collector/sources/waits/amounts.h"
#include "lib/base/shares/holdings.h"

enum blocked_stage {
    BLOCKED_IDLE,
    /* The waits have been listed, and the new ones are being walked. */
    BLOCKED_READING,
    /* Their time has been claimed, but samples of those that ended meanwhile may be on their way.
     */
    BLOCKED_CLAIMED,
};

struct blocked {
    const struct source_parts *parts;

    /* A struct blocked_thread by tid. */
    struct map threads;
    /* Their bytes, by tenant. */
    struct holdings sizes;
    /* Never sealed: the stacks and labels of those, and of `dropped_count` that have woken. */
    struct slice *stacks;
    size_t dropped_count;
    struct budgets budgets;

    /* Tids to be walked, last first, and how many are in the pipeline. */
    struct number_list unread;
    size_t reading_count;

    /* The end of the last slice that has all of its waits. The rest is for the next that needs
     * them. */
    uint64_t claimed_until;
    enum blocked_stage stage;
    uint64_t deadline;
    uint64_t round;

    /* When the waits of processes with a stepper were last listed early, and how long that took. */
    uint64_t previewed_at;
    uint64_t preview_time;
};

/* Waits are counted from the origin of the slices on. */
void blocked_init(struct blocked *blocked, const struct source_parts *parts);

/* The first slice to get a part of a wait that has ended, or NULL. Earlier parts go to it too. */
struct slice *blocked_first_slice(const struct blocked *blocked, uint64_t begin, uint64_t end);

/* It is valid until the next blocked_advance. */
struct wait_preview blocked_find_preview(const struct blocked *blocked,
                                         const struct wait_span *span);

/* As a source's `settle`. */
uint64_t blocked_advance(struct blocked *blocked, uint64_t drained_until);

/* When it next has something to do that nothing else will wake it for, or FOREVER. */
uint64_t blocked_deadline(const struct blocked *blocked);
