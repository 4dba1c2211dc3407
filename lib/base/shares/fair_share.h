/*
 * Divides a resource with max-min fairness. A demand below an equal part is met in full, and the
 * larger demands split the remainder equally.
 */
#pragma once

#include "lib/base/vector.h"

struct demand_list {
    VECTOR_FIELDS(double);
};

/* The most that each may have for all to fit, or INFINITY if they do. It sorts the list. */
double fair_share(struct demand_list *demands, double room);
