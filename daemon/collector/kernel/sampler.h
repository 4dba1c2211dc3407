/* The BPF programs and maps: loading them, and taking what they send. Main thread only. */
#pragma once

#include "bpf/abi.h"
#include "daemon/collector/kernel/request.h"
#include "daemon/collector/sources/probes/programs.h"
#include "lib/base/buffer.h"
#include "lib/profile/loss.h"

struct sampler;

/* Descriptors that the sampler owns. */
struct sampler_descriptors {
    int cpu_program;
    int event_program;
    int counting_program;
    int counted_events;
    int process_counts;
    int doorbells;
    int targets;
    int walk_tables;
    int moves;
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
    /* Samples that the ring refused. The process is NULL if it is not known. */
    void (*lost)(void *context, enum sample_source source, const struct lost_process *process,
                 struct lost_amount amount, enum loss_reason reason);
    /* The same for a timeline's events. If the CPU is not known, nor are the times. */
    void (*lost_events)(void *context, uint16_t cpu, struct lost_events lost);
    void *context;
};

/* Logs any failure. */
int sampler_create(const struct request *request, struct probe_programs *probes,
                   struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);

struct sampler_descriptors sampler_descriptors(const struct sampler *sampler);
/* BPF sees a change at once. */
volatile struct sampler_controls *sampler_controls(struct sampler *sampler);

/* BPF's own QUICK_ENTRY_COUNT entries. */
struct count_entry *sampler_quick_counts(struct sampler *sampler, uint32_t cpu, uint8_t epoch);

/* Sets `is_idle[cpu]` for each of CPU_LIMIT whose last switch went to its idle task. */
void sampler_find_idle_cpus(struct sampler *sampler, bool *is_idle);

/* What the kernel prints for "%ps", or the empty string. It is valid until the next call. */
const char *sampler_name_kernel_address(struct sampler *sampler, uint64_t address);

/* Runs the iterator over the waiting threads, and appends what it writes. */
int sampler_visit_waiting(struct sampler *sampler, struct buffer *output);

/* Returns whether it emptied the ring; a flood is taken a part at a time. */
bool sampler_drain(struct sampler *sampler, const struct sampler_sink *sink);

/* Adds what has gone wrong since the last call. */
void sampler_take_incidents(struct sampler *sampler, uint64_t incidents[LOSS_COUNT]);

/* How many entries the hash of counts has, given that `taken` more have been taken out of it. */
uint64_t sampler_count_hashed(struct sampler *sampler, uint64_t taken);

/* The samples of waits and wakers since the last call. */
uint64_t sampler_take_wait_count(struct sampler *sampler);
