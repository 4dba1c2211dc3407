/* Copies a profile, keeping only some of its totals. Each function returns a sealed profile. */
#pragma once

#include <regex.h>

#include "lib/profile/profile.h"

/*
 * Keeps the stacks that have a function that `focus` matches, and none that `ignore` does. Either
 * may be NULL. A process's name counts as a function, as it does in folded text.
 */
struct profile *profile_focus(const struct profile *profile, const regex_t *focus,
                              const regex_t *ignore);

/* Leaves kernel threads out of the streams that are about waiting. */
struct profile *profile_without_idle_kernel(const struct profile *profile);
