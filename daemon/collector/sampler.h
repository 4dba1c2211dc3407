/* The BPF programs and maps: loading them, and taking what they send. Main thread only. */
#pragma once

#include "bpf/abi.h"
#include "daemon/collector/request.h"

struct sampler;

/* Descriptors that the sampler owns. */
struct sampler_descriptors {
    int cpu_program;
    int targets;
    int walk_tables;
    int chunk_index;
    int rule_pool;
    int python_processes;
    int sent_codes;
    /* Readable when the ring should be drained without delay. */
    int ring_wakeup;
};

struct sampler_sink {
    /* The bytes are valid only during the call. */
    void (*record)(void *context, struct cursor bytes);
    /* Samples that the ring had no room for. The process is NULL if it is not known. */
    void (*lost)(void *context, const struct lost_process *process, struct lost_amount amount);
    void *context;
};

/* Logs any failure. */
int sampler_create(const struct request *request, struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);

struct sampler_descriptors sampler_descriptors(const struct sampler *sampler);
void sampler_set_period(struct sampler *sampler, uint64_t period);

/* Returns whether it emptied the ring; a flood is taken a part at a time. */
bool sampler_drain(struct sampler *sampler, const struct sampler_sink *sink);

/* How many processes could not be followed since the last call. */
uint64_t sampler_take_unfollowed(struct sampler *sampler);
