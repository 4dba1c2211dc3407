/* Finds a function in an already loaded BPF program, so that it can be probed. Main thread only. */
#pragma once

#include "daemon/collector/sources/probes/plan.h"

struct bpf_target {
    /* The program's, for the caller to close. */
    int descriptor;
    char function[256];
    struct probe_parameters parameters;
};

/* Also makes sure that the kernel lets it be traced. Shows any failure. */
int probe_bpf_find(struct probe_end end, struct bpf_target *target);
