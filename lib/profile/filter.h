/* Selects a profile's totals by their labels. A zeroed filter accepts everything. */
#pragma once

#include "lib/base/input/units.h"
#include "lib/profile/profile.h"

struct filter_condition {
    char *key;
    char *value;
};

/* A total must have one of the pids, and for each key that is named, one of its values. */
struct profile_filter {
    struct number_list pids;
    VECTOR(struct filter_condition) conditions;
    /* If set, it must be this user's too, whatever the rest says. */
    bool has_owner;
    uint32_t owner;
};

void profile_filter_add(struct profile_filter *filter, const char *key, const char *value);
void profile_filter_deinit(struct profile_filter *filter);

bool profile_filter_accepts(const struct profile_filter *filter, const struct profile *profile,
                            const struct profile_total *total);

/* Also true for lost time that is of no known process, since it may be theirs and tells nothing. */
bool profile_total_is_owned_by(const struct profile *profile, const struct profile_total *total,
                               uint32_t user);
