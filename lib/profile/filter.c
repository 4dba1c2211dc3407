#include "lib/profile/filter.h"

#include "lib/profile/causes.h"
#include "lib/profile/tenant.h"

void profile_filter_add(struct profile_filter *filter, const char *key, const char *value)
{
    struct filter_condition condition = {memory_copy_string(key), memory_copy_string(value)};

    vector_push(&filter->conditions, condition);
}

void profile_filter_deinit(struct profile_filter *filter)
{
    vector_for_each(&filter->conditions, condition) {
        free(condition->key);
        free(condition->value);
    }
    vector_deinit(&filter->conditions);
    vector_deinit(&filter->pids);
}

static bool has_value(const struct profile *profile, const struct profile_label *label,
                      const char *value)
{
    uint64_t number;

    if (!label)
        return *value == '\0';
    if (label->text)
        return strcmp(profile_string(profile, label->text), value) == 0;
    return units_parse_number(value, label->number, label->number, &number) == 0;
}

/*
 * Lost time that lacks a label may belong to what was asked for, so it must stay visible. What a
 * known service lost to its own budget is not its neighbours' concern.
 */
static bool may_have_lost_label(const struct profile *profile, const struct profile_total *total,
                                const char *key)
{
    if (total->loss == LOSS_PROFILE_FULL && profile_find_label(profile, total->labels, "service"))
        return tenant_is_thread_key(key);
    return loss_drops_stack(total->loss);
}

static bool accepts_key(const struct profile_filter *filter, const struct profile *profile,
                        const struct profile_total *total, const char *key)
{
    const struct profile_label *label = profile_find_label(profile, total->labels, key);

    if (!label && may_have_lost_label(profile, total, key))
        return true;

    /* A user must not be able to guess at a name that the answer would hide. */
    bool is_hidden =
        filter->has_owner && strcmp(key, PROFILE_BY_KEY) == 0 &&
        profile_labels_hold(profile, total->labels, PROFILE_RIVAL_KEY, PROFILE_OTHER_USER, 0);

    vector_for_each(&filter->conditions, condition) {
        if (strcmp(condition->key, key) == 0 &&
            (is_hidden ? strcmp(condition->value, PROFILE_OUTSIDE) == 0
                       : has_value(profile, label, condition->value)))
            return true;
    }

    return label && !label->text && strcmp(key, "pid") == 0 &&
           number_list_has(&filter->pids, label->number);
}

bool profile_total_is_owned_by(const struct profile *profile, const struct profile_total *total,
                               uint32_t user)
{
    return profile_labels_hold(profile, total->labels, PROFILE_OWNER_KEY, NULL, user) ||
           (loss_drops_stack(total->loss) && !profile_find_label(profile, total->labels, "pid"));
}

bool profile_filter_accepts(const struct profile_filter *filter, const struct profile *profile,
                            const struct profile_total *total)
{
    if (filter->has_owner && !profile_total_is_owned_by(profile, total, filter->owner))
        return false;
    if (filter->pids.count > 0 && !accepts_key(filter, profile, total, "pid"))
        return false;

    vector_for_each(&filter->conditions, condition) {
        if (!accepts_key(filter, profile, total, condition->key))
            return false;
    }
    return true;
}
