/*
 * Loads the BPF object and drains its ring buffer. One object contains the programs of every
 * source, because they share its maps and all send through the one ring. Main thread only.
 */
#pragma once

#include "bpf/abi.h"
#include "daemon/collector/kernel/incidents.h"
#include "daemon/collector/kernel/request.h"

struct sampler;

/* Declared in bpf/sampler.skel.h. */
struct sampler_bpf;

struct sampler_sink {
    /* The bytes begin with the type. They are aligned, and valid only during the call. */
    void (*record)(void *context, enum record_type type, struct cursor *bytes);
    /* Samples that the ring refused. The process is NULL if it is not known. */
    void (*lost)(void *context, enum sample_source source, const struct lost_process *process,
                 struct lost_amount amount, enum loss_reason reason);
    void *context;
};

/* Opens the object with no program chosen. The sources then choose theirs. Logs any failure. */
int sampler_create(struct incidents *incidents, struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);

struct sampler_bpf *sampler_bpf(const struct sampler *sampler);

/* Loads and attaches what has been chosen, and tells BPF the targets. Logs any failure. */
int sampler_load(struct sampler *sampler, const struct request *request);

/* BPF sees a change at once. */
volatile struct sampler_controls *sampler_controls(struct sampler *sampler);

/* Readable when the ring should be drained without delay. */
int sampler_wakeup(const struct sampler *sampler);

/* Returns whether it emptied the ring; a flood is taken a part at a time. */
bool sampler_drain(struct sampler *sampler, const struct sampler_sink *sink);

/* What the kernel prints for "%ps", or the empty string. It is valid until the next call. */
const char *sampler_name_kernel_address(struct sampler *sampler, uint64_t address);

/* How much one of BPF's counters has grown beyond `*seen`, which catches up with it. */
uint64_t sampler_take_growth(const uint64_t *counter, uint64_t *seen);
