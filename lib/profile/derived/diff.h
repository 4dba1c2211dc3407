/* Combines a profile and its base into one profile, so that equal stacks get the same index. */
#pragma once

#include "lib/profile/profile.h"

/*
 * Returns a sealed profile with the range, incidents and N streams of `profile`, followed by N
 * more: stream N + i holds what `base` has of the type of stream i.
 */
struct profile *profile_pair(const struct profile *profile, const struct profile *base);
