/*
 * Shrinks a profile to fit a budget. The tenants that are furthest over their share lose detail:
 * first thread labels, then rare values of other labels, then outer frames, and finally whole
 * stacks. No tenant loses any time, and a tenant within its share loses nothing.
 */
#pragma once

#include "lib/profile/profile.h"

struct profile_budget {
    /* As profile_weight counts. */
    size_t weight;
    /* The resource that the result's overruns name. */
    const char *resource;
    /* Cut only a tenant that floods it (flood.h), even if it then stays above its budget. */
    bool only_flooder;
};

/* Returns a smaller copy, not yet sealed, or NULL if it fits or no tenant may be cut. */
struct profile *profile_shrink(const struct profile *profile, struct profile_budget budget);

/* Returns a reference to a sealed profile, or to a sealed copy of about this many profile_bytes. */
struct profile *profile_within_bytes(struct profile *profile, size_t bytes, const char *resource,
                                     bool only_flooder);

/* If profile_working_size is above `size`, replaces the profile with a smaller one, not sealed. */
void profile_cut_to_size(struct profile **profile, size_t size, const char *resource);

/* As profile_shrink, but in place, for a profile that is not sealed. Its indices may all change. */
void profile_fit(struct profile *profile, size_t weight, const char *resource);

/* As profile_fit, with `only_flooder`. */
void profile_stem_flood(struct profile *profile, size_t weight, const char *resource);
