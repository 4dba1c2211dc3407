#include "daemon/collector/sources/waits/rivals.h"

#include "lib/base/hash/mix.h"

static bool is_process(uint32_t rival)
{
    return rival != RIVAL_NONE && !(rival & (RIVAL_OUTSIDE | RIVAL_KERNEL_THREAD));
}

struct stacks *rivals_prepare(const struct processes *processes, const struct sample_record *wait)
{
    uint32_t pid = wait->wait.rival;
    if (!is_process(pid) || pid == wait->task.pid)
        return NULL;

    const struct process *process = processes_at(processes, pid, wait->time);
    if (process && process->labels && !process->name.is_being_read)
        return NULL;

    /* Its cgroup is not known, so the token must be one that no other process has. */
    struct task_identity task = {
        .cgroup_token =
            process && process->labels ? process->labels->token : hash_mix(wait->time, pid),
        .pid = pid,
        .tid = pid,
        .user = process && process->is_sampled ? process->user : TENANT_NO_USER,
    };
    return stacks_create_given(&task, 0, wait->time, NULL);
}

struct rival rivals_name(const struct processes *processes, const struct wait_span *wait,
                         uint64_t time, uint32_t user)
{
    if (wait->rival & RIVAL_KERNEL_THREAD)
        return (struct rival){"kernel"};
    if (!is_process(wait->rival))
        return (struct rival){wait->rival == RIVAL_NONE ? NULL : PROFILE_OUTSIDE};

    const struct process *process = processes_at(processes, wait->rival, time);
    if (!process)
        return (struct rival){"unknown"};
    return (struct rival){tenants_name(process), !process->is_sampled || process->user != user};
}
