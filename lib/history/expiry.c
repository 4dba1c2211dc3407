#include "lib/history/expiry.h"

#include "lib/history/store.h"
#include "lib/history/trimming.h"

/* A rollup that is only partly too old goes too, if its parts can take its place. */
static void remove_expired(struct history *history, struct catalog *catalog, uint64_t horizon)
{
    AUTO_VECTOR struct key_list victims = {0};

    pthread_mutex_lock(&history->lock);
    for (size_t index = 0; index < catalog->entries.count; index++) {
        const struct entry *entry = &catalog->entries.items[index];

        if (entry->place != PLACE_QUEUE && entry->key.range.begin < horizon &&
            (entry->key.range.end <= horizon || catalog_has_all_parts(catalog, index)))
            vector_push(&victims, entry->key);
    }
    pthread_mutex_unlock(&history->lock);

    vector_for_each(&victims, key)
        trimming_remove(history, catalog, *key);
}

static void list_overdue(struct history *history, uint64_t now, struct key_list *rollups)
{
    const struct catalog *catalog = &history->catalog;

    pthread_mutex_lock(&history->lock);
    for (size_t index = 0; index < catalog->entries.count; index++) {
        const struct entry_key *key = &catalog->entries.items[index].key;
        AUTO_VECTOR struct key_list parts = {0};

        if (trimming_time_for_parts(key) && key->range.end + trimming_time_for_parts(key) <= now)
            trimming_list_parts(catalog, index, &parts);
        if (parts.count > 0)
            vector_push(rollups, *key);
    }
    pthread_mutex_unlock(&history->lock);
}

static void remove_parts(struct history *history, const struct entry_key *key)
{
    const struct catalog *catalog = &history->catalog;
    AUTO_VECTOR struct key_list parts = {0};

    /* The rollup is about to be the only copy. */
    if (store_check(history, key))
        return;

    pthread_mutex_lock(&history->disk_lock);
    pthread_mutex_lock(&history->lock);
    const struct entry *entry = catalog_find(catalog, key);
    if (entry)
        trimming_list_parts(catalog, (size_t)(entry - catalog->entries.items), &parts);
    pthread_mutex_unlock(&history->lock);

    vector_for_each(&parts, part)
        trimming_remove(history, &history->catalog, *part);
    pthread_mutex_unlock(&history->disk_lock);
}

void expiry_run(struct history *history, uint64_t now)
{
    uint64_t horizon = now - MINIMUM(now, (uint64_t)history->retention);
    AUTO_VECTOR struct key_list overdue = {0};

    pthread_mutex_lock(&history->disk_lock);
    remove_expired(history, &history->catalog, horizon);
    remove_expired(history, &history->damaged, horizon);
    trimming_make_room(history, PLACE_DISK, 0);
    pthread_mutex_unlock(&history->disk_lock);

    list_overdue(history, now, &overdue);
    vector_for_each(&overdue, key)
        remove_parts(history, key);
}
