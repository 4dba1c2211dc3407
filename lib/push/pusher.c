#include "lib/push/pusher.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/history/following.h"
#include "lib/push/position.h"

/* The server refuses what began over an hour ago. */
#define AGE_LIMIT (3540 * SECOND)
#define FIRST_BACK_OFF (500 * MILLISECOND)
#define BACK_OFF_LIMIT (60 * SECOND)
#define ASKED_PAUSE_LIMIT (300 * SECOND)
/* The server answers 500 to a profile that it cannot parse, as well as to its own faults. */
#define INTERNAL_ERROR_LIMIT 10
/* Half of the rate that the server allows a tenant. */
#define BYTES_PER_SECOND (2U << 20)
#define STOP_PATIENCE (3 * SECOND)
#define LOG_INTERVAL (300 * SECOND)

struct pusher {
    struct history *history;
    pthread_t thread;
    /* FOREVER until it is being destroyed. */
    atomic_ullong deadline;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_window;
    bool has_new_target;
    struct push_target *new_target;
    struct push_status status;
    /* Only the thread changes this, so it may read it without the lock. */
    struct push_position position;

    /* The rest is the thread's own. */
    struct push_target *target;
    int position_file;
    uint64_t run_start;
    /* In a row, for one request. */
    unsigned failures;
    unsigned internal_errors;
    uint64_t logged_at;
    long logged_status;
};

void push_target_destroy(struct push_target *target)
{
    if (!target)
        return;

    push_client_destroy(target->client);
    series_plan_deinit(&target->plan);
    free(target);
}

static bool is_stopping(const struct pusher *pusher)
{
    return pusher->deadline != FOREVER;
}

static uint64_t random_below(uint64_t limit)
{
    return limit / 1024 * arc4random_uniform(1024);
}

/* A stop or a new target ends it early, and so does a window if the pause is FOREVER. */
static void pause_for(struct pusher *pusher, uint64_t pause)
{
    struct timespec deadline = clock_to_timespec(clock_now() + MINIMUM(pause, ASKED_PAUSE_LIMIT));
    int error = 0;

    pthread_mutex_lock(&pusher->lock);
    while (!error && !is_stopping(pusher) && !pusher->has_new_target &&
           !(pause == FOREVER && pusher->has_window))
        error = pthread_cond_clockwait(&pusher->changed, &pusher->lock, CLOCK_MONOTONIC, &deadline);
    pusher->has_window &= pause != FOREVER;
    pthread_mutex_unlock(&pusher->lock);
}

static void move_to(struct pusher *pusher, struct push_position position)
{
    pthread_mutex_lock(&pusher->lock);
    pusher->position = position;
    pthread_mutex_unlock(&pusher->lock);

    int error = pusher->position_file < 0
                    ? 0
                    : position_write(pusher->position_file, &position, position.request_count == 0);
    if (error) {
        log_message("cannot note how far the push has got: %s; after a restart, it may send some "
                    "windows again",
                    strerror(-error));
        cleanup_descriptor(&pusher->position_file);
    }
}

/* With no earlier place, it starts with the next window. */
static void find_place(struct pusher *pusher)
{
    struct push_position position;
    uint64_t newest = history_last_window(pusher->history);
    int folder = history_folder(pusher->history);

    cleanup_descriptor(&pusher->position_file);
    pusher->position_file = folder < 0 ? -1 : position_open(folder);

    int error =
        pusher->position_file < 0 ? -ENOENT : position_read(pusher->position_file, &position);
    if (error == -EBADMSG || (folder >= 0 && pusher->position_file < 0))
        log_message("cannot read how far the push had got, so it goes on with the next window");
    if (error || position.window > newest)
        position = (struct push_position){newest};
    move_to(pusher, position);
}

static void take_new_target(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->lock);
    bool has_changed = pusher->has_new_target;
    struct push_target *target = TAKE(pusher->new_target);
    pusher->has_new_target = false;
    pthread_mutex_unlock(&pusher->lock);

    if (!has_changed)
        return;
    if (target && !pusher->target)
        find_place(pusher);

    push_target_destroy(pusher->target);
    pusher->target = target;
    pusher->failures = 0;
    pusher->logged_at = 0;
}

