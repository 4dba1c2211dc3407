/* Puts two profiles side by side in one, so that the stacks they share are the same stacks. */
#pragma once

#include "lib/profile/profile.h"

/*
 * Returns a sealed profile with the range, incidents and N streams of `profile`, followed by N
 * more: stream N + i holds what `base` has of the type of stream i.
 */
struct profile *profile_pair(const struct profile *profile, const struct profile *base);
