/* One thread's kernel, native and runtime stacks at one moment. Main thread only. */
#pragma once

#include "daemon/collector/kernel/landmarks.h"
#include "daemon/collector/process/tenants.h"
#include "lib/base/cursor.h"
#include "lib/profile/loss.h"

enum stacks_origin {
    STACKS_FROM_BPF,
    /* BPF has only listed the thread, so its user stacks are read from outside. */
    STACKS_OF_STOPPED_THREAD,
    /* A source has filled them in. They need only their labels and files. */
    STACKS_GIVEN,
};

/* A copy of the generated code around one frame. */
struct code_copy {
    struct buffer bytes;
    uint64_t address;
    /* The address of that frame, or 0. */
    uint64_t asked_for;
    unsigned copy_count;
    /* There will be no further copy. */
    bool is_final;
};

/* The frames that one runtime has on the thread. */
struct chain {
    enum runtime_id runtime;
    /* As in struct runtime_process. With 0, it is the outermost of its kind that the thread is in.
     */
    uint64_t mark;
    enum runtime_status status;
    /* Its frames were sought, whether or not there were any. */
    bool was_walked;
    struct runtime_frames frames;
};

/* What finisher.h needs until the stacks are finished. */
struct walk_work {
    /* The stack's bytes. */
    struct buffer copy;

    /* See extra_copies.h. The other stacks are in the form that an unwind_job has them. */
    struct code_copy code;
    struct buffer other_stacks;
    unsigned other_stack_count;
    uint64_t missed_address;
    struct copy_job *copying;

    /* How many frames have had their mapping checked and their file opened. */
    size_t checked_count;
    /* The process's `shed_at` as of then. */
    uint64_t shed_at;
    /* The job that the inspector has for it, or 0. */
    uint64_t job;
    unsigned job_count;
    bool has_taught_runtimes;
    /* The runtimes that its native frames are in, and one of them that the process has no room for.
     */
    struct runtime_chain entered[RUNTIME_ATTACHMENT_LIMIT];
    enum runtime_id crowded_runtime;
    /* These two spare going through a large process's mappings at every turn. */
    bool has_first_files;
    bool has_sought_runtime;
    /* See functions_is_decoded. 0 until the frames are all there. */
    uint64_t awaited_functions;

    /* One more than the `job_count` at which a runtime with a stepper was last sought. */
    unsigned sought_stepper_at;
    /* The unwinder took some of the walk without the process's stepper. */
    bool lacked_stepper;
    /* How many of the stepped frames need no further describing. */
    size_t described_count;
    /* The others do, but the unwinder had no room for the job. */
    bool is_queued_for_names;

    /* See stopped_thread.h. */
    bool has_read_stack;
    bool has_read_runtime;
    struct stopped_thread_job *reading;
};

struct stacks {
    enum stacks_origin origin;
    /* Its `state` and `status` follow the walk as the inspector takes it further. */
    struct sample_record record;
    /* A reference, from when the pipeline has looked it up. */
    struct process *process;
    /* When they were taken, if that was not at the record's time. */
    uint64_t walked_at;
    /* The scheduler took the kernel stack, so its leaf is a return address too. */
    bool is_from_scheduler;
    bool is_asleep;
    /* They are given only to have the process searched for runtimes. */
    bool seeks_runtimes;

    /* Each is leaf first. The first `record.user_frame_count` user frames are BPF's. */
    struct kernel_frames kernel_frames;
    VECTOR(struct unwind_frame) user_frames;
    /* One for each user frame that `is_stepped`, and perhaps more after a walk was cut back. */
    VECTOR(struct stepped_frame) stepped_frames;
    /*
     * Those three lie just after this struct, in the same allocation. Only stacks_add_frames and
     * stacks_abandon may then lengthen them.
     */
    bool is_packed;
    VECTOR(struct chain) chains;
    /* Why the user stack is unfinished, where the walk's own status does not say. */
    enum loss_reason loss;

    struct walk_work work;
};

/* Reads a sample from the ring, and gives what its source sent with it. NULL if it is cut short. */
struct stacks *stacks_create(struct cursor bytes, bool keeps_copy, struct cursor *payload);

/* Copies stacks that are still as stacks_create made them. */
struct stacks *stacks_copy_new(const struct stacks *stacks);

/* Stacks with no frames yet. The process may be NULL, for the pipeline to look up. */
struct stacks *stacks_create_given(const struct task_identity *task, uint32_t flags, uint64_t time,
                                   struct process *process);

/* Takes NULL too. */
void stacks_destroy(struct stacks *stacks);

/* The bytes that they take, or 0 for NULL. */
size_t stacks_size(const struct stacks *stacks);

/* Frees the copies of memory that the walk needed. */
void stacks_drop_copies(struct stacks *stacks);

/* The mapping that held an address at the time of the stacks, or NULL. */
const struct mapping *stacks_mapping(const struct stacks *stacks, uint64_t address);

/* The same, but quick if the answer is that of an earlier call, as for a neighbouring frame. */
static inline const struct mapping *
stacks_mapping_near(const struct stacks *stacks, uint64_t address, const struct mapping *near)
{
    /* Anonymous memory may have been joined over something else. */
    return near && near->file && address >= near->begin && address < near->end
               ? near
               : stacks_mapping(stacks, address);
}

/* Adds what a walker has found, with a copy of the frames. */
void stacks_add_chain(struct stacks *stacks, struct runtime_chain found,
                      const struct runtime_frame *frames);
void stacks_drop_chains(struct stacks *stacks);
size_t stacks_count_runtime_frames(const struct stacks *stacks);

/* Adds what the unwinder has found. Returns false if the two lists do not agree. */
bool stacks_add_frames(struct stacks *stacks, struct cursor native, struct cursor stepped);

/* Ends the walk with only the innermost `frame_count` frames. */
void stacks_truncate(struct stacks *stacks, size_t frame_count, enum loss_reason reason);

/* Ends a walk that could have been resumed, keeping the frame that it stands at. */
void stacks_abandon(struct stacks *stacks, enum loss_reason reason);

/* Why the stack is unfinished, or LOSS_NONE. The first leaves the chains aside. */
enum loss_reason stacks_native_loss(const struct stacks *stacks);
enum loss_reason stacks_loss(const struct stacks *stacks);

/* Whose share of the workers and inspectors they draw on. */
static inline uint64_t stacks_tenant(const struct stacks *stacks)
{
    return tenants_key(stacks->process, stacks->record.task.user);
}
