/*
 * Answers queries. No lock is held while files are read, so one may vanish or turn out damaged. The
 * answer is then begun again from a new plan, which can use that file's parts or its rollup.
 */
#include "lib/history/store.h"
#include "lib/profile/builder.h"

static void make_plan(struct history *history, const struct history_query *query, uint64_t longest,
                      struct key_list *plan)
{
    pthread_mutex_lock(&history->lock);
    catalog_plan(&history->catalog, query, longest, plan);
    pthread_mutex_unlock(&history->lock);
}

/* After -ESTALE the rest is still read, so that one more try is enough for many damaged files. */
static bool can_go_on(int outcome, int *error)
{
    if (outcome && outcome != -ENODATA)
        *error = outcome;
    return *error == 0 || *error == -ESTALE;
}

static int load(struct history *history, const struct history_query *query,
                const struct entry_key *key, enum entry_section section, struct profile **profile)
{
    AUTO_TURN struct turn turn = history_turn(history);
    int outcome = store_load(history, key, section, &query->wanted, *profile, &turn);

    return query->on_progress && !query->on_progress(query->context, profile) ? -ECANCELED
                                                                              : outcome;
}

static int try_reading(struct history *history, const struct history_query *query,
                       struct profile **result, struct range_list *covered)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    AUTO_VECTOR struct key_list plan = {0};
    int error = 0;

    covered->count = 0;
    make_plan(history, query, UINT64_MAX, &plan);
    vector_for_each(&plan, key) {
        int outcome = load(history, query, key, SECTION_PROFILE, &profile);

        if (outcome == 0)
            vector_push(covered, key->range);
        if (!can_go_on(outcome, &error))
            break;
    }

    if (!error)
        *result = TAKE(profile);
    return error;
}

int history_read(struct history *history, const struct history_query *query,
                 struct profile **profile, struct range_list *covered)
{
    int error;

    do {
        error = try_reading(history, query, profile, covered);
    } while (error == -ESTALE);
    return error;
}

int history_read_outlines(struct history *history, const struct history_query *query,
                          uint64_t longest, struct profile_list *outlines)
{
    int error;

    do {
        AUTO_VECTOR struct key_list plan = {0};

        error = 0;
        profile_list_deinit(outlines);
        make_plan(history, query, longest, &plan);
        vector_for_each(&plan, key) {
            AUTO_PROFILE struct profile *outline = profile_create();
            int outcome = load(history, query, key, SECTION_OUTLINE, &outline);

            if (outcome == 0)
                vector_push(outlines, profile_seal(TAKE(outline)));
            if (!can_go_on(outcome, &error))
                break;
        }
    } while (error == -ESTALE);
    return error;
}

static bool is_in_unread_entry(const struct catalog *catalog, struct time_range range,
                               struct time_range gap)
{
    vector_for_each(&catalog->entries, entry) {
        if (entry->key.range.begin <= gap.begin && gap.end <= entry->key.range.end &&
            !catalog_is_wanted(&entry->key, range))
            return true;
    }
    return false;
}

void history_drop_false_gaps(struct history *history, struct time_range range,
                             struct range_list *gaps)
{
    pthread_mutex_lock(&history->lock);
    if (gaps->count > 0 &&
        is_in_unread_entry(&history->catalog, range, gaps->items[gaps->count - 1]))
        gaps->count--;
    if (gaps->count > 0 && is_in_unread_entry(&history->catalog, range, gaps->items[0]))
        vector_remove(gaps, 0, 1);
    pthread_mutex_unlock(&history->lock);
}
