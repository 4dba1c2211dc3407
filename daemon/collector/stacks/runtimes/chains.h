/*
 * A chain is the frames that one language runtime has on a thread. These functions relate a chain
 * to its process's attachment (attachments.h) and to the thread's native frames.
 */
#pragma once

#include "daemon/collector/stacks/stacks.h"

/* Whether the runtime was loaded at the time of the stacks. */
bool chains_is_loaded(const struct stacks *stacks, const struct process_runtime *own);

/* NULL if the process is not known to have had the chain's runtime. */
struct process_runtime *chains_find_runtime(const struct stacks *stacks, const struct chain *chain);

/* Its attachment is NULL unless that is known, and can be walked. */
struct runtime_stacks chains_view(const struct stacks *stacks, const struct chain *chain);

/* The enum native_role flags of each user frame, for the caller to free. */
uint8_t *chains_find_roles(const struct stacks *stacks, const struct chain *chain);
size_t chains_count_loops(const struct stacks *stacks, const struct chain *chain);

/* Whether the native frames show that the runtime has frames on this thread. */
bool chains_is_running(const struct stacks *stacks, const struct chain *chain);

/* An empty chain of that runtime, which nothing has walked. */
static inline struct chain chains_empty(const struct process_runtime *own)
{
    return (struct chain){own->attachment.facts.runtime, own->mark};
}
