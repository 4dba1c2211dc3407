/*
 * The feed receives slices from the one collector, and shares them among all requests. One thread
 * runs feed_run, and any thread may call the other functions.
 *
 * Under the lock, a request only takes references to profiles. It merges them afterwards, on its
 * own thread. No command is sent to the collector under the lock.
 */
#pragma once

#include <pthread.h>

#include "daemon/server/feed/allocations.h"
#include "daemon/server/feed/health.h"
#include "daemon/server/feed/overload.h"
#include "daemon/server/feed/overruns.h"
#include "daemon/server/feed/pressure.h"
#include "daemon/server/feed/recent.h"
#include "daemon/server/feed/services.h"
#include "daemon/server/feed/shown.h"
#include "daemon/server/metrics/memory.h"
#include "lib/history/keeper.h"
#include "lib/profile/summary.h"
#include "lib/push/pusher.h"

/* A request that waits for a stretch of the future. */
struct subscription {
    uint64_t begin;
    uint64_t end;
    uint32_t rate;
    bool reads_tasks;
    /* Whether it also gets the slice that ends where it begins, which has the levels then. */
    bool wants_first_levels;
    bool has_asked_for_end;
    bool is_complete;
    struct profile_list arrived;
    /* The feed's `lent_bytes` as of the slices that it has taken, and those it has finished with.
     */
    uint64_t taken_bytes;
    uint64_t returned_bytes;
};

enum subscription_flag {
    /* The slices have `await` even if the daemon does not record it. */
    SUBSCRIBE_TO_TASKS = 1,
    SUBSCRIBE_TO_FIRST_LEVELS = 2,
};

struct feed_report {
    /* Since the start. */
    struct profile_summary summary;
    struct memory_summaries memory;
    struct collector_status collector;
    uint64_t uptime;
    size_t subscription_count;
    uint32_t rate_limit;
    uint64_t rate_reductions;
    struct history_status history;
    struct push_status push;
    struct overrun_list overruns;

    /* Whether profiles still arrive, however poor. If not, a restart may help. */
    bool is_sampling;
    struct health_verdict health;
};

struct feed {
    struct capture *capture;
    /* Its rate is changed under the lock, and its labels by the thread that runs the feed. */
    struct capture_settings *settings;
    struct keeper keeper;
    struct pusher *pusher;
    struct shown shown;
    struct overruns overruns;
    struct pressure pressure;
    struct allocations allocations;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct recent recent;
    VECTOR(struct subscription *) subscriptions;
    /* The sizes of all slices so far, as subscriptions got them. */
    uint64_t lent_bytes;
    struct profile_summary summary;
    struct memory_summaries memory;
    struct collector_status collector;
    struct interpreter_list interpreters;
    struct services services;
    struct overload overload;
    struct health health;
    /* Whether the collector has missed a change of rate. */
    bool is_rate_unsent;
    struct user_labels new_labels;
    bool has_new_labels;
    uint64_t received_until;
    uint64_t last_slice_length;
    /* When the collector was last told to send what it has. */
    uint64_t flushed_at;
    bool has_ended;
};

void feed_init(struct feed *feed, struct capture *capture, struct capture_settings *settings,
               struct history *history);

/* Returns once every window has been saved, and has had a chance to be pushed. */
void feed_deinit(struct feed *feed);

/* Gives a slice to the last minute and the subscriptions, as feed_run does with each. */
void feed_add(struct feed *feed, struct capture_slice slice);

/* Receives until the capture ends. Returns 0 if it was stopped, and an error if it broke. */
int feed_run(struct feed *feed);

/* Saves what has arrived, when feed_run is stuck. The feed stays locked, so exit after this. */
void feed_abandon(struct feed *feed);

/* How many times to halve a budget, to keep the whole daemon within its memory (pressure.h). */
unsigned feed_halvings(struct feed *feed);

/* Returns how soon to call it again. */
uint64_t feed_check_load(struct feed *feed);

/* Takes the rate, and takes over the labels. */
void feed_reconfigure(struct feed *feed, struct capture_settings *settings);

/* A quiet collector holds on to its slice. Waits briefly for all but the last second. */
void feed_catch_up(struct feed *feed);

struct feed_report feed_report(struct feed *feed);
void feed_interpreters(struct feed *feed, struct interpreter_list *list);
/* Adds the keys of --label and --env-label. */
void feed_label_keys(struct feed *feed, struct string_table *keys);
void feed_write_service_metrics(struct feed *feed, struct buffer *output);

/* Whether no slice runs across a monotonic time. A crowded window joins slices across cuts. */
bool feed_has_cut(struct feed *feed, uint64_t time);

/* Lists the parts of the last minute that begin before a monotonic time. */
void feed_last_minute(struct feed *feed, uint64_t until, struct profile_list *list);

/* Whether a range may reach into the open window. */
bool feed_may_be_open(const struct feed *feed, struct time_range range);

/*
 * Lists the slices of the open window that a range asks for and that begin before `until`, and
 * returns the number of the window before it. With `needs_cut`, that is all of them or none.
 */
uint64_t feed_open_window(struct feed *feed, struct time_range range, const struct rival *rival,
                          bool needs_cut, uint64_t until, struct profile_list *list);

/*
 * Samples at no less than `rate` meanwhile, unless overloaded. Fails with -ETIMEDOUT if the
 * collector takes no commands.
 */
int feed_subscribe(struct feed *feed, struct subscription *subscription, uint64_t duration,
                   uint32_t rate, unsigned flags);
void feed_unsubscribe(struct feed *feed, struct subscription *subscription);

/*
 * Waits a moment, and moves what has arrived to `list`. Returns 1 if more is to come, 0 if that was
 * all, -ESHUTDOWN if the capture has ended, and -ETIMEDOUT if it has stalled. Release the
 * slices before the next call. They have less detail while any subscription is far behind.
 */
int feed_wait(struct feed *feed, struct subscription *subscription, struct profile_list *list);
