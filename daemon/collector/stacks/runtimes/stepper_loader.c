#include "daemon/collector/stacks/runtimes/stepper_loader.h"

#include <malloc.h>

#include "lib/base/log.h"
#include "lib/runtime/runtime.h"

struct loading_job {
    struct worker_job job;
    /* A bit for each runtime that it adds. */
    uint32_t added;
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
    for (size_t id = 0; job->error && id < RUNTIME_COUNT; id++) {
        if (job->added >> id & 1)
            log_message("the kernel refused the BPF programs for %s frames (%s), so smolder "
                        "unwinds them in user space, with more overhead",
                        runtime_words[id].language, strerror(-job->error));
    }
    free(job);
}

/* NULL if there is nothing to add. */
static struct worker_job *create_job(struct stepper_loader *loader, uint32_t wanted)
{
    uint32_t added = wanted & ~loader->requested;
    if (!loader->sampler || !added)
        return NULL;

    struct loading_job *job = NEW(struct loading_job);
    loader->requested |= added;

    /* They run one at a time, so that the twins with the most steppers come last. */
    *job = (struct loading_job){{run_job, finish_job, WORKER_QUEUE(1)},
                                added,
                                twins_prepare(loader->sampler, &loader->traced, loader->requested)};
    return &job->job;
}

void stepper_loader_request(struct stepper_loader *loader, enum runtime_id runtime)
{
    struct worker_job *job = create_job(loader, 1U << runtime);

    if (job)
        workers_submit_always(loader->workers, job);
}

uint32_t stepper_loader_expect(const char *program)
{
    enum runtime_id runtime = runtime_of_program(program);

    return runtime == RUNTIME_NONE ? 0 : 1U << runtime;
}

void stepper_loader_preload(struct stepper_loader *loader, uint32_t wanted)
{
    struct worker_job *job = create_job(loader, wanted);
    if (!job)
        return;

    run_job(job);
    finish_job(job, NULL);
}
