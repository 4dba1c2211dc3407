/* Reduces a window to fit Pyroscope's limits on label values and stack depth. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/push/pyroscope/series_plan.h"

/* Returns a sealed profile. Each total's first label is its `service`. */
struct profile *reduction_make(const struct series_plan *plan, const struct profile *window);
