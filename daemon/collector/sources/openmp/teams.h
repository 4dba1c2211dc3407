/*
 * What is known of each process that has OpenMP workers, here and in BPF's maps. All of it counts
 * against one limit, which tenants share. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/maps.h"
#include "daemon/collector/process/processes.h"
#include "daemon/collector/sources/openmp/regions.h"
#include "daemon/collector/sources/openmp/stack_search.h"
#include "lib/base/shares/holdings.h"

/* A thread that has begun a region. */
struct leader {
    uint32_t tid;
    /* In BPF's map. */
    uint64_t key;
    uint64_t seen_at;
    struct listed_pages pages;
};

/* The teams of one process. */
struct team_process {
    uint32_t pid;
    uint64_t tenant;
    /* What its tenant has been charged. */
    size_t size;
    uint64_t seen_at;

    struct openmp_process code;
    uint64_t described_at;
    struct call_graph graph;
    /* Of struct leader, by tid. Owned. */
    struct map leaders;
};

struct teams {
    struct kernel_map process_map;
    struct kernel_map leader_map;
    /* BPF's count of the processes. */
    volatile uint32_t *process_count;

    /* Of struct team_process, by pid. Owned. */
    struct map processes;
    struct holdings sizes;
    uint64_t last_version;
};

void teams_deinit(struct teams *teams);

/* NULL unless the task's process is known to have workers. */
struct team_process *teams_find(const struct teams *teams, const struct task_identity *task);

/* The same for finished stacks, which may be the first to show that it has. */
struct team_process *teams_meet(struct teams *teams, const struct stacks *stacks);

/*
 * For stacks that are fresh from the ring. Unwinding a process's first ones can take most of a
 * second, so a thread whose walk has stopped in a runtime is taken for a worker at once.
 */
void teams_meet_early(struct teams *teams, const struct processes *processes,
                      const struct stacks *stacks);

/* Learns from a leader's stacks. `region.outlined` may be NULL, or a frame of its worker's. */
void teams_learn(struct teams *teams, struct team_process *process, const struct stacks *stacks,
                 struct region_frames region);

/* Forgets the processes that have ended, and whatever has not been seen for long. */
void teams_sweep(struct teams *teams, const struct processes *processes, uint64_t now);
