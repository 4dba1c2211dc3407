/* Changes or removes one label throughout a profile. */
#pragma once

#include "lib/profile/profile.h"

struct label_edit {
    const char *key;
    /* The text to change, or NULL for any value. */
    const char *from;
    /* NULL removes the label. */
    const char *to;
};

/* Returns a sealed profile with the same stacks and amounts. */
struct profile *profile_relabel(const struct profile *profile, struct label_edit edit);

/* Whether any total has a label with this key. */
bool profile_has_label(const struct profile *profile, const char *key);
