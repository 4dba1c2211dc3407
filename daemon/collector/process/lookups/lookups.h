/*
 * Fetches what a sample needs and perf's records did not supply: the mappings of an older process,
 * and open files.
 *
 * Each lookups_need function returns whether the sample can continue. If it cannot, a worker is
 * fetching what is missing, and the caller asks again after the next workers_finish. The context
 * for workers_finish is the struct lookups. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/request.h"
#include "daemon/collector/process/files/files.h"
#include "daemon/collector/process/files/refused_files.h"
#include "daemon/collector/process/maps_budget.h"
#include "daemon/collector/process/processes.h"
#include "daemon/collector/process/workers.h"

/* Prime, since cgroup tokens are addresses. */
#define RECENT_LABELS 251

#define OPEN_MEMORY_LIMIT 32

/* See memories.h. */
struct open_memory {
    /* A reference, or NULL. */
    struct process *process;
    int descriptor;
    uint64_t used_at;
};

struct lookups {
    const struct request *request;
    struct workers *workers;
    struct processes *processes;
    struct files *files;
    struct refused_files refused;
    struct maps_budget maps_budget;
    /* References, by cgroup token. */
    struct process_labels *recent_labels[RECENT_LABELS];
    struct open_memory memories[OPEN_MEMORY_LIMIT];
};

void lookups_init(struct lookups *lookups, const struct request *request, struct workers *workers,
                  struct spawner *spawner, struct processes *processes, struct files *files);

bool lookups_need_process(struct lookups *lookups, struct process *process,
                          const struct sample_record *sample);

/* The sample was in code that we knew nothing of. Asks for the mappings again, now and then. */
bool lookups_need_fresh_mappings(struct lookups *lookups, struct process *process,
                                 const struct sample_record *sample);

/* `address` is where the sample met the mapping. The sample may go on even if opening failed. */
bool lookups_need_file(struct lookups *lookups, struct process *process,
                       const struct sample_record *sample, const struct mapping *mapping,
                       uint64_t address);

/* The mapping's file if it is open and its mount answers, else NULL. */
struct file *lookups_open_file(const struct lookups *lookups, const struct mapping *mapping);

/* The mapping as a walker sees it. Its file is 0 if that has never been opened. */
struct walk_mapping lookups_describe(const struct lookups *lookups, struct process *process,
                                     const struct mapping *mapping);
