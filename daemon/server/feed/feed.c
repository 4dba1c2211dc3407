#include "daemon/server/feed/feed.h"

#include "lib/base/clock.h"
#include "lib/history/catalog.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/shares/shares.h"

/* Requests begin on this grid, which bounds the number of slices and gives a cut time to arrive. */
#define CUT_GRID (50 * MILLISECOND)

/* The end is asked for only when it is near, so that abandoned requests leave no cuts behind. */
#define END_NOTICE (2 * SECOND)
#define WAIT_STEP (500 * MILLISECOND)

/* With no profile for this long, sampling counts as not working. */
#define STALL_LIMIT (30 * SECOND)

/* What has arrived is fresh if it is no older than a slice that did not grow. */
#define FRESH (1200 * MILLISECOND)

/* Names and inlined functions are added after the collector's own budget. */
#define SLICE_BYTE_LIMIT (16U << 20)

/* No halving would cut a last minute as small as this, which saves a quiet host the readings. */
#define QUIET_BYTES (1U << 20)

/* A slice for subscriptions may take half of what their unmerged ones leave of this. */
#define BACKLOG_BYTE_LIMIT (2 * SLICE_BYTE_LIMIT)
#define LEAST_SLICE_BYTES (512U << 10)

void feed_init(struct feed *feed, struct capture *capture, struct capture_settings *settings,
               struct history *history)
{
    *feed = (struct feed){
        .capture = capture,
        .settings = settings,
        .pusher = pusher_create(history),
        .shown = SHOWN_INITIALIZER,
        .allocations = ALLOCATIONS_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .collector = capture_first_status(capture),
        .received_until = capture_origin(capture),
    };
    keeper_start(&feed->keeper, history);
}

void feed_deinit(struct feed *feed)
{
    keeper_stop(&feed->keeper);
    pusher_destroy(feed->pusher);
    user_labels_deinit(&feed->new_labels);
    shown_deinit(&feed->shown);
    allocations_deinit(&feed->allocations);
    recent_deinit(&feed->recent);
    services_deinit(&feed->services);
    vector_deinit(&feed->subscriptions);
    vector_deinit(&feed->interpreters);
}

static void swap_labels(struct user_labels *left, struct user_labels *right)
{
    struct user_labels other = *left;

    *left = *right;
    *right = other;
}

unsigned feed_halvings(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    struct collector_status collector = feed->collector;
    pthread_mutex_unlock(&feed->lock);

    return pressure_halvings(&feed->pressure, &collector, clock_now());
}

static size_t room_for_lending(struct feed *feed)
{
    uint64_t backlog = 0;

    pthread_mutex_lock(&feed->lock);
    vector_for_each(&feed->subscriptions, subscription)
        backlog = MAXIMUM(backlog, feed->lent_bytes - (*subscription)->returned_bytes);
    pthread_mutex_unlock(&feed->lock);
    return MAXIMUM((BACKLOG_BYTE_LIMIT - MINIMUM(backlog, BACKLOG_BYTE_LIMIT)) / 2,
                   LEAST_SLICE_BYTES);
}

