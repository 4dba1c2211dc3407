/* Finds the sites of kernel probes, and adds them to the plan (plan.h). Main thread only. */
#pragma once

#include <bpf/btf.h>

#include "daemon/collector/kernel/tracefs.h"
#include "daemon/collector/sources/probes/programs.h"

/* Shows any failure. */
int probe_kernel_plan(struct probe_plan *plan, const struct probe_programs *programs,
                      const struct tracefs *tracefs, struct btf *kernel, struct probe_end end);
