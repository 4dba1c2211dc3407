/*
 * Worker threads for calls that can hang, which is anything that touches a profiled process's
 * memory or file system. The main thread submits a job and later takes it back. In between, a
 * worker owns the job. There is one worker, and more start only while the others are stuck.
 *
 * One process can block at most one worker, and so can one file system. One tenant can block
 * WORKERS_PER_TENANT. The tenant that has recently used the least worker time goes first.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/vector.h"

#define WORKERS_PER_TENANT 4
/* How many jobs one tenant may have waiting. */
#define WAITING_JOBS_PER_TENANT 2048

/* Stands in for a pid, for jobs that belong to no process but are to run one at a time. */
#define WORKER_QUEUE(number) (0x80000000U | (uint32_t)(number))

struct worker_job {
    /* Called on a worker. */
    void (*run)(struct worker_job *job);
    /* Called on the main thread, by workers_finish. It frees the job. */
    void (*finish)(struct worker_job *job, void *context);
    /* Each of these is 0 if the job has none. */
    uint32_t pid;
    uint64_t tenant;
    uint64_t device;

    /* Private to workers.c. */
    struct workers *workers;
    uint64_t entered_device_at;
};

struct device_list {
    VECTOR_FIELDS(uint64_t);
};

struct workers;

int workers_create(struct workers **workers);

/* Finishes every job first, so the collector, whose jobs may hang, never calls it. */
void workers_destroy(struct workers *workers, void *context);

/* Readable when jobs are done. */
int workers_wakeup(const struct workers *workers);

/* Fails with -EAGAIN if too many are waiting. */
int workers_submit(struct workers *workers, struct worker_job *job);

/* For a job whose kind has a bound of its own. */
void workers_submit_always(struct workers *workers, struct worker_job *job);

/*
 * For a job that is running, to say whether it now waits for its device and nothing else. While it
 * does, no other job for that device starts, and its process's other jobs may.
 */
void worker_job_set_on_device(struct worker_job *job, bool is_on_device);

/* Appends each device that a job has been on since before a time. */
void workers_list_devices(struct workers *workers, uint64_t before, struct device_list *devices);

/* Whether a job for this pid is running or waiting. */
bool workers_has_job_for(struct workers *workers, uint32_t pid);

/* Sets aside the jobs that are done by now, for workers_finish. */
void workers_collect(struct workers *workers);
void workers_finish(struct workers *workers, void *context);
