#include "lib/history/store.h"

#include "lib/base/log.h"
#include "lib/history/allowance.h"
#include "lib/history/trimming.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/shares/shares.h"

#define CHECKED_FILE_COUNT 100

/* Needs `disk_lock`. Returns whether the entry is now on the disk. */
static bool write_file(struct history *history, const struct entry_key *key,
                       const struct buffer *bytes)
{
    struct entry entry = {*key, PLACE_DISK, directory_footprint(bytes->count)};
    int error = trimming_make_room(history, PLACE_DISK, entry.size)
                    ? directory_write(&history->directory, key, bytes)
                    : -EFBIG;

    pthread_mutex_lock(&history->lock);
    int previous = history->counters.write_error;
    history->counters.write_error = error;
    history->counters.write_failures += error != 0;
    if (!error)
        catalog_put(&history->catalog, entry);
    pthread_mutex_unlock(&history->lock);

    if (error && error != previous)
        log_message(
            "cannot write history to %s: %s; keeping the newest history in memory meanwhile",
            history->directory.path,
            entry.size > history->size_limit ? "one file is larger than --max-disk"
                                             : strerror(-error));
    else if (!error && previous)
        log_message("history is being written to %s again", history->directory.path);
    return !error;
}

void store_put(struct history *history, const struct entry_key *key, struct buffer bytes)
{
    pthread_mutex_lock(&history->disk_lock);
    bool is_written = history->directory.path && write_file(history, key, &bytes);
    bool is_kept = !is_written && trimming_make_room(history, PLACE_MEMORY, bytes.count);

    pthread_mutex_lock(&history->lock);
    if (is_kept) {
        catalog_put(&history->catalog,
                    (struct entry){*key, PLACE_MEMORY, bytes.count, NULL, bytes});
    } else if (!is_written) {
        catalog_remove(&history->catalog, key);
        history->counters.dropped_windows += key->span == 0;
    }
    pthread_mutex_unlock(&history->lock);
    pthread_mutex_unlock(&history->disk_lock);

    if (!is_kept)
        vector_deinit(&bytes);
}

/* Gives a reference and bytes of the caller's own. Returns false if there is no such entry. */
static bool copy_entry(const struct entry *entry, struct entry *copy)
{
    if (!entry)
        return false;

    *copy = (struct entry){entry->key, entry->place, entry->size};
    copy->queued = entry->queued ? profile_retain(entry->queued) : NULL;
    if (entry->place == PLACE_MEMORY)
        buffer_append(&copy->bytes, entry->bytes.items, entry->bytes.count);
    return true;
}

static bool copy_oldest(struct history *history, enum entry_place place, struct entry *copy)
{
    const struct entry *oldest = NULL;

    pthread_mutex_lock(&history->lock);
    vector_for_each(&history->catalog.entries, entry) {
        if (!oldest && entry->place == place)
            oldest = entry;
    }
    bool is_found = copy_entry(oldest, copy);
    pthread_mutex_unlock(&history->lock);
    return is_found;
}

/* Returns whether it wrote one. */
static bool write_from_memory(struct history *history)
{
    struct entry entry = {0};

    pthread_mutex_lock(&history->disk_lock);
    bool is_written = history->directory.path && !history->counters.write_error &&
                      copy_oldest(history, PLACE_MEMORY, &entry) &&
                      write_file(history, &entry.key, &entry.bytes);
    pthread_mutex_unlock(&history->disk_lock);

    vector_deinit(&entry.bytes);
    return is_written;
}

static void encode_window(struct history *history, struct entry *entry)
{
    AUTO_TURN struct turn turn = history_turn(history);

    turn_take(&turn, entry->size);
    AUTO_PROFILE struct profile *smaller =
        allowance_encode(history, 0, entry->queued, &entry->bytes);
    if (smaller)
        allowance_report(history, smaller);
    profile_release(entry->queued);
}

void history_save(struct history *history)
{
    struct entry entry;

    do {
        while (copy_oldest(history, PLACE_QUEUE, &entry)) {
            encode_window(history, &entry);
            store_put(history, &entry.key, entry.bytes);
        }
    } while (write_from_memory(history));
}

