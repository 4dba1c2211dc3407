#include "daemon/collector/process/process.h"

struct process_labels *process_labels_retain(struct process_labels *labels)
{
    if (labels)
        labels->references++;
    return labels;
}

void process_labels_release(struct process_labels *labels)
{
    if (!labels || --labels->references > 0)
        return;

    cgroup_labels_deinit(&labels->cgroup);
    for (size_t i = 0; i < VARIABLE_LABEL_LIMIT; i++)
        free(labels->variables[i]);
    free(labels);
}

void process_set_labels(struct process *process, struct process_labels *labels)
{
    process_labels_retain(labels);
    process_labels_release(process->labels);
    process->labels = labels;
    process->recorded.serial = 0;
}

struct process *process_retain(struct process *process)
{
    process->references++;
    return process;
}

void process_release(struct process *process)
{
    while (process && --process->references == 0) {
        struct process *earlier = process->earlier;

        if (process->in_all.le_prev)
            LIST_REMOVE(process, in_all);
        address_space_release(process->space);
        walk_view_deinit(&process->view);
        process_labels_release(process->labels);
        free(process->program);
        vector_deinit(&process->runtimes);
        if (process->stepper)
            mapped_file_release(process->stepper->original);
        free(process->stepper);
        free(process->name.read);
        free(process);
        process = earlier;
    }
}

struct loop_hints process_loop_hints(const struct process *process)
{
    vector_for_each(&process->runtimes, own) {
        if (own->attachment.facts.hints.loop.end)
            return loop_hints_moved(&own->attachment.facts.hints, own->attachment.bias);
    }
    return (struct loop_hints){0};
}
