/*
 * Attaches each process to the runtime that it runs, tells BPF of that, and lists the interpreters
 * for the user. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/incidents.h"
#include "daemon/collector/process/files/files.h"
#include "daemon/collector/stacks/stacks.h"

struct interpreter {
    struct interpreter_status status;
    bool has_reported_failure;
};

struct attachments {
    /* A runtime_process by lineage. */
    struct kernel_map processes_map;
    struct incidents *incidents;
    /* Those that samples have met, up to INTERPRETER_LIMIT. */
    VECTOR(struct interpreter) interpreters;
};

/* Whether to have a mapping's file recognised even if no native frame leads into it. */
bool attachments_is_likely(const struct process *process, const struct mapping *mapping);

/* Call for each mapping that the stacks meet. The file may be NULL, or not yet recognised. */
void attachments_meet(struct attachments *attachments, struct stacks *stacks,
                      const struct mapping *mapping, const struct file *file);

/* What a walker needs. The runtime must be walkable. */
struct runtime_process attachments_describe(const struct stacks *stacks);

/* Has the runtime check finished stacks. Counts and reports what kept them from having its frames.
 */
void attachments_check(struct attachments *attachments, struct stacks *stacks);