static void publish(struct feed *feed, const struct capture_slice *slice, struct profile *lent)
{
    pthread_mutex_lock(&feed->lock);
    recent_add(&feed->recent, slice);
    profile_summarize(slice->profile, 0, &feed->summary);
    naming_summarize(slice->profile, 0, &feed->summary.naming);
    memory_metrics_add(&feed->memory, slice->profile);
    services_add(&feed->services, slice);
    overload_add(&feed->overload, slice->begin, slice->profile);
    health_add(&feed->health, slice->profile, slice->end - slice->begin);
    feed->collector = slice->status;
    feed->received_until = slice->end;
    feed->last_slice_length = MINIMUM(slice->end - slice->begin, LONGEST_SLICE_SECONDS * SECOND);
    if (feed->has_new_labels)
        swap_labels(&feed->settings->labels, &feed->new_labels);
    feed->has_new_labels = false;
    feed->interpreters.count = 0;
    vector_append(&feed->interpreters, slice->interpreters->items, slice->interpreters->count);

    feed->lent_bytes += profile_bytes(lent);
    vector_for_each(&feed->subscriptions, entry) {
        struct subscription *subscription = *entry;
        bool has_begun = subscription->wants_first_levels ? slice->end >= subscription->begin
                                                          : slice->end > subscription->begin;

        if (has_begun && slice->begin < subscription->end)
            vector_push(&subscription->arrived, profile_retain(lent));
        subscription->is_complete = slice->end >= subscription->end;
    }
    pthread_cond_broadcast(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
}

/* What was measured only for a request would have holes in history that no reader could see. */
static struct profile *without_requested(const struct feed *feed, struct profile *slice)
{
    uint32_t requested = profile_find_stream(slice, PROFILE_TYPE_AWAIT);

    if (!requested || capture_settings_provides(feed->settings, PROFILE_TYPE_AWAIT))
        return profile_retain(slice);
    return profile_without_stream(slice, requested);
}

void feed_add(struct feed *feed, struct capture_slice slice)
{
    bool is_quiet = recent_bytes(&feed->recent) + profile_bytes(slice.profile) < QUIET_BYTES;

    feed->recent.halvings = is_quiet ? 0 : feed_halvings(feed);

    AUTO_PROFILE struct profile *kept = profile_within_bytes(
        slice.profile, SLICE_BYTE_LIMIT >> feed->recent.halvings, "a slice", false);
    AUTO_PROFILE struct profile *lent =
        profile_within_bytes(kept, room_for_lending(feed), "the queue for waiting requests", false);
    AUTO_PROFILE struct profile *recorded = without_requested(feed, kept);

    overruns_add(&feed->overruns, lent, NULL, clock_now());
    allocations_add(&feed->allocations, kept, slice.end);
    slice.profile = recorded;
    publish(feed, &slice, lent);
}

static void close_window(struct feed *feed)
{
    /* Only this thread changes `recent`, so it may read it without the lock. */
    if (feed->recent.closed_count == feed->recent.parts.count)
        return;

    AUTO_PROFILE struct profile *window = recent_merge_window(&feed->recent);
    struct profile *kept = recent_fit_window(&feed->recent, window);
    AUTO_PROFILE struct profile *stored = history_take_overruns(feed->keeper.history);

    overruns_add(&feed->overruns, window, RECENT_WINDOW_RESOURCE, clock_now());
    overruns_add(&feed->overruns, kept, RECENT_MINUTE_RESOURCE, clock_now());
    if (stored)
        overruns_add(&feed->overruns, stored, NULL, clock_now());

    /* Both under the lock, so that a request sees the window either open or closed. */
    pthread_mutex_lock(&feed->lock);
    keeper_add(&feed->keeper, window);
    recent_close_window(&feed->recent, kept);
    pthread_mutex_unlock(&feed->lock);
    pusher_wake(feed->pusher);
    shown_trim(&feed->shown);
}

static void join_slices(struct feed *feed)
{
    struct profile *joined = recent_merge_window(&feed->recent);

    overruns_add(&feed->overruns, joined, RECENT_WINDOW_RESOURCE, clock_now());
    pthread_mutex_lock(&feed->lock);
    recent_join_slices(&feed->recent, joined);
    pthread_mutex_unlock(&feed->lock);
}

int feed_run(struct feed *feed)
{
    struct capture_slice slice;
    int result;

    while ((result = capture_next(feed->capture, &slice)) > 0) {
        if (recent_is_interrupted(&feed->recent, &slice))
            close_window(feed);
        else if (recent_is_crowded(&feed->recent))
            join_slices(feed);
        feed_add(feed, slice);
        profile_release(slice.profile);
        if (slice.ends_window)
            close_window(feed);
    }
    close_window(feed);

    pthread_mutex_lock(&feed->lock);
    feed->has_ended = true;
    pthread_cond_broadcast(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
    return result;
}

void feed_abandon(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    if (feed->recent.closed_count < feed->recent.parts.count)
        keeper_add(&feed->keeper, recent_merge_window(&feed->recent));
    keeper_stop(&feed->keeper);
}

static bool awaits_flush(const struct feed *feed)
{
    return feed->received_until + FRESH < feed->flushed_at && !feed->has_ended;
}

void feed_catch_up(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    bool is_stale = !awaits_flush(feed) && feed->received_until + FRESH < clock_now();
    if (is_stale)
        feed->flushed_at = clock_now();
    pthread_mutex_unlock(&feed->lock);

    /* If this fails, the slice still ends in its own time. */
    if (is_stale)
        capture_flush(feed->capture);

    pthread_mutex_lock(&feed->lock);
    struct timespec deadline = clock_to_timespec(feed->flushed_at + WAIT_STEP);
    while (awaits_flush(feed) &&
           pthread_cond_clockwait(&feed->changed, &feed->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&feed->lock);
}

static bool has_stalled(const struct feed *feed)
{
    return clock_now() > feed->received_until + STALL_LIMIT;
}

/* The time by which the next slice is to end. */
static uint64_t next_slice_due(const struct feed *feed)
{
    uint64_t due = feed->received_until + LONGEST_SLICE_SECONDS * SECOND;

    return awaits_flush(feed) ? MINIMUM(due, feed->flushed_at) : due;
}

static struct health_verdict judge_health(const struct feed *feed)
{
    uint64_t now = clock_now();
    struct health_signs signs = {
        .has_ended = feed->has_ended,
        .sampled_cpus = feed->collector.cpus,
        .lag = now - MINIMUM(next_slice_due(feed), now),
        .floor_rate = overload_is_at_floor(&feed->overload) ? overload_limit(&feed->overload) : 0,
    };

    return health_judge(&feed->health, signs);
}

struct feed_report feed_report(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    struct feed_report report = {
        .summary = feed->summary,
        .memory = feed->memory,
        .collector = feed->collector,
        .uptime = clock_now() - capture_origin(feed->capture),
        .subscription_count = feed->subscriptions.count,
        .rate_limit = overload_limit(&feed->overload),
        .rate_reductions = feed->overload.reductions,
        .history = history_status(feed->keeper.history),
        .push = pusher_status(feed->pusher),
        .overruns = overruns_list(&feed->overruns),
        .is_sampling = !feed->has_ended && !has_stalled(feed) && feed->collector.cpus > 0,
        .health = judge_health(feed),
    };
    pthread_mutex_unlock(&feed->lock);
    return report;
}

void feed_interpreters(struct feed *feed, struct interpreter_list *list)
{
    pthread_mutex_lock(&feed->lock);
    vector_append(list, feed->interpreters.items, feed->interpreters.count);
    pthread_mutex_unlock(&feed->lock);
}

void feed_label_keys(struct feed *feed, struct string_table *keys)
{
    pthread_mutex_lock(&feed->lock);
    vector_for_each(&feed->settings->labels, label)
        string_table_intern(keys, label->key);
    vector_for_each(&feed->new_labels, label)
        string_table_intern(keys, label->key);
    vector_for_each(&feed->settings->variable_labels, label)
        string_table_intern(keys, label->key);
    pthread_mutex_unlock(&feed->lock);
}

void feed_write_service_metrics(struct feed *feed, struct buffer *output)
{
    pthread_mutex_lock(&feed->lock);
    if (feed->settings->takes_counts)
        services_write_metrics(&feed->services, &feed->settings->events, output);
    services_write_resident_metrics(&feed->services, output);
    pthread_mutex_unlock(&feed->lock);
}

bool feed_has_cut(struct feed *feed, uint64_t time)
{
    const struct recent *recent = &feed->recent;
    bool has_cut = true;

    pthread_mutex_lock(&feed->lock);
    for (size_t i = recent->closed_count; i < recent->parts.count; i++)
        has_cut &= recent->parts.items[i].end <= time || recent->parts.items[i].begin >= time;
    pthread_mutex_unlock(&feed->lock);
    return has_cut;
}

void feed_last_minute(struct feed *feed, uint64_t until, struct profile_list *list)
{
    pthread_mutex_lock(&feed->lock);
    recent_last_minute(&feed->recent, until, list);
    pthread_mutex_unlock(&feed->lock);
}

static uint64_t list_open_slices(struct feed *feed, uint64_t until, struct profile_list *list)
{
    pthread_mutex_lock(&feed->lock);
    uint64_t last_window = history_last_window(feed->keeper.history);
    recent_open_slices(&feed->recent, until, list);
    pthread_mutex_unlock(&feed->lock);
    return last_window;
}

bool feed_may_be_open(const struct feed *feed, struct time_range range)
{
    return range.end + feed->settings->window + STALL_LIMIT > clock_read(CLOCK_REALTIME);
}

uint64_t feed_open_window(struct feed *feed, struct time_range range, const struct rival *rival,
                          bool needs_cut, uint64_t until, struct profile_list *list)
{
    AUTO_PROFILE_LIST struct profile_list slices = {0};
    uint64_t last_window = list_open_slices(feed, until, &slices);

    vector_for_each(&slices, slice) {
        const struct profile *first = needs_cut ? slices.items[0] : *slice;
        const struct profile *last = needs_cut ? slices.items[slices.count - 1] : *slice;
        struct entry_key key = {{first->begin, last->end}};

        if (catalog_is_wanted(&key, range) && !catalog_yields(&key, range, rival))
            vector_push(list, profile_retain(*slice));
    }
    return last_window;
}

static uint32_t choose_rate(const struct feed *feed)
{
    uint32_t rate = feed->settings->rate;
    uint32_t limit = overload_limit(&feed->overload);

    vector_for_each(&feed->subscriptions, subscription)
        rate = MAXIMUM(rate, (*subscription)->rate);
    return limit ? MINIMUM(rate, limit) : rate;
}

/* Two threads' commands may cross, so each then checks that its rate is still the right one. */
static void update_rate(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    for (uint32_t sent = 0; sent != choose_rate(feed);) {
        sent = choose_rate(feed);
        pthread_mutex_unlock(&feed->lock);
        int error = capture_set_rate(feed->capture, sent);
        pthread_mutex_lock(&feed->lock);
        feed->is_rate_unsent |= error != 0;
    }
    pthread_mutex_unlock(&feed->lock);
}

static uint64_t choose_tasks_end(const struct feed *feed)
{
    uint64_t end = 0;

    vector_for_each(&feed->subscriptions, subscription) {
        if ((*subscription)->reads_tasks)
            end = MAXIMUM(end, (*subscription)->end);
    }
    return end;
}

/* These commands may cross too. */
static int update_tasks_end(struct feed *feed)
{
    int error = 0;

    pthread_mutex_lock(&feed->lock);
    for (uint64_t sent = FOREVER; !error && sent != choose_tasks_end(feed);) {
        sent = choose_tasks_end(feed);
        pthread_mutex_unlock(&feed->lock);
        error = capture_read_tasks(feed->capture, sent);
        pthread_mutex_lock(&feed->lock);
    }
    pthread_mutex_unlock(&feed->lock);
    return error;
}

uint64_t feed_check_load(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    bool needs_update =
        overload_check(&feed->overload, choose_rate(feed), next_slice_due(feed), clock_now()) ||
        feed->is_rate_unsent;
    feed->is_rate_unsent = false;

    /* A slice that grew shows a quiet host, where waking is much of our cost. */
    uint64_t interval = MAXIMUM(feed->last_slice_length / 2, OVERLOAD_CHECK_INTERVAL);
    pthread_mutex_unlock(&feed->lock);

    if (needs_update)
        update_rate(feed);
    return interval;
}

void feed_reconfigure(struct feed *feed, struct capture_settings *settings)
{
    pthread_mutex_lock(&feed->lock);
    feed->settings->rate = settings->rate;
    swap_labels(&feed->new_labels, &settings->labels);
    feed->has_new_labels = true;
    pthread_mutex_unlock(&feed->lock);
    update_rate(feed);
}

static void ask_for_end_if_near(struct feed *feed, struct subscription *subscription)
{
    if (!subscription->has_asked_for_end && clock_now() + END_NOTICE >= subscription->end)
        subscription->has_asked_for_end = capture_cut(feed->capture, subscription->end) == 0;
}

int feed_subscribe(struct feed *feed, struct subscription *subscription, uint64_t duration,
                   uint32_t rate, unsigned flags)
{
    bool reads_tasks = flags & SUBSCRIBE_TO_TASKS;

    pthread_mutex_lock(&feed->lock);
    uint64_t begin = (clock_now() + CUT_GRID * 3 / 2) / CUT_GRID * CUT_GRID;
    *subscription = (struct subscription){begin, begin + duration, rate, reads_tasks,
                                          flags & SUBSCRIBE_TO_FIRST_LEVELS};
    subscription->taken_bytes = subscription->returned_bytes = feed->lent_bytes;

    bool raises_rate = rate > feed->settings->rate;
    vector_push(&feed->subscriptions, subscription);
    pthread_mutex_unlock(&feed->lock);

    if (capture_cut(feed->capture, begin) == -ETIMEDOUT ||
        (reads_tasks && update_tasks_end(feed) == -ETIMEDOUT)) {
        feed_unsubscribe(feed, subscription);
        return -ETIMEDOUT;
    }
    if (raises_rate)
        update_rate(feed);
    return 0;
}

void feed_unsubscribe(struct feed *feed, struct subscription *subscription)
{
    size_t index = 0;

    pthread_mutex_lock(&feed->lock);
    while (feed->subscriptions.items[index] != subscription)
        index++;
    vector_remove(&feed->subscriptions, index, 1);
    bool lowers_rate = subscription->rate > feed->settings->rate;
    pthread_mutex_unlock(&feed->lock);

    if (lowers_rate)
        update_rate(feed);
    if (subscription->reads_tasks)
        update_tasks_end(feed);
    profile_list_deinit(&subscription->arrived);
}

int feed_wait(struct feed *feed, struct subscription *subscription, struct profile_list *list)
{
    struct timespec deadline = clock_to_timespec(clock_now() + WAIT_STEP);
    int result = 1;

    ask_for_end_if_near(feed, subscription);

    pthread_mutex_lock(&feed->lock);
    subscription->returned_bytes = subscription->taken_bytes;
    if (!subscription->is_complete && !feed->has_ended && subscription->arrived.count == 0)
        pthread_cond_clockwait(&feed->changed, &feed->lock, CLOCK_MONOTONIC, &deadline);

    vector_append(list, subscription->arrived.items, subscription->arrived.count);
    subscription->arrived.count = 0;
    subscription->taken_bytes = feed->lent_bytes;

    if (subscription->is_complete)
        result = 0;
    else if (feed->has_ended)
        result = -ESHUTDOWN;
    else if (has_stalled(feed))
        result = -ETIMEDOUT;
    pthread_mutex_unlock(&feed->lock);
    return result;
}
