/*
 * Runs the collector's GPU source, pipeline and slices over simulated jobs, on a simulated clock.
 * Link with GPU_HOST_FLAGS, which replace the clock and every function that would look at a real
 * process.
 */
#pragma once

#include "daemon/collector/sources/gpu/client.h"

#define GPU_HOST_JOB_LIMIT 32
#define GPU_HOST_ORIGIN (1000 * SECOND)

/* Every job has code from this address up to twice it. */
#define GPU_JOB_CODE 0x10000

struct gpu_job {
    struct task_identity task;
    /* The whole buffer, as its shim has it. */
    struct gpu_header *header;
    int file;
    /* NULL until the source has heard of it. It dangles once the job has ended. */
    struct gpu_client *client;
};

struct gpu_host {
    uint64_t now;
    /* How far each reading of the clock moves it. */
    uint64_t clock_step;
    /* Is shown each sealed slice. */
    void (*take_slice)(void *context, const struct slice *slice);
    void *context;

    struct gpu_job jobs[GPU_HOST_JOB_LIMIT];
    size_t job_count;
    /* NULL until a job has been heard. */
    struct gpu_budget *budget;

    struct request request;
    struct slice_stream streams[SOURCE_LIMIT];
    struct incidents incidents;
    struct processes processes;
    struct files files;
    struct lookups lookups;
    struct functions functions;
    struct attachments attachments;
    struct unwinder unwinder;
    struct finisher finisher;
    struct recorder recorder;
    struct slices slices;
    struct pipeline pipeline;
    struct source_parts parts;
    void *source;
};

/* There is one at a time. `measures` has what is wanted beside MEASURE_GPU. */
struct gpu_host *gpu_host_create(uint32_t measures,
                                 void (*take_slice)(void *context, const struct slice *slice),
                                 void *context);

/* Stops the recording, and takes turns until the last slice is sealed. Returns how long that took.
 */
uint64_t gpu_host_stop(struct gpu_host *host);
void gpu_host_destroy(struct gpu_host *host);

/* Returns once it is attached. Its pid is its place among the jobs, from 1. */
struct gpu_job *gpu_host_add_job(struct gpu_host *host, uint32_t user, const char *service);

/* Lets this much time pass, and then takes one turn of the collector's loop. */
void gpu_host_turn(struct gpu_host *host, uint64_t elapsed);

/* Takes turns for this long, whenever the source asks for one. */
void gpu_host_run(struct gpu_host *host, uint64_t length);

/* Shows the source a CPU sample of a job's main thread. */
void gpu_host_sample(struct gpu_host *host, const struct gpu_job *job, size_t frame_count);

/* As the shim does. Returns false if the ring is full. */
bool gpu_job_write(struct gpu_job *job, uint32_t type, const void *record, size_t size);

/* A slice's total for one job and source. With `text`, of the stacks that have that frame. */
uint64_t gpu_job_total(const struct slice *slice, uint32_t pid, enum sample_source source,
                       const char *text);
