#include "lib/history/trimming.h"

#include "lib/base/log.h"

void trimming_remove(struct history *history, struct catalog *catalog, struct entry_key key)
{
    pthread_mutex_lock(&history->lock);
    const struct entry *entry = catalog_find(catalog, &key);
    bool is_on_disk = entry && entry->place == PLACE_DISK;
    catalog_remove(catalog, &key);
    pthread_mutex_unlock(&history->lock);

    bool is_damaged = catalog == &history->damaged;
    int error = is_on_disk ? directory_remove(&history->directory, &key, is_damaged) : 0;
    if (error)
        log_message("cannot remove %s/%s: %s", history->directory.path,
                    directory_name(&key, is_damaged).text, strerror(-error));
}

uint64_t trimming_time_for_parts(const struct entry_key *key)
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

void trimming_list_parts(const struct catalog *catalog, size_t index, struct key_list *keys)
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
        size_t end = trimming_time_for_parts(key) ? catalog_skip_parts(catalog, index) : 0;
        uint64_t own_size = 0;

        for (size_t part = index + 1; part < end; part++) {
            if (entries[part].place == place && can_stand_in(&entries[index], &entries[part]))
                own_size += entries[part].size;
        }
        if (own_size == 0)
            continue;

        size += index >= counted_until ? own_size : 0;
        counted_until = MAXIMUM(counted_until, end);
        double age = (double)(newest - MINIMUM(newest, key->range.end)) /
                     (double)trimming_time_for_parts(key);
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
        trimming_list_parts(catalog, index, victims);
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
            trimming_remove(history, damaged_size > 0 ? &history->damaged : &history->catalog,
                            *key);
    }
    return false;
}
