/*
 * Finds the idle gaps in one device's work. The work is reported out of order, from any stream and
 * any process. One thread uses it.
 */
#pragma once

#include "lib/base/vector.h"
#include "lib/gpu/records.h"

struct gpu_interval {
    struct gpu_work work;
    /* Zeroed if it is not known. */
    struct gpu_launch launch;
    /* For the owner: whose it is, and whether unseen work may lie in the gap before it. */
    uint64_t client;
    bool is_shared;
};

/* Work that came together. Settling need not look into a batch that is wholly due, or not at all.
 */
struct gpu_batch {
    VECTOR_FIELDS(struct gpu_interval);
    uint64_t earliest_begin;
    uint64_t latest_begin;
};

/* The memory for each interval that is not settled yet, with what sorting it takes. */
#define GPU_UNSETTLED_BYTES (sizeof(struct gpu_interval) + 4 * sizeof(void *))

/* A zeroed one is empty. */
struct gpu_gaps {
    VECTOR(struct gpu_batch) batches;
    size_t unsettled_count;
    /* The end of all the work that is settled, or 0 if there is none. */
    uint64_t busy_until;
};

/* The device had nothing to do from `begin` until `next` began, which may be no time at all. */
typedef void (*gpu_gap_handler)(void *context, uint64_t begin, const struct gpu_interval *next);

void gpu_gaps_deinit(struct gpu_gaps *gaps);

void gpu_gaps_add(struct gpu_gaps *gaps, const struct gpu_interval *interval);

/* Hands over and forgets the work that began before a time, given that all of it has been added. */
void gpu_gaps_settle(struct gpu_gaps *gaps, uint64_t time, gpu_gap_handler handle, void *context);

/* Work has been lost, so nothing can be said of the gaps before a time. */
void gpu_gaps_blind(struct gpu_gaps *gaps, uint64_t until);
