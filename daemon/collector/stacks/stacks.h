/* One sample, from the ring until it joins a profile. */
#pragma once

#include "daemon/collector/process/processes.h"
#include "lib/base/cursor.h"
#include "lib/profile/loss.h"

struct copy_job;
struct outside_job;
struct slice;

/* A copy of the generated code around one of a sample's frames. */
struct sample_code {
    struct buffer bytes;
    uint64_t address;
    /* The address of that frame, or 0. */
    uint64_t asked_for;
    unsigned copy_count;
    /* There will be no further copy. */
    bool is_final;
};

struct sample {
    /* Its `state` and `status` follow the walk as the inspector takes it further. */
    struct sample_record record;
    VECTOR(uint64_t) kernel_frames;
    /* Leaf first. The first `record.user_frame_count` are BPF's. */
    VECTOR(struct unwind_frame) user_frames;
    VECTOR(struct python_frame) python_frames;
    /* A probe_hit and its arguments, or nothing. */
    struct buffer hit;
    VECTOR(uint8_t) stack;

    /* See extra_copies.h. The other stacks are in the form that an unwind_job has them. */
    struct sample_code code;
    struct buffer other_stacks;
    unsigned other_stack_count;
    uint64_t missed_address;
    struct copy_job *copying;

    struct process *process;
    struct slice *slice;
    uint64_t deadline;
    /* Why the user stack is unfinished, where the walk's own status does not say. */
    enum loss_reason loss;
    /* How many frames have had their mapping checked and their file opened. */
    size_t checked_count;
    /* The job that the inspector has for it, or 0. */
    uint64_t job;
    unsigned job_count;
    bool has_taught_python;

    /* Owned: what ended this wait, if its stack was taken. */
    struct sample *waker;
    /* A waker's stack begins in an interrupt, and says nothing of the task that it interrupted. */
    bool is_interrupt;

    /* It is of a thread that is still blocked, so its stacks are read from outside. */
    bool is_blocked;
    bool has_read_stack;
    bool has_read_python;
    struct outside_job *reading;

    /* Owned. A sample with these has no stack, and passes through only for its labels. */
    struct task_counts *counts;

    /* For a GPU launch: when its stack was taken, which may be long before the record's time. */
    uint64_t walked_at;
    /* Those of the thread that waited for it in backward(). `waker` may have its outer part in
     * full. */
    VECTOR(struct python_frame) waiter_frames;
    /* The work that it stands for, as leaves.h writes it. */
    struct buffer leaves;
};

/* Returns NULL if the bytes are not a whole record. */
struct sample *sample_create(struct cursor bytes, bool keeps_stack);

/* Takes NULL too. */
void sample_destroy(struct sample *sample);

/* The mapping that held an address at the time of the sample, or NULL. */
const struct mapping *sample_mapping(const struct sample *sample, uint64_t address);

/* The same, but quick if the answer is that of an earlier call, as for a neighbouring frame. */
static inline const struct mapping *
sample_mapping_near(const struct sample *sample, uint64_t address, const struct mapping *near)
{
    /* Anonymous memory may have been joined over something else. */
    return near && near->file && address >= near->begin && address < near->end
               ? near
               : sample_mapping(sample, address);
}

/* Ends the walk with only the innermost `frame_count` frames. */
void sample_truncate(struct sample *sample, size_t frame_count, enum loss_reason reason);

/* Ends a walk that could have been resumed, keeping the frame that it stands at. */
void sample_abandon(struct sample *sample, enum loss_reason reason);

/* Why the stack is unfinished, or LOSS_NONE. */
enum loss_reason sample_loss(const struct sample *sample);
