/*
 * Recovers the native frames of a thread that waits in backward(). The shim can read only that
 * thread's Python frames. But the same thread launched the forward pass, through the same calls at
 * the same stack addresses, so the paths of those launches can donate the native frames.
 *
 * Without them, the forward and backward passes would have no common root. Only Python 3.11 and
 * later record where on the stack their calls are. One thread uses it.
 */
#pragma once

#include "lib/gpu/dictionary.h"

/* A zeroed one is empty. */
struct gpu_donors {
    /* By a hash of the calls down to one of the eval loop's, the key of a path that has them. */
    struct map paths;
};

/* The outer part of a path. */
struct gpu_donation {
    const struct unwind_frame *native;
    size_t native_count;
    /* How many of the waiter's outermost frames run in those. */
    size_t python_count;
};

void gpu_donors_add(struct gpu_donors *donors, const struct shim_path *path);

/* As much as any path has in common with a path's waiter, which may be nothing. */
struct gpu_donation gpu_donors_find(const struct gpu_donors *donors,
                                    const struct gpu_dictionary *dictionary,
                                    const struct shim_path *path);
