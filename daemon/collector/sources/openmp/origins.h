/*
 * Turns CPU samples into totals, and puts an OpenMP worker's under its origin: the stack that began
 * its parallel region. bpf/sampling/openmp.h says how origins are taken. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"
#include "daemon/collector/sources/openmp/teams.h"

struct origins {
    const struct source_parts *parts;
    struct teams teams;
    /* By CPU: a worker's stacks whose origin is still to come from the ring, or NULL. Owned. */
    VECTOR(struct stacks *) unpaired;
    /* The bytes of the leaders' pages that are in the pipeline, by task_tenant. */
    struct holdings copies;
};

/* Call it once the programs have been loaded. */
void origins_init(struct origins *origins, const struct source_parts *parts);
void origins_deinit(struct origins *origins);

/* Takes any sample of the CPU timer's. */
void origins_accept(struct origins *origins, struct stacks *stacks);

void origins_take(struct origins *origins, const struct turn *turn);
