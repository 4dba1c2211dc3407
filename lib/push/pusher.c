#include "lib/push/pusher.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/history/following.h"
#include "lib/push/inquiry.h"
#include "lib/push/pause.h"
#include "lib/push/position.h"

/* A window that is this near to the server's limit on age no longer waits for a query to be
 * answered. */
#define AGE_MARGIN (60 * SECOND)
#define STOP_PATIENCE (3 * SECOND)
#define STOP_QUERY_PATIENCE (500 * MILLISECOND)

struct pusher {
    struct history *history;
    pthread_t thread;
    /* FOREVER until it is being destroyed. Inquiries end first, to leave time for sending. */
    atomic_ullong deadline;
    atomic_ullong inquiry_deadline;
    struct reporter reporter;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_window;
    bool has_new_target;
    struct push_target *new_target;
    bool is_on;
    /* Only the thread changes this, so it may read it without the lock. */
    struct push_position position;

    /* The rest is the thread's own. */
    struct push_target *target;
    int position_file;
    uint64_t run_start;
    /* The plan of the entry that was begun last, as text, or NULL. */
    char *plan;
    /* The entry that is being sent, while `is_delivering`. */
    bool is_delivering;
    struct entry_key key;
    struct delivery delivery;
    struct inquiry inquiry;
    /* No request goes out before this, even at a stop. */
    uint64_t next_request;
    /* In a row. */
    unsigned failures;
};

void push_target_destroy(struct push_target *target)
{
    if (!target)
        return;

    if (target->exporter)
        target->exporter->type->destroy(target->exporter);
    free(target);
}

static const struct exporter_type *type_of(const struct pusher *pusher)
{
    return pusher->target->exporter->type;
}

static bool is_stopping(const struct pusher *pusher)
{
    return pusher->deadline != FOREVER;
}

/* A stop or a new target ends it early, and so does a window if the pause is FOREVER. */
static void pause_for(struct pusher *pusher, uint64_t pause)
{
    struct timespec deadline = clock_to_timespec(clock_now() + MINIMUM(pause, PAUSE_LIMIT));
    int error = 0;

    pthread_mutex_lock(&pusher->lock);
    while (!error && !is_stopping(pusher) && !pusher->has_new_target &&
           !(pause == FOREVER && pusher->has_window))
        error = pthread_cond_clockwait(&pusher->changed, &pusher->lock, CLOCK_MONOTONIC, &deadline);
    pusher->has_window &= pause != FOREVER;
    pthread_mutex_unlock(&pusher->lock);
}

static void give_up_file(struct pusher *pusher, int error)
{
    log_message(
        "cannot save the push position: %s; after a restart, smolderd may send some windows again",
        strerror(-error));
    cleanup_descriptor(&pusher->position_file);
}

static void move_to(struct pusher *pusher, struct push_position position)
{
    pthread_mutex_lock(&pusher->lock);
    pusher->position = position;
    pthread_mutex_unlock(&pusher->lock);

    int error = pusher->position_file < 0
                    ? 0
                    : position_write(pusher->position_file, &position, position.part_count == 0);
    if (error)
        give_up_file(pusher, error);
}

static void end_delivery(struct pusher *pusher)
{
    delivery_end(&pusher->delivery);
    pusher->is_delivering = false;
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
        log_message("cannot read the saved push position, so pushing starts at the next window");
    if (error || position.window > newest)
        position = (struct push_position){newest};
    if (position.partial_last)
        pusher->next_request = clock_now() + type_of(pusher)->flush_delay;

    free(pusher->plan);
    pusher->plan = error ? NULL : position_read_plan(pusher->position_file);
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

    bool was_on = pusher->target != NULL;
    push_target_destroy(pusher->target);
    pusher->target = target;
    if (!target)
        end_delivery(pusher);
    else if (!was_on)
        find_place(pusher);

    pusher->failures = 0;
    reporter_forget_logged(&pusher->reporter);
    pusher->inquiry.rests_until = 0;
}

static struct push_answer send_in_turn(struct pusher *pusher)
{
    AUTO_BUFFER struct buffer body = {0};
    size_t size = delivery_next(&pusher->delivery, &body);
    struct timespec turn = clock_to_timespec(pusher->next_request);

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &turn, NULL) == EINTR)
        continue;
    pusher->next_request =
        clock_now() + MINIMUM(size * SECOND / type_of(pusher)->bytes_per_second, SECOND);

    struct push_answer answer =
        type_of(pusher)->send(pusher->target->exporter, &body, &pusher->deadline);
    if (answer.was_sent && (answer.status == 0 || answer.status >= 500))
        pusher->next_request = clock_now() + type_of(pusher)->flush_delay;
    return answer;
}