/* A trouble that goes on is logged now and then, rather than at every try. */
static void log_answer(struct pusher *pusher, const struct push_answer *answer)
{
    if (answer->outcome == PUSH_ACCEPTED) {
        if (pusher->failures > 0)
            log_message("the push works again");
        return;
    }

    bool is_new = answer->status != pusher->logged_status || pusher->logged_at == 0 ||
                  (answer->outcome == PUSH_FAILED && pusher->failures == 0);
    if (!is_new && clock_now() < pusher->logged_at + LOG_INTERVAL)
        return;

    pusher->logged_at = clock_now();
    pusher->logged_status = answer->status;
    log_message(answer->outcome == PUSH_REJECTED
                    ? "the server refused a profile, which is dropped: %s"
                    : "cannot push, and will try again: %s",
                answer->message);
}

/* Returns whether the request has been dealt with. If not, it has waited before returning. */
static bool send_request(struct pusher *pusher, const struct series_request *request)
{
    struct push_answer answer =
        push_client_send(pusher->target->client, &request->body, &pusher->deadline);

    if (answer.status == 500 && ++pusher->internal_errors >= INTERNAL_ERROR_LIMIT)
        answer.outcome = PUSH_REJECTED;
    log_answer(pusher, &answer);

    pthread_mutex_lock(&pusher->lock);
    pusher->status.requests[answer.outcome]++;
    if (answer.outcome == PUSH_ACCEPTED)
        pusher->status.last_success = clock_read(CLOCK_REALTIME);
    snprintf(pusher->status.last_error, sizeof(pusher->status.last_error), "%s",
             answer.outcome == PUSH_ACCEPTED ? "" : answer.message);
    pthread_mutex_unlock(&pusher->lock);

    pusher->failures = answer.outcome == PUSH_FAILED ? pusher->failures + 1 : 0;
    if (answer.outcome != PUSH_FAILED) {
        pusher->internal_errors = 0;
        return true;
    }

    unsigned doublings = MINIMUM(pusher->failures - 1, 16U);
    uint64_t back_off = MINIMUM(FIRST_BACK_OFF << doublings, BACK_OFF_LIMIT);
    pause_for(pusher, MAXIMUM(back_off / 2 + random_below(back_off / 2), answer.pause));
    return false;
}

static void finish_entry(struct pusher *pusher, const struct entry_key *key, uint64_t *counter)
{
    pthread_mutex_lock(&pusher->lock);
    *counter += key->last - MAXIMUM(key->first - 1, pusher->position.window);
    pthread_mutex_unlock(&pusher->lock);
    move_to(pusher, (struct push_position){key->last});
}

/* Returns false if the server failed. */
static bool send_entry(struct pusher *pusher, const struct entry_key *key,
                       const struct profile *window)
{
    struct push_position position = pusher->position;
    struct series_requests requests = {0};
    bool is_working = true;

    series_build(&pusher->target->plan, window, &requests);
    position.partial_last = key->last;
    while (position.request_count < requests.count &&
           (is_working = send_request(pusher, &requests.items[position.request_count]))) {
        size_t size = requests.items[position.request_count++].profile_size;

        move_to(pusher, position);
        pause_for(pusher, size * SECOND / BYTES_PER_SECOND);
    }

    if (is_working)
        finish_entry(pusher, key, &pusher->status.windows);
    series_requests_deinit(&requests);
    return is_working;
}

/* Part of it went out in a form that the history no longer has, or the server would refuse it. */
static bool cannot_be_sent(const struct pusher *pusher, const struct entry_key *key)
{
    const struct push_position *position = &pusher->position;

    return key->first <= position->window ||
           (position->request_count > 0 && key->first <= position->partial_last &&
            key->last != position->partial_last) ||
           key->range.begin + AGE_LIMIT < clock_read(CLOCK_REALTIME);
}

