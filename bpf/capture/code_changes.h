/*
 * Tracks whether a process has mapped code that makes its walk table out of date. The collector
 * learns of a new mapping only in the next turn of its loop. Until then, the table would give the
 * unwind rules of the file that was mapped there before.
 */
#pragma once

#include "bpf/shared.h"

struct code_change {
    /* The time of the latest change. */
    uint64_t time;
    /* The table that is known to be untouched by every change so far, or 0. */
    uint64_t checked_generation;
};

/* A change matters only until the collector's next turn, so the oldest may be dropped. */
#define CODE_CHANGE_LIMIT 4096

/* By the kernel's own id for the process. A sleepable program cannot reach another task's storage.
 */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, CODE_CHANGE_LIMIT);
    __type(key, int);
    __type(value, struct code_change);
} code_changes SEC(".maps");

static __always_inline bool table_allows_for(const struct walk_table *table,
                                             const struct code_change *change)
{
    return change->time <= table->known_until || change->checked_generation == table->generation;
}

/* For the current task's table. */
static __always_inline bool is_table_outdated(const struct walk_table *table)
{
    int process = bpf_get_current_task_btf()->tgid;
    const struct code_change *change = bpf_map_lookup_elem(&code_changes, &process);

    return change && !table_allows_for(table, change);
}
