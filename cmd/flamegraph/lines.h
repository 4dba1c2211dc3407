/* Implements --lines, which shows each source line of a function as a function of its own. */
#pragma once

#include "lib/profile/profile.h"

bool lines_are_in(const struct profile *profile);

/* Returns a sealed copy, in which each function that has a line is called "NAME FILE:LINE". */
struct profile *lines_add_to_names(const struct profile *profile);
