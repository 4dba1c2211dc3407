/*
 * Demangles the names of GPU kernels. A process chose them, so an inspector does the work. It
 * belongs to the thread that names.
 */
#pragma once

#include "lib/capture/inspector_link.h"
#include "lib/profile/merge.h"

/* A zeroed one is ready. */
struct kernel_names {
    /* The mangled names that have been met, and by the index of each, that of its readable form. */
    struct string_table strings;
    VECTOR(uint32_t) readable;
};

void kernel_names_deinit(struct kernel_names *names);

/* Has the copier replace each GPU frame. One that cannot be demangled keeps the name that it has.
 */
void kernel_names_apply(struct kernel_names *names, struct inspector_link *inspector,
                        struct profile_copier *copier);
