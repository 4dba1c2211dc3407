/* Hides what a user's waits show of other users' processes. */
#pragma once

#include "lib/profile/profile.h"

/*
 * Returns a sealed profile in which PROFILE_OUTSIDE stands for each waker of another user, and for
 * each service of another user that took a CPU.
 */
struct profile *profile_hide_other_users(const struct profile *profile);
