/*
 * Samples the native tasks of 3.14 and later, which are in a linked list for each thread.
 *
 * A list has no random access, but the memory that holds it has. This keeps an index of the pages
 * in which it has seen tasks, and a reading searches a random few of those. The index is built
 * once, by following links from page to page. It then grows from the lists' tails, where new tasks
 * are.
 *
 * The totals do not rely on the index being whole. A task in a page that it lacks is counted with
 * the next task in its list that is in the index, so every task still belongs to exactly one page.
 */
#pragma once

#include "lib/runtime/python/asyncio/sampler.h"

/* A zeroed one is empty. */
struct task_pages {
    /* Their addresses, in the order of discovery. */
    VECTOR(uint64_t) indexed;
    /* The same pages as keys. */
    struct map known;
    /* Pages that a link leads into, and that have not been searched yet. */
    VECTOR(uint64_t) pending;

    /* Where the search for pages that have no tasks left goes on. */
    size_t sweep_position;
    uint64_t reading_count;
    /* How many tasks the last reading estimated. */
    double task_count;
};

void task_pages_deinit(struct task_pages *pages);
size_t task_pages_measure(const struct task_pages *pages);

/* `heads` are the addresses of the lists' heads. Returns false while the index is being built. */
bool task_pages_sample(struct task_pages *pages, struct task_sampler *sampler,
                       const struct task_addresses *heads);
