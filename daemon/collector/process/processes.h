/*
 * The table of processes in our PID namespace, built from perf's records and from samples. Each
 * exec starts a new process. Nothing here reads /proc. A process that started before the collector,
 * or that the table has forgotten, stays incomplete until a sample needs it (lookups.h). Main
 * thread only.
 *
 * A sweep, or any call that applies a record, may discard mappings or whole processes to keep the
 * table within its size (shedding.h). That invalidates every pointer to a mapping.
 */
#pragma once

#include "daemon/collector/process/process.h"
#include "daemon/collector/process/shedding.h"
#include "lib/base/hash/map.h"

#define PROCESS_LIMIT 65536

struct processes {
    /* The latest process for each pid: a reference. */
    struct map by_pid;
    struct walk_tables tables;
    struct kernel_map targets;
    /* The last time at which records may have been lost. */
    uint64_t blind_until;

    /* Also those that have left `by_pid`, and that a sample or a job still holds. */
    struct process_list all;
    /* Their size when it was last measured, plus all growth since. */
    size_t size;
    /* The `known_since` of a process that we meet late, since it may be one that was dropped. */
    uint64_t dropped_until;
};

void processes_init(struct processes *processes, struct kernel_map walk_tables,
                    struct kernel_map targets);

void processes_fork(struct processes *processes, uint32_t pid, uint32_t parent_pid, uint64_t time);
void processes_exec(struct processes *processes, uint32_t pid, const char *comm, uint64_t time);
void processes_exit(struct processes *processes, uint32_t pid, uint64_t time);

/* Fails if the process has too many mappings. */
int processes_map(struct processes *processes, uint32_t pid, const struct mapping *mapping);

/* The same for what mremap has done. The device is as makedev gives it. */
int processes_move(struct processes *processes, const struct move_record *move);

/* Call after adding to a process. `file_size` is that of its new mapped files. This may shed. */
void processes_note_growth(struct processes *processes, struct process *process, size_t file_size);

/* Records were lost between these times, so nothing known before them can be trusted after. */
void processes_forget(struct processes *processes, uint64_t since, uint64_t until);

/* The process that had a pid at a time, or NULL if none is known to have. */
struct process *processes_at(const struct processes *processes, uint32_t pid, uint64_t time);

/* Returns a reference to the process that a sample came from. */
struct process *processes_find(struct processes *processes, const struct sample_record *sample);

/* Whether the pid is known to have meant one and the same process from `time` until now. */
bool processes_is_unchanged(const struct processes *processes, uint32_t pid, uint64_t time);

/* Drops those that have ended or been idle for long. Returns how many more were dropped for room.
 */
size_t processes_sweep(struct processes *processes, uint64_t now);
