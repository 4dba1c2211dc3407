#include "lib/base/shares/fair_share.h"

#include <math.h>

static int compare_demands(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

double fair_share(struct demand_list *demands, double room)
{
    vector_sort(demands, compare_demands);
    for (size_t i = 0; i < demands->count; i++) {
        double share = room / (double)(demands->count - i);

        if (demands->items[i] > share)
            return share;
        room -= demands->items[i];
    }
    return INFINITY;
}
