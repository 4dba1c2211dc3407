/*
 * Reports the state of the push to the operator, through the counters in /status and log lines that
 * do not repeat. Any thread may call reporter_read. Only the pusher's thread calls the rest.
 */
#pragma once

#include <pthread.h>

#include "lib/push/inquiry.h"

struct push_status {
    bool is_on;
    uint64_t requests[PUSH_OUTCOME_COUNT];
    /* Each part of a split series counts. */
    uint64_t accepted_series;
    uint64_t rejected_series;
    /* Accepted ones that were sent again without the server having said that it lacked them. */
    uint64_t unchecked_series;
    uint64_t windows;
    uint64_t skipped_windows;
    uint64_t backlog_windows;
    /* Unix nanoseconds, or 0. */
    uint64_t last_success;
    /* Empty once a later request has been accepted. */
    char last_error[PUSH_MESSAGE_SIZE];
};

struct reporter {
    pthread_mutex_t lock;
    struct push_status status;

    /* Why the latest inquiry had no answer. */
    char obstacle[PUSH_MESSAGE_SIZE];
    bool was_refused;
    uint64_t logged_at;
    long logged_status;
    bool logged_refusal;
    uint64_t logged_unchecked_at;
};

void reporter_init(struct reporter *reporter);

/* The next trouble is logged at once. */
void reporter_forget_logged(struct reporter *reporter);

/* `was_failing` tells whether the request before this one failed. */
void reporter_add_answer(struct reporter *reporter, const struct push_answer *answer,
                         struct delivery_result result, bool was_failing);
void reporter_add_inquiry(struct reporter *reporter, const struct inquiry_result *result);
void reporter_add_windows(struct reporter *reporter, uint64_t count, bool were_skipped);

/* Leaves `is_on` and `backlog_windows` to the pusher. */
struct push_status reporter_read(struct reporter *reporter);
