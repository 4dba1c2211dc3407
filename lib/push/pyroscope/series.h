/*
 * Converts a window to Pyroscope series, one for each type and service, split into parts that fit
 * the server's limits. The same window and plan always give the same parts in the same order. No
 * part has a total of 0.
 */
#pragma once

#include "lib/profile/profile.h"
#include "lib/push/parts.h"
#include "lib/push/pyroscope/series_plan.h"

void series_build(const struct series_plan *plan, const struct profile *window,
                  struct push_parts *parts);
