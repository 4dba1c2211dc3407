#include "cmd/flamegraph/levels.h"

#include "cmd/flamegraph/overlap.h"
#include "lib/base/hash/index.h"
#include "lib/base/hash/map.h"
#include "lib/base/hash/mix.h"
#include "lib/base/log.h"
#include "lib/profile/builder.h"
#include "lib/profile/copier.h"
#include "lib/profile/digests.h"

/* Each map is from what was read, with its type, to the source that read it last. */
struct latest {
    struct map by_history;
    struct map by_process;
    size_t stale_files;
    size_t unlabelled_files;
};

static uint64_t time_of(const struct source *source)
{
    return source->profile->streams.items[1].level_time;
}

static uint64_t make_key(const struct source *source, uint64_t digest)
{
    const char *type = profile_string(source->profile, source->profile->streams.items[1].type);

    return hash_mix(hash_bytes(type, strlen(type)), digest);
}

/* The sources come latest first, so the first to ask is the one that counts. */
static bool claim(struct map *map, struct source *source, uint64_t digest)
{
    uint64_t key = make_key(source, digest);

    if (!map_get(map, key))
        map_set(map, key, source);
    return map_get(map, key) == source;
}

static bool is_latest_of_history(struct latest *latest, struct source *source)
{
    size_t prefix = overlap_history_prefix(source->path);

    return !prefix || claim(&latest->by_history, source, hash_bytes(source->path, prefix - 1));
}

static bool has_owner(const struct profile *profile, const struct profile_total *total)
{
    return profile_find_label(profile, total->labels, "pid") ||
           profile_find_label(profile, total->labels, "service");
}

static void drop_stale_totals(struct latest *latest, struct source *source)
{
    const struct profile *profile = source->profile;
    AUTO_FREE uint64_t *digests = profile_label_digests(profile, PROFILE_ENDED_KEY);
    AUTO_PROFILE struct profile *kept = profile_create_like(profile);
    AUTO_COPIER struct profile_copier copier;
    bool is_replaced = !is_latest_of_history(latest, source);
    bool has_owners = false;

    profile_copier_init(&copier, kept, profile);
    profile_for_each(&profile->totals, total) {
        bool is_owned = has_owner(profile, total);

        has_owners |= is_owned;
        if (!is_replaced &&
            (!is_owned || claim(&latest->by_process, source, digests[total->labels])))
            profile_add_total(kept, profile_copy_total(&copier, *total));
    }

    latest->unlabelled_files += !has_owners && kept->totals.count > 1;
    if (kept->totals.count < profile->totals.count) {
        latest->stale_files += !is_replaced;
        source_replace(source, profile_seal(TAKE(kept)));
    }
}

static int compare_times(const void *left, const void *right)
{
    const struct source *first = *(struct source *const *)left;
    const struct source *second = *(struct source *const *)right;

    return COMPARE(time_of(second), time_of(first)) ?: COMPARE(first, second);
}

void levels_keep_latest(struct source_list *sources)
{
    AUTO_VECTOR VECTOR(struct source *) levels = {0};
    struct latest latest = {0};

    vector_for_each(sources, source) {
        if (time_of(source))
            vector_push(&levels, source);
    }
    if (levels.count < 2)
        return;

    vector_sort(&levels, compare_times);
    vector_for_each(&levels, source)
        drop_stale_totals(&latest, *source);
    map_deinit(&latest.by_history);
    map_deinit(&latest.by_process);

    if (latest.stale_files > 0)
        log_message("kept only the latest snapshot of each process that is in several files; to "
                    "see what grew, use 'flamegraph diff', and to add up hosts, record them with "
                    "--label host=NAME");
    if (latest.unlabelled_files > 1)
        log_message("added up %zu snapshots that do not say which process they are of; if they are "
                    "of one process, use only the last, or 'flamegraph diff'",
                    latest.unlabelled_files);
}
