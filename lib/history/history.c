#include "lib/history/history.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/history/state.h"
#include "lib/profile/builder.h"

/* Windows wait here only while the disk hangs. What is kept in memory counts towards it. */
#define QUEUE_LIMIT (64U << 20)

int history_create(const struct history_settings *settings, uid_t owner, gid_t group,
                   struct history **result)
{
    AUTO_FREE struct history *history = NEW(struct history);

    *history = (struct history){
        .retention = settings->retention,
        .size_limit = settings->size_limit,
        .turns = TURNS_INITIALIZER,
        .disk_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };

    int error = settings->directory
                    ? directory_open(&history->directory, settings->directory, owner, group)
                    : 0;
    if (!error)
        *result = TAKE(history);
    return error;
}

int history_open(struct history *history)
{
    const char *path = history->directory.path;
    int error =
        path ? directory_scan(&history->directory, &history->catalog, &history->damaged) : 0;

    if (error)
        return log_error(error, "--data-dir: user %u cannot write to %s: %s%s", geteuid(), path,
                         strerror(-error),
                         error == -EACCES ? "; give it to that user with chown -R, or use --user"
                                          : "");

    /* Windows last a second or more, so numbers do not repeat even after all files have gone. */
    history->last_window = clock_read(CLOCK_REALTIME) / SECOND;
    vector_for_each(&history->catalog.entries, entry)
        history->last_window = MAXIMUM(history->last_window, entry->key.last);
    return 0;
}

void history_destroy(struct history *history)
{
    if (!history)
        return;

    catalog_deinit(&history->catalog);
    catalog_deinit(&history->damaged);
    profile_release(history->overruns);
    directory_close(&history->directory);
    free(history);
}

void history_set_limits(struct history *history, const struct history_settings *settings)
{
    history->retention = settings->retention;
    history->size_limit = settings->size_limit;
}

struct turn history_turn(struct history *history)
{
    return (struct turn){&history->turns};
}

void history_add(struct history *history, struct profile *window)
{
    pthread_mutex_lock(&history->lock);
    uint64_t number = ++history->last_window;
    history->counters.windows++;

    const uint64_t *size_in = history->catalog.size_in;
    if (size_in[PLACE_QUEUE] == 0 ||
        size_in[PLACE_QUEUE] + size_in[PLACE_MEMORY] + profile_bytes(window) <= QUEUE_LIMIT)
        catalog_put(&history->catalog,
                    (struct entry){.key = {{window->begin, window->end}, number, number},
                                   .place = PLACE_QUEUE,
                                   .size = profile_bytes(window),
                                   .queued = profile_retain(window)});
    else
        history->counters.dropped_windows++;
    pthread_mutex_unlock(&history->lock);
}

uint64_t history_last_window(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    uint64_t number = history->last_window;
    pthread_mutex_unlock(&history->lock);
    return number;
}

struct profile *history_take_overruns(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    struct profile *overruns = TAKE(history->overruns);
    pthread_mutex_unlock(&history->lock);
    return overruns;
}

struct history_status history_status(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    struct history_status status = history->counters;

    vector_for_each(&history->catalog.entries, entry) {
        struct time_range range = entry->key.range;

        status.range.begin =
            status.range.end ? MINIMUM(status.range.begin, range.begin) : range.begin;
        status.range.end = MAXIMUM(status.range.end, range.end);
        status.files += entry->place == PLACE_DISK;
    }
    status.disk_bytes = history->catalog.size_in[PLACE_DISK] + history->damaged.size_in[PLACE_DISK];
    status.memory_bytes = history->catalog.size_in[PLACE_MEMORY];
    status.damaged_files = history->damaged.entries.count;
    pthread_mutex_unlock(&history->lock);
    return status;
}
