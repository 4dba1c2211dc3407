#include "daemon/collector/process/files/refused_files.h"

#include "daemon/collector/process/files/user_reader.h"
#include "daemon/collector/process/tenants.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

/* For all of the copies that are open or being made. */
#define COPY_MEMORY_LIMIT (512ULL << 20)
/* A reader reserves this much. For a larger file it comes back with the size, and starts again. */
#define FIRST_TRY_SIZE (4ULL << 20)
#define RETRY_AFTER (60 * SECOND)

struct read_job {
    struct worker_job job;
    struct refused_files *refused;
    /* Its process is a reference. */
    struct file_user user;
    /* Keeps the query's path alive. The worker touches nothing else of it. */
    struct mapped_file *mapped;
    struct mapped_file_query query;

    struct user_read read;
    /* When it was sent back for a large file, or 0. */
    uint64_t second_try_at;
    int error;
    struct opening opening;
};

void refused_files_init(struct refused_files *refused, struct files *files, struct workers *workers,
                        struct spawner *spawner)
{
    *refused = (struct refused_files){files, workers, spawner, .hung = {1, RETRY_AFTER},
                                      .wasteful = {1, RETRY_AFTER}};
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
        return "reading it as the process's user needs CAP_SETUID and CAP_SETGID; use 'sudo "
               "smolder record', or run the program from a file system that root can read";
    case -EFBIG:
        return "a copy of it would exceed the limit of 512 MiB for all such files; run the program "
               "from a file system that root can read";
    case -ETIMEDOUT:
        return "reading it as the process's user took too long; check that the mount responds";
    default:
        return "reading it as the process's user failed too; check that the user can read it";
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
    log_message("cannot symbolize or unwind %s: permission to open it was denied, as happens on "
                "another user's FUSE mount, and %s",
                mapped->path, explain(error));
}

/* Returns 0 if a worker is on its way to copy a file of up to this size. */
static int submit(struct read_job *job, uint64_t size_limit)
{
    struct refused_files *refused = job->refused;
    const struct file *file;

    job->read.size_limit = size_limit;
    job->read.held.count = 0;
    map_for_each(&refused->files->by_handle, file) {
        if (file->is_copy && file->descriptor >= 0)
            vector_push(&job->read.held, file->identity);
    }

    int error = workers_submit(refused->workers, &job->job);
    if (!error)
        refused->reserved += size_limit;
    return error;
}

static bool make_room(const struct read_job *job, uint64_t size)
{
    return files_make_room_for_copy(job->refused->files, job->job.tenant, size,
                                    COPY_MEMORY_LIMIT - job->refused->reserved);
}

/* The first try has found how large the file is. Room that others have reserved may soon be free.
 */
static int submit_again(struct read_job *job)
{
    uint64_t size = job->read.identity.size;

    if (time_shares_used(&job->refused->wasteful, job->job.tenant, clock_now()) > 0)
        return -EAGAIN;

    job->second_try_at = clock_now();
    if (make_room(job, size))
        return submit(job, size);
    return job->refused->reserved > 0 && size <= COPY_MEMORY_LIMIT ? -EAGAIN : -EFBIG;
}

static void conclude(struct read_job *job)
{
    struct mapped_file *mapped = job->mapped;
    uint64_t now = clock_now();

    map_remove(&job->refused->reading, job->job.tenant);
    mapped->is_opening = false;
    mapped->tried_at = now;

    if (job->error == -ETIMEDOUT)
        time_shares_charge(&job->refused->hung, mapped->device, RETRY_AFTER, now);
    if (job->error && job->second_try_at && now > job->second_try_at + SECOND)
        time_shares_charge(&job->refused->wasteful, job->job.tenant, RETRY_AFTER, now);

    /* The others mean that the process or its file has gone, or that we are busy. */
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

static void finish_job(struct worker_job *base, void *context)
{
    struct read_job *job = (struct read_job *)base;

    (void)context;
    job->refused->reserved -= job->read.size_limit;
    if (job->error == -EFBIG && !job->second_try_at) {
        int error = submit_again(job);

        if (!error)
            return;
        job->error = error;
    }
    conclude(job);
}

void refused_files_read(struct refused_files *refused, struct file_user user,
                        struct mapped_file *mapped, const struct mapped_file_query *query)
{
    uint64_t tenant = tenants_key(user.process, user.id);
    if (map_get(&refused->reading, tenant))
        return;

    struct read_job *job = NEW(struct read_job);
    *job = (struct read_job){
        {run_job, finish_job, .tenant = tenant}, refused, user, mapped_file_retain(mapped), *query};
    process_retain(user.process);
    map_set(&refused->reading, tenant, job);
    mapped->is_opening = true;

    int error = submit(job, make_room(job, FIRST_TRY_SIZE) ? FIRST_TRY_SIZE : 0);
    if (error) {
        job->error = error;
        conclude(job);
    }
}
