#include "daemon/collector/process/lookups/memories.h"

#include "daemon/collector/process/tenants.h"
#include "lib/proc/tasks.h"

#define KEEP_IDLE (30 * SECOND)
#define RETRY_INTERVAL SECOND

struct memory_job {
    struct worker_job job;
    /* A reference. */
    struct process *process;
    uint32_t tid;
    int descriptor;
};

static struct open_memory *find(struct lookups *lookups, const struct process *process)
{
    for (size_t i = 0; i < OPEN_MEMORY_LIMIT; i++) {
        if (lookups->memories[i].process == process)
            return &lookups->memories[i];
    }
    return NULL;
}

static void release(struct open_memory *memory)
{
    if (memory->process) {
        close(memory->descriptor);
        process_release(memory->process);
    }
    *memory = (struct open_memory){0};
}

static void keep(struct lookups *lookups, struct process *process, int descriptor)
{
    struct open_memory *oldest = lookups->memories;

    for (size_t i = 1; i < OPEN_MEMORY_LIMIT; i++) {
        if (lookups->memories[i].used_at < oldest->used_at)
            oldest = &lookups->memories[i];
    }
    release(oldest);
    *oldest = (struct open_memory){process_retain(process), descriptor, clock_now()};
}

/* The sampled thread may have exited, and so may the first. */
static void run_job(struct worker_job *base)
{
    struct memory_job *job = (struct memory_job *)base;

    job->descriptor = tasks_open_memory(job->job.pid, job->tid);
    if (job->descriptor < 0)
        job->descriptor = tasks_open_memory(job->job.pid, job->job.pid);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct memory_job *job = (struct memory_job *)base;
    struct process *process = job->process;

    /* After an exit or an exec, the pid leads to other memory. */
    if (job->descriptor >= 0 && process->until == FOREVER)
        keep(context, process, TAKE_DESCRIPTOR(job->descriptor));
    else
        process->stepper->memory_failed_at = clock_now();

    process->stepper->is_opening_memory = false;
    cleanup_descriptor(&job->descriptor);
    process_release(process);
    free(job);
}

bool memories_need(struct lookups *lookups, struct process *process,
                   const struct sample_record *sample)
{
    if (process->stepper->is_opening_memory || find(lookups, process) ||
        process->until != FOREVER ||
        sample->time < process->stepper->memory_failed_at + RETRY_INTERVAL)
        return !process->stepper->is_opening_memory;

    struct memory_job *job = NEW(struct memory_job);
    *job = (struct memory_job){
        {run_job, finish_job, process->pid, tenants_key(process, sample->task.user)},
        process_retain(process),
        sample->task.tid,
        -1,
    };
    process->stepper->is_opening_memory = true;
    if (workers_submit(lookups->workers, &job->job))
        finish_job(&job->job, lookups);
    return !process->stepper->is_opening_memory;
}

int memories_find(struct lookups *lookups, const struct process *process)
{
    struct open_memory *memory = find(lookups, process);
    if (!memory)
        return -1;

    memory->used_at = clock_now();
    return memory->descriptor;
}

void memories_sweep(struct lookups *lookups, uint64_t now)
{
    for (size_t i = 0; i < OPEN_MEMORY_LIMIT; i++) {
        struct open_memory *memory = &lookups->memories[i];

        if (memory->process &&
            (memory->process->until != FOREVER || now > memory->used_at + KEEP_IDLE))
            release(memory);
    }
}
