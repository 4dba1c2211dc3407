/* Merges entries that share a step of the clock's grid into one. */
#include "lib/history/allowance.h"
#include "lib/history/expiry.h"
#include "lib/history/store.h"
#include "lib/history/trimming.h"
#include "lib/profile/builder.h"
#include "lib/profile/shares/costs.h"
#include "lib/profile/shares/shares.h"

/* One that would be larger is not made, and its parts stay instead. This bounds its memory. */
#define ROLLUP_ENTRY_LIMIT (1U << 20)
#define ROLLUP_WEIGHT_LIMIT (3U << 20)

/* One that takes more than this part of the room is not kept, since it would push out the rest. */
#define LARGEST_SHARE 4

static uint64_t step_of(const struct entry_key *key, uint64_t span)
{
    return (key->range.begin / 2 + key->range.end / 2) / (span * SECOND);
}

/* A rollup never spans a gap, so the names of the files tell all that was not recorded. */
static bool continues(const struct entry_key *previous, const struct entry_key *key, uint64_t span)
{
    return key->first == previous->last + 1 && key->range.begin == previous->range.end &&
           step_of(key, span) == step_of(previous, span);
}

/* Lists the oldest run that a level has yet to roll up, once a later entry shows that it is over.
 */
static bool find_run(struct history *history, size_t level, struct key_list *run)
{
    const struct catalog *catalog = &history->catalog;
    uint64_t span = history_levels[level].span;
    uint64_t *until = &history->rolled_until[level];

    vector_for_each(&catalog->entries, entry) {
        if (entry->key.span >= span)
            *until = MAXIMUM(*until, entry->key.last);
    }

    for (size_t index =
             vector_partition_point(&catalog->entries, entry, entry->key.first <= *until);
         index < catalog->entries.count; index = catalog_skip_parts(catalog, index)) {
        const struct entry *entry = &catalog->entries.items[index];

        if (entry->place == PLACE_QUEUE)
            return false;
        if (run->count > 0 && !continues(&run->items[run->count - 1], &entry->key, span))
            return true;
        vector_push(run, entry->key);
    }
    return false;
}

/* Where the parts stay as long as the rollup would, it is only a shortcut, and must be exact. */
static bool may_lose_detail(const struct history *history, const struct level *level)
{
    return level->keeps_parts && level->keeps_parts * SECOND < history->retention;
}

static bool is_too_large(const struct profile *rollup)
{
    return profile_entries(rollup) >= ROLLUP_ENTRY_LIMIT ||
           profile_weight(rollup) > ROLLUP_WEIGHT_LIMIT;
}

/* Fails with -ESTALE if the run is no longer as it was listed. */
static int roll_up(struct history *history, const struct key_list *run, const struct level *level)
{
    const struct entry_key *last = &run->items[run->count - 1];
    struct entry_key key = {
        {run->items[0].range.begin, last->range.end}, run->items[0].first, last->last, level->span};
    struct pprof_wanted wanted = {0};
    AUTO_PROFILE struct profile *rollup = profile_create();
    bool must_be_exact = !may_lose_detail(history, level);
    struct buffer bytes = {0};

    rollup->entry_limit = SIZE_MAX;
    vector_for_each(run, part) {
        AUTO_TURN struct turn turn = history_turn(history);
        int error = store_load(history, part, SECTION_PROFILE, &wanted, rollup, &turn);

        turn_take(&turn, profile_bytes(rollup));
        if (!must_be_exact)
            profile_stem_flood(rollup, ROLLUP_ENTRY_LIMIT, ALLOWANCE_RESOURCE);
        if (error || is_too_large(rollup))
            return error;
    }

    struct turn turn = history_turn(history);
    turn_take(&turn, profile_bytes(rollup));
    AUTO_PROFILE struct profile *smaller =
        allowance_encode(history, level->span, profile_seal(rollup), &bytes);
    turn_end(&turn);

    enum entry_place place = history->directory.path ? PLACE_DISK : PLACE_MEMORY;
    if ((must_be_exact && smaller) ||
        bytes.count > trimming_limit(history, place) / LARGEST_SHARE) {
        vector_deinit(&bytes);
        return 0;
    }
    store_put(history, &key, bytes);
    allowance_report(history, smaller ?: rollup);

    pthread_mutex_lock(&history->lock);
    history->counters.rollups++;
    pthread_mutex_unlock(&history->lock);
    return 0;
}

bool history_tidy(struct history *history, uint64_t now)
{
    uint64_t retention = history->retention;

    for (size_t level = 0; level < ARRAY_SIZE(history_levels); level++) {
        uint64_t span = history_levels[level].span;
        AUTO_VECTOR struct key_list run = {0};

        pthread_mutex_lock(&history->lock);
        bool is_due = span * SECOND < retention && find_run(history, level, &run);
        pthread_mutex_unlock(&history->lock);
        if (!is_due)
            continue;

        bool is_needed = run.count > 1 && run.items[0].range.begin + retention >= now;
        if (!is_needed || roll_up(history, &run, &history_levels[level]) != -ESTALE)
            history->rolled_until[level] = run.items[run.count - 1].last;
        return true;
    }

    expiry_run(history, now);
    return false;
}
