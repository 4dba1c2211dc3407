/*
 * A target process, as the source of `await` sees it, and what a reading of its tasks needs: who it
 * is, its memory, and the file that holds its runtime. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"
#include "daemon/collector/sources/tasks/pace.h"

enum watched_stage {
    /* None of its files holds a runtime whose tasks can be read. */
    WATCHED_IGNORED,
    WATCHED_RESTING,
    /* A reading is due, and waits for what it needs. */
    WATCHED_PREPARING,
    WATCHED_BEING_READ,
};

struct watched {
    /* A reference. */
    struct process *process;
    enum watched_stage stage;
    struct pace pace;
    /* How much of its readings' cost has been kept from the pace, as that of setting up. */
    uint64_t setup_cost;
    /* From when a reading is due until it has ended: its slice, which it keeps open. */
    struct slice *slice;
    uint64_t deadline;

    struct task_identity task;
    /* In its own PID namespace. */
    uint32_t own_pid;
    /* Its memory, or -1, and when that was opened and `task` was read. */
    int memory;
    uint64_t opened_at;
    /* A worker is doing so, or has failed to with this error. */
    struct opening_job *opening;
    int opening_error;

    /* Mappings below this address hold no runtime. */
    uint64_t searched_until;
    unsigned searched_count;
    /* How many mappings it had when the search began. */
    size_t mapping_count;
    /* The file that the inspector was last given, its mapping's bias, and the notes' handle. */
    uint32_t file;
    uint64_t bias;
    uint32_t notes;
    /* Of the tasks in the last reading. */
    uint64_t hash;
    bool has_runtime;
    bool is_unsupported;
    bool has_failed;
};

/* It takes the reference. */
struct watched *watched_create(struct process *process, const struct task_identity *task);
void watched_destroy(struct watched *watched, struct files *files);

bool watched_has_ended(const struct watched *watched);

/* What a sample of it would say now. */
struct sample_record watched_record(const struct watched *watched, uint64_t time);

/* Has a worker open its memory and read its name and user. */
void watched_open(struct watched *watched, struct workers *workers);

/* The next mapping that may hold a runtime, or NULL. */
const struct mapping *watched_find_mapping(const struct watched *watched);

/* Moves on from a mapping that holds none. */
void watched_pass_mapping(struct watched *watched, uint64_t end);

/* Has the inspector drop its notes. */
void watched_drop_notes(struct watched *watched, struct files *files);
