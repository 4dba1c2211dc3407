/* Divides room so that whoever needs less than an equal part gets it, and the rest get the same. */
#pragma once

#include "lib/base/vector.h"

struct demand_list {
    VECTOR_FIELDS(double);
};

/* The most that each may have for all to fit, or INFINITY if they do. It sorts the list. */
double fair_share(struct demand_list *demands, double room);
