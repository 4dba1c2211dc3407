/*
 * Divides time into slices, which are the profiles that go to the front end. A slice lasts one
 * second, or a quarter of a second with a timeline. It is shorter if the front end asks for a cut,
 * which ends a slice at a given time.
 *
 * If the front end allows it, a slice with little in it grows by a second at a time, because every
 * slice wakes four processes however small it is. A slice is sealed once every sample from its time
 * has been added. Main thread only.
 */
#pragma once

#include "bpf/abi.h"
#include "daemon/collector/pipeline/budgets.h"
#include "daemon/collector/stacks/runtimes/interleave.h"
#include "lib/ipc/collector_messages.h"
#include "lib/profile/causes.h"
#include "lib/profile/profile.h"
#include "lib/trace/chunk.h"

/* A stream that a source fills. An entry with no type is unused. */
struct slice_stream {
    const char *type;
    const char *unit;
    /* 0 for none. */
    uint64_t period;
    /* Its period is that of the sampling rate. */
    bool follows_rate;
};

/* Names the rows of STREAMS that are among the measures. `streams` is by enum sample_source. */
void slice_streams_name(struct slice_stream *streams, uint32_t measures);

struct slice_settings {
    /* By enum sample_source. Borrowed. */
    const struct slice_stream *streams;
    uint64_t window;
    bool may_grow;
    bool keeps_events;
};

struct counts_place {
    uint32_t pid;
    uint32_t number;
};

#define RECENT_THREAD_COUNT 128

/* A thread's labels on top of its process's, in the profile with this serial. */
struct recent_thread {
    uint64_t serial;
    uint32_t process_labels;
    uint32_t tid;
    char name[COMM_SIZE];
    uint32_t labels;
};

struct slice {
    /* Monotonic. */
    uint64_t begin;
    uint64_t end;
    struct profile *profile;
    struct ledger ledger;
    /* By source, or 0. */
    uint32_t streams[SOURCE_LIMIT];
    VECTOR(struct process_counts) counts;
    /* By pid, the last of those, as a number that counts from 1. */
    TABLE(struct counts_place) counts_places;
    /* See slice_events.h. `dropped_events` are those that the chunk had no room for. */
    bool keeps_events;
    struct trace_chunk events;
    struct trace_overflow dropped_events;
    bool ends_window;
    /*
     * It ends at a window's end, a cut or the stop. There, what is still going on is counted, and a
     * source must read its levels.
     */
    bool ends_at_boundary;
    /* Of enum measure: the levels that could not be read, and so must not appear as zero. */
    uint32_t unread_levels;
    /* It must not grow, as when its frames must be symbolized soon or it shows an overload. */
    bool is_urgent;

    /* Samples of this time that have arrived but have not been added. */
    size_t pending_count;
    /* Those of them that only linger. See struct sample. */
    size_t lingering_count;

    /* These spare each sample some lookups and an allocation. The threads are by tid. */
    struct recent_thread recent_threads[RECENT_THREAD_COUNT];
    struct profile_label wait_states[WAIT_STATE_COUNT];
    struct profile_label wait_causes[CAUSE_COUNT];
    struct mixed_stack mixed;
};

struct slice_list {
    VECTOR_FIELDS(struct slice *);
};

struct slices {
    struct slice_settings settings;
    /* Both oldest first. There is an open slice until the last one is sealed. */
    struct slice_list open;
    struct slice_list sealed;
    /* For the entries of both together. */
    struct budgets budgets;
    /* Ascending. */
    VECTOR(uint64_t) cuts;
    uint64_t origin;
    uint64_t stop_time;
    uint64_t period;
    /* Unix time less monotonic time. */
    uint64_t unix_offset;
    /* The latest time that has been given a slice. No cut can be made before it. */
    uint64_t latest;
    /* No slice that began before this grows. */
    uint64_t flushed_at;
};

void slices_init(struct slices *slices, struct slice_settings settings, uint64_t now);
void slices_deinit(struct slices *slices);

void slices_cut(struct slices *slices, uint64_t time);
void slices_stop(struct slices *slices, uint64_t time);

/* Ends the newest slice now, without counting the waits that are still in progress. */
void slices_flush(struct slices *slices);

/* The open slice for a time, or the nearest one. NULL past the stop. */
struct slice *slices_at(struct slices *slices, uint64_t time);

/* Seals what it can, given that every sample from before `time` has been submitted. */
void slices_advance(struct slices *slices, uint64_t time);

/* Where a window next ends after `time`, or the front end wants a cut or the stop. */
uint64_t slices_next_boundary(const struct slices *slices, uint64_t time);

/* The first end of an open slice after `time`, or else `time`. */
uint64_t slices_next_due(const struct slices *slices, uint64_t time);

/* The oldest sealed slice, for the caller to destroy, or NULL. */
struct slice *slices_take(struct slices *slices);

/* One that is in no list and has no streams. */
struct slice *slice_create(struct budgets *budgets);
void slice_destroy(struct slice *slice);
