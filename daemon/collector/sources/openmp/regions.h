/* Recognizes OpenMP runtimes, and the frames at which a stack enters and leaves one. */
#pragma once

#include "bpf/openmp_abi.h"
#include "daemon/collector/stacks/stacks.h"

/* Both are NULL if the stack is not whole. */
struct region_frames {
    /* In a leader: the outermost frame that calls a runtime. */
    const struct unwind_frame *entry;
    /* The outermost frame of the program's that a runtime has called. A waiting worker has none. */
    const struct unwind_frame *outlined;
};

/* The start function's frame if a runtime created the thread, or else NULL. It is quick. */
const struct unwind_frame *regions_find_worker_start(const struct stacks *stacks);

/* Whether an address is in a runtime, by the name of its file. */
bool regions_is_in_runtime(const struct stacks *stacks, uint64_t address);

/* Lists the runtimes and system libraries that the stacks' process has mapped. */
struct openmp_process regions_describe_process(const struct stacks *stacks);

struct region_frames regions_find(const struct openmp_process *process,
                                  const struct stacks *stacks);

/*
 * The innermost of a leader's frames that is worth remembering: the runtime's under the entry, or
 * under the entry of a nested region. It is never the leaf, which has no return address.
 */
const struct unwind_frame *regions_find_innermost(const struct openmp_process *process,
                                                  const struct stacks *stacks,
                                                  const struct unwind_frame *entry);

/* The instruction that a leader's innermost region is running, or 0 unless that is a nested one. */
uint64_t regions_find_nested(const struct openmp_process *process, const struct stacks *stacks,
                             const struct unwind_frame *entry);

/*
 * Drops a leader's frames inside its region, which may be `entry` native ones and some of an
 * interpreter's. Returns false if it cannot tell which of the interpreter's those are.
 */
bool regions_drop_inner_frames(struct stacks *stacks, size_t entry);
