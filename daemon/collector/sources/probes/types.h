/*
 * Reads the parameters of kernel functions, tracepoints and BPF programs from BTF. Main thread
 * only.
 */
#pragma once

#include <bpf/btf.h>

#include "lib/probe/parameters.h"

/* In registers. Returns false if neither the kernel's BTF nor a module's has it. */
bool probe_types_of_function(struct btf *kernel, const char *name,
                             struct probe_parameters *parameters);

/* In an array of words. Returns false if there is no such tracepoint. */
bool probe_types_of_tracepoint(struct btf *kernel, const char *name,
                               struct probe_parameters *parameters);

/* In an array of words, with the result after them. */
void probe_types_of_bpf(const struct btf *program, uint32_t function,
                        struct probe_parameters *parameters);
