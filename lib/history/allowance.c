#include "lib/history/allowance.h"

#include "lib/history/trimming.h"
#include "lib/profile/builder.h"
#include "lib/profile/overrun.h"
#include "lib/profile/shares/costs.h"
#include "lib/profile/shares/shares.h"

/* Windows are also what a push sends, so they keep more. */
#define LEAST_WINDOW_BYTES (512U << 10)
#define LEAST_ROLLUP_BYTES (128U << 10)

/* Cut stacks compress differently, so the first guess may be too high. */
#define TRY_LIMIT 3

/* The part of the room that files of this span may take, and for how many seconds each is kept. */
static double bytes_per_second(const struct history *history, uint64_t span, uint64_t room)
{
    uint64_t kept = history->retention / SECOND;
    double part = WINDOWS_PART_OF_ROOM;
    size_t level = 0;

    for (; level < ARRAY_SIZE(history_levels) && history_levels[level].span <= span; level++)
        part = history_levels[level].part_of_room;
    if (level < ARRAY_SIZE(history_levels) && history_levels[level].keeps_parts)
        kept = MINIMUM(kept, history_levels[level].keeps_parts);
    return (double)room * part / (double)MAXIMUM(kept, 1UL);
}

static size_t find_allowance(struct history *history, uint64_t span, const struct profile *profile)
{
    enum entry_place place = history->directory.path ? PLACE_DISK : PLACE_MEMORY;
    uint64_t room = trimming_limit(history, place);
    double seconds = (double)(profile->end - profile->begin) / SECOND;

    pthread_mutex_lock(&history->lock);
    bool is_short_of_room = history->catalog.size_in[place] > room / 2;
    pthread_mutex_unlock(&history->lock);
    if (!is_short_of_room)
        return SIZE_MAX;

    return (size_t)MAXIMUM(bytes_per_second(history, span, room) * seconds,
                           (double)(span ? LEAST_ROLLUP_BYTES : LEAST_WINDOW_BYTES));
}

struct profile *allowance_encode(struct history *history, uint64_t span,
                                 const struct profile *profile, struct buffer *bytes)
{
    size_t allowance = find_allowance(history, span, profile);
    struct profile *result = NULL;

    encoding_write(profile, bytes);
    for (int try = 0; try < TRY_LIMIT && bytes->count > allowance; try++) {
        /* A host that is merely large keeps its detail, and its oldest files go. */
        size_t weight = profile_weight(profile) * allowance / bytes->count;
        struct profile *smaller = profile_shrink(
            profile, (struct profile_budget){weight, ALLOWANCE_RESOURCE, .only_flooder = true});
        if (!smaller)
            break;

        profile_release(result);
        profile = result = profile_seal(smaller);
        vector_deinit(bytes);
        encoding_write(profile, bytes);
    }
    return result;
}

void allowance_report(struct history *history, const struct profile *profile)
{
    pthread_mutex_lock(&history->lock);
    profile_for_each(&profile->overruns, overrun) {
        if (strcmp(profile_string(profile, overrun->resource), ALLOWANCE_RESOURCE) != 0)
            continue;

        history->overruns = history->overruns ?: profile_create();
        profile_add_overrun(history->overruns, profile_string(profile, overrun->tenant),
                            ALLOWANCE_RESOURCE, overrun->cut);
    }
    pthread_mutex_unlock(&history->lock);
}