static void note_progress(struct pusher *pusher)
{
    struct push_position position = pusher->position;

    if (pusher->delivery.settled_count > position.part_count) {
        position.part_count = pusher->delivery.settled_count;
        move_to(pusher, position);
    }
}

/* Returns false if the server failed, once it has waited. */
static bool take_answer(struct pusher *pusher, const struct push_answer *answer,
                        struct delivery_result result)
{
    reporter_add_answer(&pusher->reporter, answer, result, pusher->failures > 0);

    pusher->failures = result.outcome == PUSH_FAILED ? pusher->failures + 1 : 0;
    if (pusher->failures > 0)
        pause_for(pusher, pause_after_failures(pusher->failures, answer->pause));
    return pusher->failures == 0;
}

static bool send_request(struct pusher *pusher)
{
    struct push_answer answer = send_in_turn(pusher);
    struct delivery_result result = delivery_settle(&pusher->delivery, &answer);

    note_progress(pusher);
    if (result.unchecked > 0)
        inquiry_note_unchecked(&pusher->inquiry);
    return take_answer(pusher, &answer, result);
}

static bool is_older_than(const struct entry_key *key, uint64_t age)
{
    return key->range.begin + age < clock_read(CLOCK_REALTIME);
}

/* A window cannot wait if it would be lost: to its age, or to a stop with no history on disk. */
static struct inquiry_limits limit_inquiry(const struct pusher *pusher)
{
    uint64_t now = clock_read(CLOCK_REALTIME);
    bool can_wait = !is_older_than(&pusher->key, type_of(pusher)->age_limit - AGE_MARGIN) &&
                    !(is_stopping(pusher) && pusher->position_file < 0);

    return (struct inquiry_limits){can_wait ? now - MINIMUM(pusher->key.range.end, now) : 0,
                                   &pusher->inquiry_deadline};
}

/* Returns false if the doubt remains, once it has waited. */
static bool ask_server(struct pusher *pusher)
{
    struct inquiry_result result = inquiry_make(&pusher->inquiry, pusher->target->exporter,
                                                &pusher->delivery, limit_inquiry(pusher));

    note_progress(pusher);
    reporter_add_inquiry(&pusher->reporter, &result);

    if (result.outcome == INQUIRY_SERVER_DOWN)
        take_answer(pusher, &result.obstacle, (struct delivery_result){PUSH_FAILED});

    /* The server took an empty push, so a later failure begins a new back-off. */
    if (result.outcome == INQUIRY_POSTPONED) {
        pusher->failures = MINIMUM(pusher->failures, 1U);
        pause_for(pusher, result.obstacle.pause);
    }
    return !pusher->delivery.must_ask;
}

static void finish_entry(struct pusher *pusher, const struct entry_key *key, bool is_skipped)
{
    uint64_t count = key->last - MAXIMUM(key->first - 1, pusher->position.window);

    reporter_add_windows(&pusher->reporter, count, is_skipped);
    move_to(pusher, (struct push_position){key->last});
}

/* Notes the plan before any of the entry can reach the server. */
static void make_plan(struct pusher *pusher, bool is_begun)
{
    char *plan = type_of(pusher)->write_plan(pusher->target->exporter, is_begun);
    bool is_noted = pusher->position_file < 0 || (pusher->plan && strcmp(plan, pusher->plan) == 0);
    int error = is_noted ? 0 : position_write_plan(pusher->position_file, plan);
    if (error)
        give_up_file(pusher, error);

    free(pusher->plan);
    pusher->plan = plan;
}

/*
 * Once any of an entry may have reached the server, its plan stays, whatever a reload or a restart
 * changes. Another plan would give other parts, under other labels. Takes the window.
 */
static void begin_delivery(struct pusher *pusher, const struct entry_key *key,
                           struct profile *window, struct turn *turn)
{
    const struct exporter_type *type = type_of(pusher);
    bool is_begun = pusher->position.partial_last == key->last;
    struct push_parts parts = {0};

    if (!is_begun || !pusher->plan || type->build(pusher->plan, window, &parts)) {
        make_plan(pusher, is_begun);
        type->build(pusher->plan, window, &parts);
    }
    profile_release(window);
    turn_end(turn);

    if (!is_begun)
        move_to(pusher, (struct push_position){pusher->position.window, key->last});

