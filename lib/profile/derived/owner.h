/* Hides the stacks of other users' wakers, which a user is not allowed to see. */
#pragma once

#include "lib/profile/profile.h"

/* Returns a sealed profile in which PROFILE_OUTSIDE stands for each waker of another user. */
struct profile *profile_hide_others_wakers(const struct profile *profile);
