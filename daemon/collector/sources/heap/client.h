/*
 * The collector's state for one heap client, which is one buffer of one process's heap shim. Main
 * thread only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"
#include "lib/heap/reader.h"

enum heap_fate {
    FATE_RUNNING,
    /* The process has run another program, or gone on with another buffer. */
    FATE_MOVED_ON,
    FATE_EXITED,
    /* A signal has ended it, or it has exited with an error. */
    FATE_FAILED,
};

/* One stack's amount, which waits for room in the pipeline. It keeps its slice open. */
struct heap_entry {
    struct slice *slice;
    struct heap_amount amount;
    /* When the sites were read. */
    uint64_t time;
    enum sample_source source;
    /* With no path, `loss` says why. */
    struct heap_origin origin;
    enum loss_reason loss;
};

struct heap_client {
    /* Never used for another. */
    uint64_t id;
    struct task_identity task;
    /* A reference. */
    struct process *process;
    uint64_t tenant;
    struct heap_reader reader;
    uint64_t attached_at;

    /* For finder.h: when its name and user are next read. */
    uint64_t next_identification;
    bool is_being_identified;
    /* The record of an exec may have been lost, so its buffer must be sought again. */
    bool is_in_doubt;
    bool has_lost_buffer;

    enum heap_fate fate;
    /* When it was first seen to have been replaced, and to have gone, or 0. */
    uint64_t replaced_at;
    uint64_t gone_at;
    /* The Unix time at which it ended. */
    uint64_t ended_at;
    /* It has been read since then. */
    bool is_spent;
    /* It still counts in `heap`: in the daemon, if it has failed in this window. */
    bool lingers;
    bool is_command;

    /* For readings.h. What it had allocated at the last reading, by site and in all. */
    VECTOR(struct heap_amount) counted;
    struct heap_amount counted_sum;
    /* It allocated before the recording began, and `counted` does not say how much. */
    bool lacks_baseline;
    struct heap_header header;
    uint32_t reported_problems;

    VECTOR(struct heap_entry) due;
};
