/* Hands the current thread to the walker of its process's runtime. */
#pragma once

#include "bpf/runtime/python.h"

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

    space->tenant = task_tenant(&record->task);
    record->runtime = process->runtime;
    record->runtime_mark = process->mark;
    if (process->runtime == RUNTIME_PYTHON)
        walk_python_stack(record, native, sp, task, process, &space->python, context);
}

/* The RUNTIME_FRAME_LIMIT frames that the walker fills. */
static __always_inline struct runtime_frame *runtime_frames_in(struct runtime_space *space)
{
    return space->python.frames;
}
