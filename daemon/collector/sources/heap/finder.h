/*
 * Finds the heap shims' buffers, on workers. A shim announces each new one. Those that were there
 * before the collector, or whose announcements it has missed, are sought in the processes'
 * mappings. Main thread only.
 */
#pragma once

#include "daemon/collector/sources/heap/clients.h"

struct heap_finder {
    struct heap_clients *clients;
    /* The times of the announcements whose jobs are under way, and the number of searches. */
    VECTOR(uint64_t) openings;
    size_t search_count;

    /* The pids that are yet to be searched, and in a cgroup, those that have been. */
    struct number_list unsearched;
    struct map searched;
    uint64_t listed_at;
    uint64_t next_listing;
    uint64_t unheard_count;
    uint64_t buffer_count;
    unsigned complaint_count;
};

void heap_finder_deinit(struct heap_finder *finder);

void heap_finder_hear(struct heap_finder *finder, const struct shim_record *record);

/* `unheard_count` is how many announcements BPF has ever failed to send. */
void heap_finder_advance(struct heap_finder *finder, uint64_t unheard_count, uint64_t now);

/* Whether a buffer that existed at this time may be about to be found. */
bool heap_finder_is_busy(const struct heap_finder *finder, uint64_t time);

/* Logs what is wrong with a process, unless that has been done for many. */
void heap_finder_complain(struct heap_finder *finder, const struct task_identity *task,
                          const char *problem);
