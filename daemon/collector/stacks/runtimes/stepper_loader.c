#include "daemon/collector/stacks/runtimes/stepper_loader.h"

#include <malloc.h>

#include "lib/base/log.h"
#include "lib/runtime/runtime.h"

struct loading_job {
    struct worker_job job;
    enum runtime_id runtime;
    struct twins *twins;
    int error;
};

/* libbpf takes megabytes to read the kernel's types. */
static void run_job(struct worker_job *base)
{
    struct loading_job *job = (struct loading_job *)base;

    job->error = twins_load(job->twins);
    twins_destroy(job->twins);
    malloc_trim(0);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct loading_job *job = (struct loading_job *)base;

    (void)context;
    if (job->error)
        log_message("the kernel refused the BPF programs for %s frames (%s), so smolder unwinds "
                    "them in user space, with more overhead",
                    runtime_words[job->runtime].language, strerror(-job->error));
    free(job);
}

void stepper_loader_request(struct stepper_loader *loader, enum runtime_id runtime)
{
    if (!loader->sampler || (loader->requested & 1U << runtime))
        return;

    loader->requested |= 1U << runtime;
    struct twins *twins = twins_prepare(loader->sampler, loader->requested);
    if (!twins)
        return;

    /* They run one at a time, so that the twins with the most steppers come last. */
    struct loading_job *job = NEW(struct loading_job);
    *job = (struct loading_job){{run_job, finish_job, WORKER_QUEUE(1)}, runtime, twins};
    workers_submit_always(loader->workers, &job->job);
}
