/*
 * Loads a runtime's stepper into BPF when a process first needs it. Until then, or if the kernel
 * refuses, the unwinder takes that runtime's stacks. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/twins.h"
#include "daemon/collector/process/workers.h"
#include "lib/runtime/frames.h"

struct stepper_loader {
    struct workers *workers;
    const struct sampler_bpf *sampler;
    /* A bit for each runtime that has been asked for. */
    uint32_t requested;
    /* A source adds to these as it attaches. */
    struct traced_functions traced;
};

/* A worker does the loading. The stepper then stays loaded. */
void stepper_loader_request(struct stepper_loader *loader, enum runtime_id runtime);

/* The bit of the runtime that a program is named after, or 0. The path may be NULL. */
uint32_t stepper_loader_expect(const char *program);

/* Returns once the steppers of those bits are loaded, so call it only before sampling. */
void stepper_loader_preload(struct stepper_loader *loader, uint32_t wanted);
