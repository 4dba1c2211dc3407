#include "lib/history/following.h"

#include "lib/history/store.h"
#include "lib/profile/builder.h"

uint64_t history_find_next(struct history *history, uint64_t after, struct entry_key *key)
{
    const struct catalog *catalog = &history->catalog;
    uint64_t count = 0;

    pthread_mutex_lock(&history->lock);
    for (size_t i = 0; i < catalog->entries.count;) {
        const struct entry_key *found = &catalog->entries.items[i].key;
        size_t end = catalog_skip_parts(catalog, i);
        bool is_begun = found->first <= after;

        if (found->last > after && end > i + 1 && (is_begun || catalog_has_all_parts(catalog, i))) {
            i++;
            continue;
        }
        if (found->last > after && count == 0)
            *key = *found;
        if (found->last > after)
            count += found->last - (is_begun ? after : found->first - 1);
        i = end;
    }
    pthread_mutex_unlock(&history->lock);
    return count;
}

int history_load(struct history *history, const struct entry_key *key, struct turn *turn,
                 struct profile **result)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    int error = store_load(history, key, SECTION_PROFILE, &(struct pprof_wanted){0}, profile, turn);

    if (!error)
        *result = profile_seal(TAKE(profile));
    return error;
}

int history_folder(const struct history *history)
{
    return history->directory.path ? history->directory.folder : -1;
}
