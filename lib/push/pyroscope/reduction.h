/* Reduces a window to fit Pyroscope's limits on label values and stack depth. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/push/pyroscope/series_plan.h"

/*
 * Returns a profile that is not yet sealed. Each total's first label is its `service`. Of memory,
 * it has only `alloc` and `heap`, each as two streams that are named after Go's columns.
 */
struct profile *reduction_make(const struct series_plan *plan, const struct profile *window);
