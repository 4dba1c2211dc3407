/* Copies a profile of waits, with its stacks changed for one reader. Each result is sealed. */
#pragma once

#include "lib/profile/waits/idle.h"

#define NAME_WAITING_FOR_WORK "[" WAITING_FOR_WORK "]"

/*
 * For a table of functions. Each stack loses the scheduler's frames, and ends with its blamed call
 * once more, so that this gets the self time. An idle stack becomes one marker.
 */
struct profile *profile_blame_own_code(const struct profile *profile);

/* For a picture. Each stack gets a root such as "[lock]" or NAME_WAITING_FOR_WORK. */
struct profile *profile_under_causes(const struct profile *profile);