    delivery_begin(&pusher->delivery, type, parts, pusher->position.part_count);
    inquiry_begin_window(&pusher->inquiry);
    if (is_begun)
        delivery_doubt_all(&pusher->delivery);
    pusher->key = *key;
    pusher->is_delivering = true;
}

/* Makes one inquiry or sends one request. Returns false if the server failed. */
static bool deliver(struct pusher *pusher)
{
    bool is_skipped = is_older_than(&pusher->key, type_of(pusher)->age_limit);

    if (!is_skipped && !delivery_is_done(&pusher->delivery) &&
        !(pusher->delivery.must_ask ? ask_server(pusher) : send_request(pusher)))
        return false;

    if (is_skipped || delivery_is_done(&pusher->delivery)) {
        finish_entry(pusher, &pusher->key, is_skipped);
        end_delivery(pusher);
    }
    return true;
}

/* Part of it went out in a form that the history no longer has, or the server would refuse it. */
static bool cannot_be_sent(const struct pusher *pusher, const struct entry_key *key)
{
    const struct push_position *position = &pusher->position;

    return key->first <= position->window ||
           (key->first <= position->partial_last && key->last != position->partial_last) ||
           is_older_than(key, type_of(pusher)->age_limit);
}

/* Returns false if there is no use in going on at once. */
static bool open_entry(struct pusher *pusher, const struct entry_key *key)
{
    AUTO_TURN struct turn turn = history_turn(pusher->history);
    struct profile *window = NULL;
    int error =
        cannot_be_sent(pusher, key) ? -ENODATA : history_load(pusher->history, key, &turn, &window);

    if (error)
        turn_end(&turn);
    if (error == -ENODATA)
        finish_entry(pusher, key, true);
    else if (error)
        pause_for(pusher, PAUSE_AFTER_FAILURE);
    else
        begin_delivery(pusher, key, window, &turn);
    return !error || error == -ENODATA;
}

/* Within one run, windows are numbered with no gap, so a gap is windows that the history let go. */
static void count_vanished(struct pusher *pusher, const struct entry_key *key)
{
    uint64_t done = MAXIMUM(pusher->position.window, pusher->run_start);

    if (key->first > done + 1)
        finish_entry(pusher, &(struct entry_key){.first = done + 1, .last = key->first - 1}, true);
}

static void *run(void *context)
{
    struct pusher *pusher = context;
    struct entry_key key;

    for (bool may_go_on = true; may_go_on || !is_stopping(pusher);) {
        bool was_stopping = is_stopping(pusher);

        take_new_target(pusher);
        if (pusher->is_delivering) {
            may_go_on = (deliver(pusher) || !was_stopping) && clock_now() < pusher->deadline;
            continue;
        }
        if (pusher->target && history_find_next(pusher->history, pusher->position.window, &key)) {
            count_vanished(pusher, &key);
            may_go_on =
                (open_entry(pusher, &key) || !was_stopping) && clock_now() < pusher->deadline;
            continue;
        }

        may_go_on = !was_stopping;
        pause_for(pusher, FOREVER);
        pause_for(pusher, pusher->target ? pause_below(pusher->target->jitter) : 0);
    }
    return NULL;
}

struct pusher *pusher_create(struct history *history)
{
    struct pusher *pusher = NEW(struct pusher);

    pusher->history = history;
    pusher->run_start = history_last_window(history);
    pusher->deadline = FOREVER;
    pusher->inquiry_deadline = FOREVER;
    pusher->position_file = -1;
    reporter_init(&pusher->reporter);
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
    pusher->is_on = target != NULL;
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
    struct push_status status = reporter_read(&pusher->reporter);
    status.is_on = pusher->is_on;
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
    pusher->inquiry_deadline = clock_now() + STOP_QUERY_PATIENCE;
    pthread_cond_signal(&pusher->changed);
    pthread_mutex_unlock(&pusher->lock);
    pthread_join(pusher->thread, NULL);

    uint64_t left = pusher_status(pusher).backlog_windows;
    if (left > 0)
        log_message("windows not yet pushed: %" PRIu64 "; %s", left,
                    pusher->position_file < 0 ? "with no --data-dir, they are lost"
                                              : "smolderd sends them when it next starts");

    push_target_destroy(pusher->target);
    push_target_destroy(pusher->new_target);
    delivery_deinit(&pusher->delivery);
    cleanup_descriptor(&pusher->position_file);
    free(pusher->plan);
    free(pusher);
}
