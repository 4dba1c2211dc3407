#include "daemon/collector/process/debug_opener.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/proc/opener.h"

/* Naming waits for the answer, and a tenant's file system may never give one. */
#define PATIENCE SECOND

/* No process has this pid. Sharing it keeps these jobs from ever hanging more than one worker. */
#define OWNER_OF_HOST_JOBS UINT32_MAX
#define OWNER_OF_TENANT_JOBS (UINT32_MAX - 1)

struct debug_job {
    struct worker_job job;
    int root;
    char *path;
    bool is_done;
    bool is_abandoned;

    int descriptor;
    struct file_identity identity;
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

    job->descriptor = opener_open_in_root(job->root, job->path);
    if (job->descriptor >= 0 &&
        (!is_program(job->descriptor) || file_identity_read(job->descriptor, &job->identity)))
        cleanup_descriptor(&job->descriptor);
}

static void destroy_job(struct debug_job *job)
{
    cleanup_descriptor(&job->descriptor);
    cleanup_descriptor(&job->root);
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

static void let_go(struct debug_opener *opener)
{
    struct debug_job *job = TAKE(opener->job);

    if (job && job->is_done)
        destroy_job(job);
    else if (job)
        job->is_abandoned = true;
}

void debug_opener_start(struct debug_opener *opener, struct workers *workers, int root,
                        const char *path)
{
    struct debug_job *job = NEW(struct debug_job);

    job->job = (struct worker_job){run_job, finish_job,
                                   root < 0 ? OWNER_OF_HOST_JOBS : OWNER_OF_TENANT_JOBS};
    job->root = root < 0 ? open("/", O_PATH | O_CLOEXEC) : fcntl(root, F_DUPFD_CLOEXEC, 0);
    job->path = memory_copy_string(path);
    job->descriptor = -1;

    let_go(opener);
    opener->job = job;
    opener->deadline = clock_now() + PATIENCE;

    /* Requests come one at a time, so one that is still running has hung. */
    job->is_done = workers_is_running(workers, job->job.pid) || workers_submit(workers, &job->job);
}

bool debug_opener_take(struct debug_opener *opener, uint64_t now, int *descriptor,
                       struct file_identity *identity)
{
    struct debug_job *job = opener->job;

    if (!job || (!job->is_done && now < opener->deadline))
        return false;

    *descriptor = job->is_done ? TAKE_DESCRIPTOR(job->descriptor) : -ETIMEDOUT;
    if (*descriptor >= 0)
        *identity = job->identity;
    let_go(opener);
    return true;
}
