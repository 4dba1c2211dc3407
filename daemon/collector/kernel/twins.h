/*
 * Loads the sampler's programs a second time, with the steppers that processes have come to need.
 * bpf/capture/twins.h explains why. The twins share all of the first programs' maps. Main thread
 * only, but for twins_load.
 */
#pragma once

#include <stdint.h>

#include "lib/base/vector.h"

struct bpf_program;
struct sampler_bpf;

/* A program that traces another's function must be told which before it is loaded. All borrowed. */
struct traced_function {
    const struct bpf_program *tracer;
    int descriptor;
    const char *name;
};

struct traced_functions {
    VECTOR_FIELDS(struct traced_function);
};

/* What one loading needs. It has descriptors of its own, so it may outlive the sampler. */
struct twins;

/* Before the first programs are loaded. This one will have no twin, and must not look for one. */
void twins_forgo(struct sampler_bpf *first, const struct bpf_program *program);

/* `steppers` is as in struct sampler_settings. */
struct twins *twins_prepare(const struct sampler_bpf *first, const struct traced_functions *traced,
                            uint32_t steppers);

/* Has the first programs hand their runs to the twins. It takes a while, and any thread may call
 * it. */
int twins_load(struct twins *twins);

/* The twins stay loaded until they are replaced. */
void twins_destroy(struct twins *twins);
