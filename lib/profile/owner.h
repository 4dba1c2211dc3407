/* What one user may see of another's stacks. */
#pragma once

#include "lib/profile/profile.h"

/* The label of a wait whose waker, and so the inner part of its stack, belongs to someone else. */
#define PROFILE_WAKER_KEY "woken_by"
#define PROFILE_OTHER_USER "another user"

/* Returns a sealed profile in which PROFILE_OUTSIDE stands for each waker of another user. */
struct profile *profile_hide_others_wakers(const struct profile *profile);
