#include "lib/history/trimming.h"

/* How long an entry's parts stay, in nanoseconds, or 0 for as long as it does. */
static uint64_t time_for_parts(const struct entry_key *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(history_levels); i++) {
        if (history_levels[i].span == key->span)
            return history_levels[i].keeps_parts * SECOND;
    }
    return 0;
}

/* A part that is on the disk may go only in favour of something else that is. */
static bool can_stand_in(const struct entry *whole, const struct entry *part)
{
    return part->place != PLACE_QUEUE && (whole->place == PLACE_DISK || part->place != PLACE_DISK);
}

static void list_parts(const struct catalog *catalog, size_t index, struct key_list *keys)
{
    const struct entry *entries = catalog->entries.items;

    for (size_t part = index + 1, end = catalog_skip_parts(catalog, index); part < end; part++) {
        if (can_stand_in(&entries[index], &entries[part]))
            vector_push(keys, entries[part].key);
    }
}

/*
 * Finds the rollup whose parts are furthest through their time, and returns how much all such parts
 * take in that place.
 */
static uint64_t find_spare_detail(const struct catalog *catalog, enum entry_place place,
                                  size_t *chosen)
{
    const struct entry *entries = catalog->entries.items;
    uint64_t newest = entries[catalog->entries.count - 1].key.range.end;
    size_t counted_until = 0;
    uint64_t size = 0;
    double highest = -1;

    for (size_t index = 0; index < catalog->entries.count; index++) {
        const struct entry_key *key = &entries[index].key;
        size_t end = time_for_parts(key) ? catalog_skip_parts(catalog, index) : 0;
        uint64_t own_size = 0;

        for (size_t part = index + 1; part < end; part++) {
            if (entries[part].place == place && can_stand_in(&entries[index], &entries[part]))
                own_size += entries[part].size;
        }
        if (own_size == 0)
            continue;

        size += index >= counted_until ? own_size : 0;
        counted_until = MAXIMUM(counted_until, end);
        double age =
            (double)(newest - MINIMUM(newest, key->range.end)) / (double)time_for_parts(key);
        if (age > highest) {
            highest = age;
            *chosen = index;
        }
    }
    return size;
}

/* Detail that a rollup also holds may have half of the room. After that, the oldest goes. */
static void choose_victims(struct history *history, enum entry_place place, uint64_t limit,
                           struct key_list *victims)
{
    const struct catalog *catalog = &history->catalog;
    size_t index = 0;

    if (find_spare_detail(catalog, place, &index) > limit / 2) {
        list_parts(catalog, index, victims);
        return;
    }

    for (index = 0; catalog->entries.items[index].place != place;)
        index++;
    vector_push(victims, catalog->entries.items[index].key);

    /* What should have gone to a disk is being lost, rather than growing old. */
    if (place == PLACE_MEMORY && history->directory.path && !catalog_has_all_parts(catalog, index))
        history->counters.dropped_windows += victims->items[0].last - victims->items[0].first + 1;
}

uint64_t trimming_limit(const struct history *history, enum entry_place place)
{
    uint64_t limit = history->size_limit;

    return place == PLACE_MEMORY ? MINIMUM(limit, HISTORY_MEMORY_LIMIT) : limit;
}

bool trimming_make_room(struct history *history, enum entry_place place, uint64_t size)
{
    uint64_t limit = trimming_limit(history, place);

    while (size <= limit) {
        AUTO_VECTOR struct key_list victims = {0};

        pthread_mutex_lock(&history->lock);
        uint64_t damaged_size = history->damaged.size_in[place];
        bool has_room = history->catalog.size_in[place] + damaged_size + size <= limit;
        if (!has_room && damaged_size > 0)
            vector_push(&victims, history->damaged.entries.items[0].key);
        else if (!has_room)
            choose_victims(history, place, limit, &victims);
        pthread_mutex_unlock(&history->lock);

        if (has_room)
            return true;
        vector_for_each(&victims, key)
            store_remove(history, damaged_size > 0 ? &history->damaged : &history->catalog, *key);
    }
    return false;
}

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
        store_remove(history, catalog, *key);
}

static void list_overdue(struct history *history, uint64_t now, struct key_list *rollups)
{
    const struct catalog *catalog = &history->catalog;

    pthread_mutex_lock(&history->lock);
    for (size_t index = 0; index < catalog->entries.count; index++) {
        const struct entry_key *key = &catalog->entries.items[index].key;
        AUTO_VECTOR struct key_list parts = {0};

        if (time_for_parts(key) && key->range.end + time_for_parts(key) <= now)
            list_parts(catalog, index, &parts);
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
    if (store_load(history, key, SECTION_PROFILE, NULL, NULL))
        return;

    pthread_mutex_lock(&history->disk_lock);
    pthread_mutex_lock(&history->lock);
    const struct entry *entry = catalog_find(catalog, key);
    if (entry)
        list_parts(catalog, (size_t)(entry - catalog->entries.items), &parts);
    pthread_mutex_unlock(&history->lock);

    vector_for_each(&parts, part)
        store_remove(history, &history->catalog, *part);
    pthread_mutex_unlock(&history->disk_lock);
}

void trimming_run(struct history *history, uint64_t now)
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
