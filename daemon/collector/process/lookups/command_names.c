#include "daemon/collector/process/lookups/command_names.h"

#include "daemon/collector/process/tenants.h"
#include "lib/base/clock.h"
#include "lib/proc/command_name.h"

#define RETRY_AFTER (100 * MILLISECOND)

struct name_job {
    struct worker_job job;
    struct process *process;
    uint32_t tid;
    char *name;
};

static void run_job(struct worker_job *base)
{
    struct name_job *job = (struct name_job *)base;

    job->name = command_name_read(job->tid);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct lookups *lookups = context;
    struct name_job *job = (struct name_job *)base;
    struct process *process = job->process;

    process->name.is_being_read = false;
    if (job->name && processes_is_unchanged(lookups->processes, process->pid, process->since)) {
        process->name.read = TAKE(job->name);
        process->recorded.serial = 0;
    }

    process_release(process);
    free(job->name);
    free(job);
}

bool command_names_need(struct lookups *lookups, struct process *process,
                        const struct sample_record *sample)
{
    struct process_name *name = &process->name;

    if (name->read || name->is_settled || (sample->flags & SAMPLE_KERNEL_THREAD) ||
        (process->labels && process->labels->cgroup.service))
        return true;

    name->is_settled =
        process->until != FOREVER || (sample->flags & SAMPLE_32_BIT) ||
        (tenants_has_whole_exec_name(process) && !command_name_is_launcher(name->at_exec));
    if (name->is_settled || name->is_being_read || sample->time < name->next_try)
        return !name->is_being_read;

    struct name_job *job = NEW(struct name_job);
    *job = (struct name_job){
        {run_job, finish_job, process->pid, tenants_key(process, sample->task.user)},
        process_retain(process),
        sample->task.tid};

    /* Within execve there is nothing to read yet. */
    name->next_try = clock_now() + (sample->flags & SAMPLE_HAS_USER_STACK ? RETRY_AFTER : 0);
    name->is_being_read = true;
    if (workers_submit(lookups->workers, &job->job))
        finish_job(&job->job, lookups);
    return !name->is_being_read;
}
