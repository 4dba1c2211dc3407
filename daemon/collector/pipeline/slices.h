/*
 * Cuts time into the profiles that go to the front end: one a second, or four with a timeline, and
 * shorter ones where it asks for a cut. If the front end allows it, one with little in it grows by
 * a second at a time, since a slice costs four processes a wake-up however small it is. A slice is
 * sealed once every sample of its time has been added. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/request.h"
#include "daemon/collector/pipeline/slice_events.h"

struct counts_place {
    uint32_t pid;
    uint32_t number;
};

struct slice {
    /* Monotonic. */
    uint64_t begin;
    uint64_t end;
    struct profile *profile;
    /* By source, or 0. */
    uint32_t streams[SOURCE_LIMIT];
    VECTOR(struct process_counts) counts;
    /* By pid, the last of those, as a number that counts from 1. */
    TABLE(struct counts_place) counts_places;
    struct timeline timeline;
    bool ends_window;
    /* It does not grow, as when it has names that will not keep, or shows an overload. */
    bool is_urgent;

    /* It is not sealed before the waits that outlast it, and the counts, have been added. */
    bool needs_waits;
    /* When the counts are next to be taken, or FOREVER. */
    uint64_t counts_due;
    /* Samples of this time that have arrived but have not been added. */
    size_t pending_count;
};

struct slice_list {
    VECTOR_FIELDS(struct slice *);
};

struct slices {
    const struct request *request;
    /* Both oldest first. There is an open slice until the last one is sealed. */
    struct slice_list open;
    struct slice_list sealed;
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

void slices_init(struct slices *slices, const struct request *request, uint64_t now);

void slices_cut(struct slices *slices, uint64_t time);
void slices_stop(struct slices *slices, uint64_t time);

/* Has the newest slice end now, without the waits that go on. */
void slices_flush(struct slices *slices);

/* The open slice for a time, or the nearest one. NULL past the stop. */
struct slice *slices_at(struct slices *slices, uint64_t time);

/* The first slice to get a part of a wait, or NULL. Its parts in earlier ones go to this one. */
struct slice *slices_for_wait(struct slices *slices, uint64_t begin, uint64_t end);

/* Seals what it can, given that every sample from before `time` has arrived. */
void slices_advance(struct slices *slices, uint64_t time);

/* The first end of an open slice after `time`, or else `time`. */
uint64_t slices_next_due(const struct slices *slices, uint64_t time);

/* The oldest sealed slice, for the caller to destroy, or NULL. */
struct slice *slices_take(struct slices *slices);
void slice_destroy(struct slice *slice);
