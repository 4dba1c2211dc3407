#include "daemon/server/api/label_keys.h"

#include "daemon/server/api/gather.h"
#include "lib/base/input/nearest.h"
#include "lib/profile/causes.h"

static void add_current_keys(struct feed *feed, struct string_table *keys)
{
    for (const char *const *key = capture_own_label_keys; *key; key++)
        string_table_intern(keys, *key);
    string_table_intern(keys, PROFILE_OWNER_KEY);
    string_table_intern(keys, PROFILE_WAKER_KEY);
    string_table_intern(keys, PROFILE_CAUSE_KEY);
    string_table_intern(keys, PROFILE_BY_KEY);
    string_table_intern(keys, PROFILE_RIVAL_KEY);
    string_table_intern(keys, PROFILE_ENDED_KEY);
    string_table_intern(keys, PROFILE_INHERITED_KEY);
    feed_label_keys(feed, keys);
}

/* The past may have labels that are no longer configured. */
static bool add_past_keys(struct request *request, const struct query *query,
                          struct query_range range, struct string_table *keys)
{
    AUTO_GATHERED struct gathered all = {0};
    struct query unfiltered = {
        .types = query->types,
        .now = query->now,
        .past = range,
        .filter = {.has_owner = query->filter.has_owner, .owner = query->filter.owner},
    };

    if (!gather_profile(request, &unfiltered, &all))
        return false;

    profile_for_each(&all.profile->labels, label)
        string_table_intern(keys, profile_string(all.profile, label->key));
    return true;
}

static struct nearest find_nearest(const struct string_table *keys, const char *key)
{
    struct nearest nearest = {key};

    for (uint32_t i = 1; i < keys->offsets.count; i++) {
        if (strcmp(string_table_get(keys, i), key) == 0)
            return (struct nearest){0};
        nearest_offer(&nearest, string_table_get(keys, i));
    }
    return nearest;
}

/* Its word is NULL if every key is known. */
static struct nearest find_unknown(const struct string_table *keys, const struct query *query)
{
    vector_for_each(&query->filter.conditions, condition) {
        struct nearest nearest = find_nearest(keys, condition->key);

        if (nearest.word)
            return nearest;
    }
    return (struct nearest){0};
}

bool label_keys_are_current(struct feed *feed, const struct query *query)
{
    CLEANUP(string_table_deinit) struct string_table keys;

    string_table_init(&keys);
    add_current_keys(feed, &keys);
    return !find_unknown(&keys, query).word;
}

bool label_keys_check(struct request *request, const struct query *query)
{
    CLEANUP(string_table_deinit) struct string_table keys;

    string_table_init(&keys);
    add_current_keys(request->feed, &keys);
    if (!find_unknown(&keys, query).word)
        return true;

    if (!add_past_keys(request, query, query->past, &keys) ||
        (query->base.has_begin && !add_past_keys(request, query, query->base, &keys)))
        return false;

    struct nearest unknown = find_unknown(&keys, query);
    return !unknown.word || exchange_say(request->exchange, HTTP_BAD_REQUEST,
                                         "label: there is no key '%.128s'; the nearest is '%s'",
                                         unknown.word, unknown.best);
}
