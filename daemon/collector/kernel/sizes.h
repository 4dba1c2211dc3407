/* The sizes of the rings and tables that scale with the number of CPUs. Each is a power of two. */
#pragma once

#include <stdint.h>

struct sizes {
    /* In bytes: BPF's one ring, and each CPU's ring of perf records. */
    uint32_t sample_ring;
    uint32_t record_ring;
    /* What BPF's ring is for a timeline or for probes. */
    uint32_t event_ring;
    uint32_t rule_words;
    uint32_t rule_chunks;
};

/* For the CPUs that were online at the first call. Main thread only. */
const struct sizes *sizes_of_host(void);
