#include "daemon/collector/process/lookups/perf_maps.h"

#include <sys/stat.h>

#include "daemon/collector/process/tenants.h"
#include "lib/base/clock.h"
#include "lib/proc/opener.h"
#include "lib/proc/tasks.h"

#define RECHECK_INTERVAL SECOND

/* File times come from a clock that lags by up to a tick. */
#define FILE_TIME_LAG (10 * MILLISECOND)

struct perf_map_job {
    struct worker_job job;
    /* Its process is a reference. */
    struct file_user user;
    uint32_t tid;
    /* Unix nanoseconds. */
    uint64_t started_at;
    bool may_wrap;

    struct opening opening;
};

static void run_job(struct worker_job *base)
{
    struct perf_map_job *job = (struct perf_map_job *)base;
    struct task_status task;
    struct stat status;

    AUTO_CLOSE int root = opener_open_root(job->tid);
    if (root < 0 || tasks_read_status(job->tid, &task))
        return;

    AUTO_FREE char *path = memory_format("/tmp/perf-%u.map", task.own_pid);
    AUTO_CLOSE int descriptor = opener_open_in_root(root, path);

    /* Anyone can write to /tmp, and an earlier process with this pid may have left its own there.
     */
    if (descriptor < 0 || fstat(descriptor, &status) || status.st_uid != task.user ||
        clock_from_timespec(status.st_mtim) + FILE_TIME_LAG < job->started_at)
        return;

    /* It grows, so its size and times cannot be part of its identity. */
    job->opening.identity.device = job->user.device = status.st_dev;
    job->opening.identity.inode = status.st_ino;
    job->opening.descriptor = TAKE_DESCRIPTOR(descriptor);
    opening_complete(&job->opening, job->may_wrap);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct lookups *lookups = context;
    struct perf_map_job *job = (struct perf_map_job *)base;
    struct process *process = job->user.process;

    process->is_finding_perf_map = false;
    if (job->opening.descriptor >= 0)
        process->perf_map = files_add(lookups->files, &job->opening, job->user, clock_now());

    process_release(process);
    free(job);
}

bool perf_maps_need(struct lookups *lookups, struct process *process,
                    const struct sample_record *sample)
{
    if (!process->is_finding_perf_map && process->until == FOREVER &&
        sample->time > process->perf_map_sought_at + RECHECK_INTERVAL) {
        struct perf_map_job *job = NEW(struct perf_map_job);
        uint64_t started_at = MAXIMUM(process->since, sample->task.stamp.start_time);

        /* A process that we lost track of is older than its record. */
        if (!process->is_complete || process->inspected_at)
            started_at = sample->task.stamp.start_time;

        *job = (struct perf_map_job){
            {run_job, finish_job, process->pid, tenants_key(process, sample->task.user)},
            {process_retain(process), sample->task.user},
            sample->task.tid,
            clock_to_unix(started_at),
            files_may_wrap(lookups->files),
            {-1, -1, {.change_time = started_at}},
        };
        process->perf_map_sought_at = clock_now();
        process->is_finding_perf_map = true;
        if (workers_submit(lookups->workers, &job->job))
            finish_job(&job->job, lookups);
    }
    return !process->is_finding_perf_map || process->perf_map;
}
