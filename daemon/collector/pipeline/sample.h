/*
 * A sample in the pipeline: its captured stacks, and the function with which its source adds it to
 * a slice once the stacks are finished.
 */
#pragma once

#include "daemon/collector/pipeline/slices.h"
#include "daemon/collector/stacks/stacks.h"

struct sample {
    /* Owned. `add` may take them. */
    struct stacks *stacks;
    /* Owned, or NULL: another thread's, such as a waker's, which are finished along with those. */
    struct stacks *related;
    /* Owned, or NULL: they have no frames, and stand for a process whose labels are needed. */
    struct stacks *bystander;
    /* It stays open until the sample has been added. May be NULL. */
    struct slice *slice;

    /* Turns the finished sample into totals. Only it knows what the payload holds.
     * It must not submit another. */
    void (*add)(void *source, struct sample *sample);
    /*
     * NULL, or a function that fills in `related` or removes it, once `stacks` are finished. While
     * `may_wait`, it may return false to be called again after other samples have been added. The
     * sample then lingers, but never for longer than its slice would have stayed open anyway.
     */
    bool (*complete_related)(void *source, struct sample *sample, bool may_wait);
    void *source;
    struct buffer payload;

    /*
     * When it stops waiting and is added with the frames that it has. If 0, the pipeline chooses.
     */
    uint64_t deadline;
    /* For the pipeline: the memory that it takes. */
    size_t size;
    bool is_lingering;
};

static inline void sample_deinit(struct sample *sample)
{
    stacks_destroy(sample->stacks);
    stacks_destroy(sample->related);
    stacks_destroy(sample->bystander);
    vector_deinit(&sample->payload);
}