/* Returns false if there is no use in going on at once. */
static bool push_next(struct pusher *pusher, const struct entry_key *key)
{
    AUTO_PROFILE struct profile *window = NULL;
    bool is_skipped = cannot_be_sent(pusher, key);

    if (key->last != pusher->position.partial_last && pusher->position.request_count > 0)
        move_to(pusher, (struct push_position){pusher->position.window});

    int error = is_skipped ? -ENODATA : history_load(pusher->history, key, &window);
    if (error == -ENODATA)
        finish_entry(pusher, key, &pusher->status.skipped_windows);
    else if (error)
        pause_for(pusher, FIRST_BACK_OFF);
    return error ? error == -ENODATA : send_entry(pusher, key, window);
}

/* Within one run, windows are numbered with no gap, so a gap is windows that the history let go. */
static void count_vanished(struct pusher *pusher, const struct entry_key *key)
{
    uint64_t done = MAXIMUM(pusher->position.window, pusher->run_start);

    if (key->first > done + 1)
        finish_entry(pusher, &(struct entry_key){.first = done + 1, .last = key->first - 1},
                     &pusher->status.skipped_windows);
}

static void *run(void *context)
{
    struct pusher *pusher = context;
    struct entry_key key;

    for (bool may_go_on = true; may_go_on || !is_stopping(pusher);) {
        bool was_stopping = is_stopping(pusher);

        take_new_target(pusher);
        if (pusher->target && history_find_next(pusher->history, pusher->position.window, &key)) {
            count_vanished(pusher, &key);
            may_go_on =
                (push_next(pusher, &key) || !was_stopping) && clock_now() < pusher->deadline;
            continue;
        }

        may_go_on = !was_stopping;
        pause_for(pusher, FOREVER);
        pause_for(pusher, pusher->target ? random_below(pusher->target->jitter) : 0);
    }
    return NULL;
}

struct pusher *pusher_create(struct history *history)
{
    struct pusher *pusher = NEW(struct pusher);

    pusher->history = history;
    pusher->run_start = history_last_window(history);
    pusher->deadline = FOREVER;
    pusher->position_file = -1;
    pthread_mutex_init(&pusher->lock, NULL);
    pthread_cond_init(&pusher->changed, NULL);
    if (pthread_create(&pusher->thread, NULL, run, pusher))
        abort();
    return pusher;
}

void pusher_aim(struct pusher *pusher, struct push_target *target)
{
    pthread_mutex_lock(&pusher->lock);
    push_target_destroy(pusher->new_target);
    pusher->new_target = target;
    pusher->has_new_target = true;
    pusher->status.is_on = target != NULL;
    pthread_cond_signal(&pusher->changed);
    pthread_mutex_unlock(&pusher->lock);
}

void pusher_wake(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->lock);
    pusher->has_window = true;
    pthread_cond_signal(&pusher->changed);
    pthread_mutex_unlock(&pusher->lock);
}

struct push_status pusher_status(struct pusher *pusher)
{
    struct entry_key unused;

    pthread_mutex_lock(&pusher->lock);
    struct push_status status = pusher->status;
    uint64_t window = pusher->position.window;
    pthread_mutex_unlock(&pusher->lock);

    status.backlog_windows =
        status.is_on && window ? history_find_next(pusher->history, window, &unused) : 0;
    return status;
}

void pusher_destroy(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->lock);
    pusher->deadline = clock_now() + STOP_PATIENCE;
    pthread_cond_signal(&pusher->changed);
    pthread_mutex_unlock(&pusher->lock);
    pthread_join(pusher->thread, NULL);

    uint64_t left = pusher_status(pusher).backlog_windows;
    if (left > 0)
        log_message("windows not yet pushed: %" PRIu64 "; %s", left,
                    pusher->position_file < 0 ? "with no --data-dir, they are lost"
                                              : "the next start sends them");

    push_target_destroy(pusher->target);
    push_target_destroy(pusher->new_target);
    cleanup_descriptor(&pusher->position_file);
    free(pusher);
}
