/*
 * Chooses the BPF programs to load for the probes, and the program for each site. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/twins.h"
#include "daemon/collector/sources/probes/bpf.h"
#include "daemon/collector/sources/probes/links.h"

struct sampler_bpf;

struct direct_program {
    struct probe_end end;
    /* Owned, or NULL for a raw tracepoint. */
    struct bpf_target *target;
};

/* A zeroed one asks for none. */
struct probe_programs {
    /* A bit for each enum probe_kind. */
    uint32_t kinds;
    bool has_kernel_returns;
    bool takes_stacks;
    size_t direct_counts[DIRECT_KIND_COUNT];
    struct direct_program direct[DIRECT_KIND_COUNT][DIRECT_PROGRAM_LIMIT];
    /* Borrowed, once the programs have been chosen. */
    struct sampler_bpf *skeleton;
};

/* Call for each end before anything is loaded. Shows any failure. */
int probe_programs_reserve(struct probe_programs *programs, struct probe_end end);
void probe_programs_deinit(struct probe_programs *programs);

/* Call between opening and loading. */
int probe_programs_choose(struct probe_programs *programs, struct sampler_bpf *skeleton);

/* For a probe of a BPF program. */
const struct bpf_target *probe_programs_target(const struct probe_programs *programs,
                                               struct probe_end end);

/* Appends the functions of other BPF programs that are probed. They last as long as `programs`. */
void probe_programs_list_traced(const struct probe_programs *programs,
                                struct traced_functions *traced);

/* Tells BPF of a site, which its partner must follow in memory, and gives the programs for it. */
int probe_programs_install(struct probe_programs *programs, struct probe_end end, uint32_t index,
                           const struct planned_site *site, struct site_programs *chosen);

/* How many hits the kernel has skipped because a BPF program was already running. */
uint64_t probe_programs_count_misses(const struct probe_programs *programs);
