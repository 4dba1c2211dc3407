/*
 * Attaches each process to the language runtimes that it runs, which means recording what their
 * walkers need and passing that to BPF. It also lists the interpreters for the user. Main thread
 * only.
 */
#pragma once

#include "daemon/collector/kernel/incidents.h"
#include "daemon/collector/process/files/files.h"
#include "daemon/collector/stacks/runtimes/stepper_loader.h"
#include "daemon/collector/stacks/stacks.h"

struct interpreter {
    struct interpreter_status status;
    bool has_reported_failure;
};

struct attachments {
    /* BPF's runtime_lists and runtime_processes. */
    struct kernel_map lists_map;
    struct kernel_map processes_map;
    struct incidents *incidents;
    struct files *files;
    struct stepper_loader stepper_loader;
    /* When a process was last found to have a stepper, or 0. */
    uint64_t stepper_met_at;
    /* Those that samples have met, up to INTERPRETER_LIMIT. */
    VECTOR(struct interpreter) interpreters;
};

/* Whether to have a mapping's file recognised even if no native frame leads into it. */
bool attachments_is_likely(const struct process *process, const struct mapping *mapping);

/* Call for each mapping that a native frame is in. The file may be NULL, or not yet recognised. */
void attachments_enter(struct attachments *attachments, struct stacks *stacks,
                       const struct mapping *mapping, const struct file *file);

/* The same for any mapping of the process. Its runtime takes the place of no other. */
void attachments_notice(struct attachments *attachments, struct stacks *stacks,
                        const struct mapping *mapping, const struct file *file);

/* Lists a runtime's file for the user. Returns its place, from 1, or 0 if the list is full. */
size_t attachments_list(struct attachments *attachments, const char *path,
                        const struct runtime_facts *facts);

/* What a walker needs. The runtime must be walkable. */
struct runtime_process attachments_describe(const struct stacks *stacks,
                                            const struct process_runtime *own);

/* Checks finished stacks. Counts and reports what kept them from having a runtime's frames. */
void attachments_check(struct attachments *attachments, struct stacks *stacks);
