/*
 * Tracks the delivery of each window's parts (parts.h) to the server, and batches many parts into
 * each request. It does no I/O.
 *
 * A request need not be atomic: a server may store the good parts and report just one of the
 * errors. So a part counts as stored only when its whole request is accepted, or when an inquiry
 * (inquiry.h) finds it. It counts as refused only when it was sent alone. A part whose series was
 * refused before is sent alone, so that it cannot put other parts in doubt.
 */
#pragma once

#include "lib/push/exporter.h"

enum part_state {
    PART_WAITING,
    /* These two are sent alone: an error has pointed to it, or it was refused in the past. */
    PART_BLAMED,
    PART_REFUSED_BEFORE,
    PART_SETTLED,
};

/* A zeroed one has no window. */
struct delivery {
    const struct exporter_type *type;
    struct push_parts parts;
    enum part_state *states;
    /* How many leading parts are all stored or refused. */
    size_t settled_count;

    /* By part: it is not settled, but was in a request that may have been stored. */
    bool *may_be_stored;
    /* Whether an inquiry about those must come before the next request, and how the last went. */
    bool must_ask;
    bool has_given_up_asking;

    /* The parts of the latest request, and how many the next may have. */
    VECTOR(size_t) batch;
    size_t batch_limit;
    unsigned internal_errors;

    /* These last from one window to the next. The identities of refused parts, oldest first. */
    VECTOR(uint64_t) refused;
    /* How many of those have since been accepted, in a row. */
    unsigned recoveries;
};

struct delivery_result {
    /* With PUSH_FAILED, the caller should wait before the next request. */
    enum push_outcome outcome;
    size_t accepted;
    size_t rejected;
    /* Of the accepted parts, those that the server may have had already. */
    size_t unchecked;
};

void delivery_deinit(struct delivery *delivery);

/* Takes a window's parts, of which the first `settled_count` need no sending. */
void delivery_begin(struct delivery *delivery, const struct exporter_type *type,
                    struct push_parts parts, size_t settled_count);
void delivery_end(struct delivery *delivery);

/* An earlier run began this window. After a power cut, its count of parts may be far behind. */
void delivery_doubt_all(struct delivery *delivery);

/* Takes, by part, what the server shows. Returns how many parts in doubt that settled. */
size_t delivery_settle_stored(struct delivery *delivery, const bool *is_shown);
void delivery_stop_asking(struct delivery *delivery, bool was_answered);

bool delivery_is_done(const struct delivery *delivery);

/* Writes the next request, and returns its size as the server's rate limit counts it. */
size_t delivery_next(struct delivery *delivery, struct buffer *body);

/* Takes the answer to that request. */
struct delivery_result delivery_settle(struct delivery *delivery, const struct push_answer *answer);
