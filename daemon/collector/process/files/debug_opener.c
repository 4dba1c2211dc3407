#include "daemon/collector/process/files/debug_opener.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash/mix.h"
#include "lib/base/memory.h"
#include "lib/proc/opener.h"

/* Naming waits for the answer, and a tenant's file system may never give one. */
#define PATIENCE SECOND

struct debug_job {
    struct worker_job job;
    struct closer *closer;
    int root;
    char *path;
    bool is_done;
    bool is_abandoned;

    struct opening opening;
};

/* A core dump is ELF too, and holds a process's secrets. dwz gives its files the type ET_REL. */
static bool is_program(int descriptor)
{
    Elf64_Ehdr header;

    return pread(descriptor, &header, sizeof(header), 0) == sizeof(header) &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type >= ET_REL &&
           header.e_type <= ET_DYN;
}

static void run_job(struct worker_job *base)
{
    struct debug_job *job = (struct debug_job *)base;
    struct opening *opening = &job->opening;

    opening->descriptor = opener_open_in_root(job->root, job->path);
    if (opening->descriptor >= 0 && is_program(opening->descriptor) &&
        file_identity_read(opening->descriptor, &opening->identity) == 0)
        opening_wrap(opening);
    if (!opening->is_parcel)
        cleanup_descriptor(&opening->descriptor);
    cleanup_descriptor(&job->root);
}

static void destroy_job(struct debug_job *job)
{
    closer_add(job->closer, (struct closing){job->opening.descriptor, job->opening.identity.device,
                                             job->job.tenant});
    closer_add(job->closer, (struct closing){job->root, .tenant = job->job.tenant});
    free(job->path);
    free(job);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct debug_job *job = (struct debug_job *)base;

    (void)context;
    job->is_done = true;
    if (job->is_abandoned)
        destroy_job(job);
}

void debug_opener_start(struct debug_opener *opener, const struct file *file, const char *path)
{
    struct debug_job *job = NEW(struct debug_job);
    uint64_t tenant = file ? file->tenant : 0;
    uint32_t queue = WORKER_QUEUE(hash_mix(~tenant, file ? file->device : 0));

    *job = (struct debug_job){{run_job, finish_job, queue, tenant},
                              opener->closer,
                              file && file->root >= 0 ? fcntl(file->root, F_DUPFD_CLOEXEC, 0)
                                                      : open("/", O_PATH | O_CLOEXEC),
                              memory_copy_string(path),
                              .opening = NO_OPENING};

    debug_opener_end(opener);
    opener->job = job;
    opener->deadline = clock_now() + PATIENCE;

    /* Requests come one at a time, so a job that is still in the queue has hung. */
    job->is_done =
        workers_has_job_for(opener->workers, queue) || workers_submit(opener->workers, &job->job);
}

bool debug_opener_take(struct debug_opener *opener, uint64_t now, int *parcel,
                       struct file_identity *identity)
{
    struct debug_job *job = opener->job;

    if (!job || (!job->is_done && now < opener->deadline))
        return false;

    *parcel = job->is_done ? job->opening.descriptor : -ETIMEDOUT;
    if (*parcel >= 0)
        *identity = job->opening.identity;
    return true;
}

void debug_opener_end(struct debug_opener *opener)
{
    struct debug_job *job = TAKE(opener->job);

    if (job && job->is_done)
        destroy_job(job);
    else if (job)
        job->is_abandoned = true;
}
