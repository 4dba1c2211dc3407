/*
 * What the collector knows about one process. Here a process is one run of one program, so each
 * exec starts a new one. processes.h has the table of them. Main thread only.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/collector/process/walk_tables.h"
#include "lib/base/clock.h"
#include "lib/ipc/collector_messages.h"
#include "lib/proc/cgroup_labels.h"
#include "lib/runtime/runtime.h"

/* Long enough for a process's last samples to arrive. */
#define PROCESS_KEEP_ENDED (2 * SECOND)

/* Marks a token that the collector has made up. No cgroup's token from BPF has this bit. */
#define PROCESS_OWN_TOKEN (1ULL << 63)

/* Shared between processes. The labels do not change once one has them. */
struct process_labels {
    unsigned references;
    /* Of the sample that had it read, and when that was. */
    uint64_t token;
    uint64_t read_at;
    bool is_offered;
    struct cgroup_labels cgroup;
    /* In the order of the request's variables. */
    char *variables[VARIABLE_LABEL_LIMIT];
};

/* See stacks/attachments.h. */
struct process_runtime {
    struct runtime_attachment attachment;
    /* As in struct runtime_process. */
    uint64_t mark;
    /* Its file's handle and inode, and an address in that file's mapping. */
    uint32_t file;
    uint64_t inode;
    uint64_t address;
    /* The time of the last stacks with a native frame in that file, or 0. */
    uint64_t entered_at;
    /* In the list of interpreters, from 1, or 0. */
    size_t place;
    /* Samples in a row that should have had the runtime's frames. */
    uint64_t failure_streak;
};

/* See stacks/steppers.h. */
struct process_stepper {
    struct runtime_facts facts;
    /* Of the mapping that has the runtime. The file is a reference. */
    uint64_t bias;
    struct mapped_file *original;
    /* What the unwinder keeps its notes under. */
    uint32_t handle;
    enum survey_result survey;
    struct runtime_stepper stepper;

    /* See lookups/memories.h. */
    bool is_opening_memory;
    uint64_t memory_failed_at;
};

/* See command_names.h. */
struct process_name {
    /* The file name that its exec was given, as the kernel cuts it, or empty. */
    char at_exec[COMM_SIZE];
    char *read;
    /* There is no need, or no way, to read it. */
    bool is_settled;
    bool is_being_read;
    uint64_t next_try;
};

struct process {
    unsigned references;
    uint32_t pid;
    /* The one that had this pid before: a reference. */
    struct process *earlier;
    /* Its lifetime. `since` is 0 if it predates the collector; `until` is FOREVER while it runs. */
    uint64_t since;
    uint64_t until;
    uint64_t last_active;
    bool has_exited;

    uint32_t parent_pid;
    /* It has not executed anything since it was forked, so its parent's mappings are its own. */
    bool is_copy_of_parent;
    /* Zero until a sample has shown it. */
    struct process_stamp stamp;

    struct address_space *space;
    /* Whether `space` has every mapping, rather than only those made while we watched. */
    bool is_complete;
    char *program;
    struct process_name name;
    struct walk_view view;
    /* Those that its samples have met, up to RUNTIME_ATTACHMENT_LIMIT. */
    VECTOR(struct process_runtime) runtimes;
    /* Owned, or NULL. */
    struct process_stepper *stepper;
    /* In which second BPF was last given a struct watch for it, and that watch's `parts`. */
    uint32_t watched_in;
    uint8_t watched_parts;

    bool is_being_inspected;
    uint64_t inspected_at;
    /* Spans whatever mremap has changed since then, of which /proc may have given the old state. */
    uint64_t moved_begin;
    uint64_t moved_end;

    /* A reference, or NULL. */
    struct process_labels *labels;
    /* Its own labels in the profile with this serial, or 0 once `labels` has changed. */
    struct {
        uint64_t serial;
        uint32_t labels;
        uint32_t user;
        bool has_program;
        char comm[COMM_SIZE];
    } recorded;
    bool lacks_variables;
    bool is_being_labelled;
    uint64_t labelled_at;

    /* What rules for its anonymous code are kept under, or 0 until there is some. */
    uint32_t anonymous_handle;
    /* A file's handle, or 0. */
    uint32_t perf_map;
    bool is_finding_perf_map;
    uint64_t perf_map_sought_at;

    /* How many mappings it had when they were last searched for the CUDA driver. */
    size_t searched_for_cuda;

    LIST_ENTRY(process) in_all;
    /* Its size without its mappings, as last counted. */
    size_t own_size;
    /* As of its latest sample. Until it has one, its nearest sampled ancestor's tenant, or 0. */
    bool is_sampled;
    uint32_t user;
    uint64_t inherited_tenant;
    bool is_to_be_dropped;

    /* Its mappings were shed, and have not been read again. */
    bool is_shed;
    uint64_t shed_at;
    /* There was no room to read them all. */
    bool is_cut;
    /* What it had mapped before this time has been forgotten. */
    uint64_t known_since;
};

LIST_HEAD(process_list, process);

struct process_labels *process_labels_retain(struct process_labels *labels);
void process_labels_release(struct process_labels *labels);
void process_set_labels(struct process *process, struct process_labels *labels);

struct process *process_retain(struct process *process);
void process_release(struct process *process);

/* Those of the first of its runtimes that has any, with addresses. */
struct loop_hints process_loop_hints(const struct process *process);

/* NULL if nothing is known to have been there. */
static inline const struct mapping *process_mapping_at(const struct process *process,
                                                       uint64_t address, uint64_t time)
{
    if (process->is_shed || time < process->known_since)
        return NULL;
    return address_space_find(process->space, address, time);
}

/* Whether lack of room may be why a mapping is unknown at this time. */
static inline bool process_is_over_share(const struct process *process, uint64_t time)
{
    return process->is_shed || process->is_cut || (process->shed_at && time < process->known_since);
}
