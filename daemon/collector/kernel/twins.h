/*
 * Loads the sampler's programs a second time, with the steppers that processes have come to need.
 * bpf/capture/twins.h explains why. The twins share all of the first programs' maps. Main thread
 * only, but for twins_load.
 */
#pragma once

#include <stdint.h>

struct sampler_bpf;

/* What one loading needs. It has descriptors of its own, so it may outlive the sampler. */
struct twins;

/* `steppers` is as in struct sampler_settings. NULL if there is nothing to load. */
struct twins *twins_prepare(const struct sampler_bpf *first, uint32_t steppers);

/* Has the first programs hand their runs to the twins. It takes a while, and any thread may call
 * it. */
int twins_load(struct twins *twins);

/* The twins stay loaded until they are replaced. */
void twins_destroy(struct twins *twins);
