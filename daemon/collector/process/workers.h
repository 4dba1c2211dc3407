/*
 * Threads for what can hang: anything that touches a profiled process's memory or file system. The
 * main thread submits a job and later takes it back; in between, the job belongs to a worker. There
 * is one worker, and more only while others are stuck.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct worker_job {
    /* Called on a worker. */
    void (*run)(struct worker_job *job);
    /* Called on the main thread, by workers_finish. It frees the job. */
    void (*finish)(struct worker_job *job, void *context);
    /* Jobs for one process run one at a time, so that it cannot hang every worker. */
    uint32_t pid;
};

struct workers;

/* The threads last as long as the process, since one may be stuck beyond recall. */
int workers_create(struct workers **workers);

/* Readable when jobs are done. */
int workers_wakeup(const struct workers *workers);

/* Fails with -EAGAIN if too many are waiting. */
int workers_submit(struct workers *workers, struct worker_job *job);

/* Whether a job for this pid is running now. */
bool workers_is_running(struct workers *workers, uint32_t pid);

/* Sets aside the jobs that are done by now, for workers_finish. */
void workers_collect(struct workers *workers);
void workers_finish(struct workers *workers, void *context);
