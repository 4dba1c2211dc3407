/* What one user may see of another's stacks. */
#pragma once

#include "lib/profile/profile.h"

/* Returns a sealed profile in which PROFILE_OUTSIDE stands for each waker of another user. */
struct profile *profile_hide_others_wakers(const struct profile *profile);
