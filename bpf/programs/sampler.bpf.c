/*
 * The programs that sample. They share one object because they share its maps. The Makefile adds
 * each *.bpf.h in the folder of a source or a runtime.
 */
#include "bpf/capture/mappings.h"
#include "bpf/probes/probes.h"
#include "bpf/sampling/events.h"
#include "bpf/sampling/kernel_names.h"
#include "bpf/sampling/shims.h"
#include "bpf/sched/blocked.h"
#include "bpf/sched/lifecycle.h"
#include "bpf/sched/waits.h"
#include "bpf/timeline/interrupts.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";