/* With no problem, the file was found to be missing. Another thread may have got there first. */
static void set_aside(struct history *history, const struct entry_key *key, const char *problem)
{
    struct entry_name name = directory_name(key, false);

    pthread_mutex_lock(&history->disk_lock);
    pthread_mutex_lock(&history->lock);
    const struct entry *known = catalog_find(&history->catalog, key);
    struct entry damaged = {*key, known ? known->place : PLACE_COUNT, known ? known->size : 0};
    catalog_remove(&history->catalog, key);
    if (problem && damaged.place == PLACE_DISK)
        catalog_put(&history->damaged, damaged);
    pthread_mutex_unlock(&history->lock);

    if (damaged.place == PLACE_DISK && problem)
        log_message("%s/%s is damaged: %s; %s", history->directory.path, name.text, problem,
                    directory_set_aside(&history->directory, key)
                        ? "it is left out"
                        : "it has been set aside, with .damaged added to its name");
    else if (damaged.place == PLACE_DISK)
        log_message("%s/%s has been removed by someone else", history->directory.path, name.text);
    pthread_mutex_unlock(&history->disk_lock);
}

static void load_queued(const struct profile *window, enum entry_section section,
                        const struct pprof_wanted *wanted, struct profile *profile)
{
    AUTO_PROFILE struct profile *outline =
        section == SECTION_OUTLINE ? encoding_outline(window) : NULL;

    profile_merge(profile, outline ? outline : window, wanted->filter);
}

/* The reader would drop what comes last, whoever's it is, so it gets room for a whole file. */
static const char *load_encoded(const struct buffer *bytes, enum entry_section section,
                                const struct pprof_wanted *wanted, struct profile *profile,
                                struct turn *turn)
{
    struct cursor cursor = cursor_over(bytes->items, bytes->count);

    turn_take(turn, encoding_plain_size(cursor, section));
    if (!profile)
        return encoding_read(cursor, section, wanted, NULL);

    size_t limit = profile->entry_limit;
    profile->entry_limit = profile_entries(profile) + PROFILE_DEFAULT_ENTRY_LIMIT;
    const char *problem = encoding_read(cursor, section, wanted, profile);
    profile->entry_limit = limit;
    profile_fit(profile, limit, MERGE_RESOURCE);
    return problem;
}

int store_load(struct history *history, const struct entry_key *key, enum entry_section section,
               const struct pprof_wanted *wanted, struct profile *profile, struct turn *turn)
{
    struct entry entry;

    pthread_mutex_lock(&history->lock);
    bool is_found = copy_entry(catalog_find(&history->catalog, key), &entry);
    pthread_mutex_unlock(&history->lock);
    if (!is_found)
        return -ESTALE;

    AUTO_PROFILE struct profile *queued = entry.queued;
    AUTO_BUFFER struct buffer bytes = entry.bytes;
    if (queued && profile) {
        turn_take(turn, entry.size);
        load_queued(queued, section, wanted, profile);
    }
    if (queued)
        return 0;

    /* Any other failure, such as too many open files, is not the file's fault. */
    int error =
        entry.place == PLACE_DISK ? directory_read(&history->directory, key, section, &bytes) : 0;
    if (error && error != -ENOENT && error != -EIO && error != -EFBIG)
        return error == -ESTALE ? -EIO : error;

    const char *problem =
        error ? strerror(-error) : load_encoded(&bytes, section, wanted, profile, turn);
    if (problem == pprof_lacks_types)
        return -ENODATA;
    if (!problem)
        return 0;

    turn_end(turn);
    set_aside(history, key, error == -ENOENT ? NULL : problem);
    return -ESTALE;
}

int store_check(struct history *history, const struct entry_key *key)
{
    AUTO_TURN struct turn turn = history_turn(history);

    return store_load(history, key, SECTION_PROFILE, NULL, NULL, &turn);
}

void history_check_newest(struct history *history)
{
    AUTO_VECTOR struct key_list keys = {0};

    pthread_mutex_lock(&history->lock);
    for (size_t i = history->catalog.entries.count; i-- > 0 && keys.count < CHECKED_FILE_COUNT;)
        vector_push(&keys, history->catalog.entries.items[i].key);
    pthread_mutex_unlock(&history->lock);

    vector_for_each(&keys, key)
        store_check(history, key);
}
