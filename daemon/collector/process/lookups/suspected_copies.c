#include "daemon/collector/process/lookups/suspected_copies.h"

#include <fcntl.h>

#include "daemon/collector/process/tenants.h"
#include "lib/base/clock.h"
#include "lib/ipc/parcel.h"
#include "lib/proc/copied_code.h"

/* A copy that is still being made is compared again, after a pause that doubles up to this. */
#define LONGEST_PAUSE SECOND

struct copy_job {
    struct worker_job job;
    struct process *process;
    struct suspected_copy *copy;
    struct copied_code_query query;

    int error;
    struct copied_runs runs;
};

static void run_job(struct worker_job *base)
{
    struct copy_job *job = (struct copy_job *)base;

    parcel_unwrap(&job->query.descriptor);

    /* Either may have exited while the process lives on. */
    job->error = copied_code_compare(&job->query, &job->runs);
    if (job->error && job->query.task != base->pid) {
        job->query.task = base->pid;
        job->runs.count = 0;
        job->error = copied_code_compare(&job->query, &job->runs);
    }
    cleanup_descriptor(&job->query.descriptor);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct lookups *lookups = context;
    struct copy_job *job = (struct copy_job *)base;
    struct suspected_copy *copy = job->copy;
    struct process *process = job->process;

    copy->is_being_compared = false;
    copy->next_comparison = clock_now() + copy->pause;
    copy->pause = MINIMUM(2 * copy->pause + MILLISECOND, LONGEST_PAUSE);
    if (!job->error && processes_is_unchanged(lookups->processes, process->pid, process->since))
        address_space_settle(process->space, copy, job->query.begin, job->query.end, &job->runs);

    closer_add(&lookups->files->closer,
               (struct closing){job->query.descriptor, copy->original->device, base->tenant});
    vector_deinit(&job->runs);
    suspected_copy_release(copy);
    processes_note_growth(lookups->processes, process, 0);
    process_release(process);
    free(job);
}

/* If the file cannot be opened, the job finds no run and the code is taken to be anonymous. */
static void compare(struct lookups *lookups, struct process *process,
                    const struct task_identity *task, const struct mapping *mapping,
                    const struct file *file)
{
    struct copy_job *job = NEW(struct copy_job);

    job->job =
        (struct worker_job){run_job, finish_job, process->pid, tenants_key(process, task->user)};
    job->process = process_retain(process);
    job->copy = suspected_copy_retain(mapping->copy);
    job->query = (struct copied_code_query){
        .task = task->tid,
        .begin = mapping->begin,
        .end = mapping->end,
        .bias = mapping->bias,
        .descriptor = file ? fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0) : -1,
        .inode = mapping->copy->original->inode,
    };

    job->copy->is_being_compared = true;
    if (workers_submit(lookups->workers, &job->job)) {
        job->error = -EAGAIN;
        finish_job(&job->job, lookups);
    }
}

bool suspected_copies_need(struct lookups *lookups, struct process *process,
                           const struct sample_record *sample, const struct mapping *mapping,
                           uint64_t address)
{
    struct suspected_copy *copy = mapping->copy;
    if (!copy)
        return true;

    if (!copy->is_being_compared && process->until == FOREVER &&
        sample->time >= copy->next_comparison) {
        struct mapping original = *mapping;

        original.file = copy->original;
        if (!lookups_need_file(lookups, process, sample, &original, address))
            return false;
        compare(lookups, process, &sample->task, mapping, lookups_open_file(lookups, &original));
    }
    return !copy->is_being_compared;
}
