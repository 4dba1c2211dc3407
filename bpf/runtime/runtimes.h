/* Hands the current thread to the walker of its process's runtime. */
#pragma once

#include "bpf/runtime/python.h"

#define WALK_IF_OWN(ID, prefix, X) \
    if (process->runtime == RUNTIME_##ID) \
        walk_##prefix##_stack(record, native, sp, task, process, &space->prefix, context);

#define FRAMES_IF_OWN(ID, prefix, X) runtime == RUNTIME_##ID ? (void *)space->prefix.frames:

/* `native` are the record's user frames, and `sp` is the task's user stack pointer. */
static __always_inline void walk_runtime_stack(struct sample_record *record,
                                               const struct unwind_frame *native, uint64_t sp,
                                               struct task_struct *task, uint32_t context)
{
    const struct runtime_process *process =
        bpf_map_lookup_elem(&runtime_processes, &record->lineage);
    struct runtime_space *space = bpf_map_lookup_elem(&runtime_space, &context);
    if (!process || !space)
        return;

    space->tenant = process->tenant;
    record->runtime = process->runtime;
    record->runtime_mark = process->mark;
    RUNTIMES(WALK_IF_OWN, )
}

/* The RUNTIME_FRAME_LIMIT frames that a runtime's walker fills. With no runtime, any address will
 * do. */
static __always_inline void *runtime_frames_in(struct runtime_space *space, uint32_t runtime)
{
    return RUNTIMES(FRAMES_IF_OWN, ) space;
}
