/*
 * Demangles the names of GPU kernels. A profiled process chose those names, so a sandboxed
 * inspector does the work. The symbolizing thread owns this state.
 */
#pragma once

#include "lib/capture/file_namer.h"
#include "lib/profile/derived/merge.h"

/* A zeroed one is ready. */
struct gpu_names {
    /* The mangled names that have been met, and by the index of each, that of its readable form. */
    struct string_table strings;
    VECTOR(uint32_t) readable;
};

void gpu_names_deinit(struct gpu_names *names);

/* Has the copier replace each GPU frame. One that cannot be demangled keeps the name that it has.
 */
void gpu_names_apply(struct gpu_names *names, struct file_namer *namer,
                     struct profile_copier *copier);
