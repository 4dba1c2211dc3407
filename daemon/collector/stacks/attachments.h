/* Tells BPF which processes run CPython, and the user which interpreters there are. Main thread
 * only. */
#pragma once

#include "daemon/collector/process/files.h"
#include "daemon/collector/stacks/stacks.h"

struct interpreter {
    struct interpreter_status status;
    bool has_reported_failure;
};

struct interpreters {
    struct kernel_map processes_map;
    /* Those that samples have met, up to INTERPRETER_LIMIT. */
    VECTOR(struct interpreter) seen;
};

/* Whether to have a mapping's file probed even if no native frame leads into it. */
bool interpreters_is_likely(const struct process *process, const struct mapping *mapping);

/* Call for each mapping that a sample meets, once its file has been probed. */
void interpreters_meet(struct interpreters *interpreters, struct stacks *stacks,
                       const struct mapping *mapping, const struct file *file);

/* Counts and reports what kept a finished sample from having Python frames. */
void interpreters_review(struct interpreters *interpreters, const struct stacks *stacks,
                         uint64_t incidents[LOSS_COUNT]);

/* What a walk needs, for an interpreter that is mapped with this bias. */
struct python_process interpreters_place(const struct python_facts *facts, uint64_t bias);
