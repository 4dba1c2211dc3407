/* Adds finished stacks and their labels to a slice's profile. Addresses become offsets in files. */
#pragma once

#include "daemon/collector/kernel/code.h"
#include "daemon/collector/pipeline/slices.h"
#include "daemon/collector/process/files/files.h"
#include "daemon/collector/stacks/runtimes/functions.h"
#include "daemon/collector/stacks/stacks.h"

struct recorder {
    const struct request *request;
    struct files *files;
    struct functions *functions;
    struct kernel_code *kernel;
    /* A kernel stack of this many frames may have been cut short. */
    uint32_t kernel_frame_limit;
};

/*
 * Adds the stacks and their labels to a slice's profile, in as much detail as their tenant's share
 * allows, and returns a total with just those. The tenant also pays for what the caller adds next.
 * Add nothing to a total whose loss is LOSS_PROFILE_FULL.
 */
struct profile_total recorder_describe(const struct recorder *recorder, const struct stacks *stacks,
                                       struct slice *slice);

/*
 * The same, on top of what other threads were doing. `callers` has those, outermost first, and ends
 * with NULL.
 */
struct profile_total recorder_describe_under(const struct recorder *recorder,
                                             const struct stacks *const *callers,
                                             const struct stacks *stacks, struct slice *slice);

/* Adds the frames on top of the total's stack, after a marker if some are missing. */
void recorder_add_stacks(const struct recorder *recorder, const struct stacks *stacks,
                         struct slice *slice, struct profile_total *total);

/* Returns `stack` with more on top. */
uint32_t recorder_add_kernel_frames(const struct recorder *recorder, const struct stacks *stacks,
                                    struct profile *profile, uint32_t stack);

uint32_t recorder_add_process_labels(struct profile *profile, uint32_t pid, uint32_t user,
                                     const char *comm);

/* Returns those with the rest of a process's labels. `program` and `read` may be NULL. */
uint32_t recorder_add_service_labels(const struct recorder *recorder, struct profile *profile,
                                     uint32_t labels, const char *program, const char *service,
                                     const struct process_labels *read);

const char *recorder_service_of(const struct stacks *stacks);
