#include "daemon/collector/process/refused_files.h"

#include "daemon/collector/process/user_reader.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

/* For all of the copies that are open. */
#define COPY_MEMORY_LIMIT (512ULL << 20)
#define RETRY_AFTER (60 * SECOND)

#define QUEUE WORKER_QUEUE(1)

struct read_job {
    struct worker_job job;
    struct refused_files *refused;
    /* Its process is a reference. */
    struct file_user user;
    /* Keeps the query's path alive. The worker touches nothing else of it. */
    struct mapped_file *mapped;
    struct mapped_file_query query;

    struct user_read read;
    int error;
    struct opening opening;
};

void refused_files_init(struct refused_files *refused, struct files *files, struct workers *workers,
                        struct spawner *spawner)
{
    *refused = (struct refused_files){files, workers, spawner, .hung = {1, RETRY_AFTER}};
}

bool refused_files_may_try(const struct refused_files *refused, uint64_t device)
{
    return time_shares_used(&refused->hung, device, clock_now()) == 0;
}

static void run_job(struct worker_job *base)
{
    struct read_job *job = (struct read_job *)base;

    job->error = user_reader_read(job->refused->spawner, &job->query, &job->read);
    job->opening = (struct opening){job->read.descriptor, -1, job->read.identity, .is_copy = true};
    if (job->read.descriptor >= 0) {
        job->opening.root = opener_open_foreign_root(&job->query);
        opening_complete(&job->opening, false);
    }
}

static const char *explain(int error)
{
    switch (error) {
    case -EPERM:
        return "reading it as its user needs CAP_SETUID and CAP_SETGID; use 'sudo smolder "
               "record', or run the program from a file system that root can read";
    case -EFBIG:
        return "a copy would pass the limit of 512 MiB for all such files; run the program from a "
               "file system that root can read";
    case -ETIMEDOUT:
        return "reading it as its user took too long; check that the mount answers";
    default:
        return "reading it as its user failed too; check that the user can read it";
    }
}

static void report(struct refused_files *refused, const struct mapped_file *mapped, int error)
{
    for (size_t i = 0; i < refused->reported_count; i++) {
        if (refused->reported_devices[i] == mapped->device)
            return;
    }
    if (refused->reported_count == REPORTED_DEVICE_LIMIT)
        return;

    refused->reported_devices[refused->reported_count++] = mapped->device;
    log_message("%s has no names or callers: permission to open it was denied, as it is on another "
                "user's FUSE mount, and %s",
                mapped->path, explain(error));
}

static void finish_job(struct worker_job *base, void *context)
{
    struct read_job *job = (struct read_job *)base;
    struct mapped_file *mapped = job->mapped;
    uint64_t now = clock_now();

    (void)context;
    job->refused->is_reading = false;
    mapped->is_opening = false;
    mapped->tried_at = now;

    if (job->error == -ETIMEDOUT)
        time_shares_charge(&job->refused->hung, mapped->device, RETRY_AFTER, now);

    /* The others mean that the process or its file has gone, or that the workers are busy. */
    if (!job->error) {
        mapped->handle = files_add(job->refused->files, &job->opening, job->user, now);
    } else if (job->error != -ENOENT && job->error != -ESTALE && job->error != -EAGAIN) {
        mapped->tried_at += RETRY_AFTER;
        report(job->refused, mapped, job->error);
    }

    mapped_file_release(mapped);
    process_release(job->user.process);
    vector_deinit(&job->read.held);
    free(job);
}

void refused_files_read(struct refused_files *refused, struct file_user user,
                        struct mapped_file *mapped, const struct mapped_file_query *query)
{
    if (refused->is_reading)
        return;

    struct read_job *job = NEW(struct read_job);
    const struct file *file;
    *job = (struct read_job){
        {run_job, finish_job, QUEUE}, refused,         user, mapped_file_retain(mapped), *query,
        {COPY_MEMORY_LIMIT},          .error = -EAGAIN};
    process_retain(user.process);

    map_for_each(&refused->files->by_handle, file) {
        if (file->is_copy && file->descriptor >= 0) {
            job->read.size_limit -= MINIMUM(job->read.size_limit, file->identity.size);
            vector_push(&job->read.held, file->identity);
        }
    }

    refused->is_reading = true;
    mapped->is_opening = true;
    if (workers_submit(refused->workers, &job->job))
        finish_job(&job->job, NULL);
}
