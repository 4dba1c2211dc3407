#include "daemon/collector/sources/tasks/pace.h"

#include <stdbool.h>

#include "lib/base/shares/fair_share.h"

/* What a reading costs beside its own work, in messages and wake-ups. */
#define FIXED_COST (250 * 1000ULL)
/* Longer spans run across boundaries, or each request would add a reading of every process. */
#define LONGEST_CLIPPED_SPAN SECOND
#define POSTPONEMENT_LIMIT (2 * SECOND)

void pace_init(struct pace *pace, uint64_t begin, uint64_t shortest)
{
    *pace = (struct pace){begin, .cost = FIXED_COST, .shortest = shortest, .stretch = 1};
}

static double wanted_length(const struct pace *pace)
{
    return MAXIMUM((double)pace->shortest, (double)pace->cost / PACE_PROCESS_SHARE);
}

static uint64_t span_length(const struct pace *pace)
{
    return (uint64_t)(wanted_length(pace) * pace->stretch);
}

void pace_plan(struct pace *pace, uint64_t now, uint64_t boundary, double chance)
{
    uint64_t length = span_length(pace);

    /* If the last reading was late, this one catches up. */
    pace->end = MAXIMUM(pace->covered_until + length, now);
    if (length <= LONGEST_CLIPPED_SPAN)
        pace->end = MINIMUM(pace->end, boundary);
    pace->due =
        pace->covered_until + (uint64_t)(chance * (double)(pace->end - pace->covered_until));
}

/* A rise counts at once, so that a process cannot overspend by alternating its costs. */
static void note_cost(struct pace *pace, uint64_t cost)
{
    cost += FIXED_COST;
    pace->cost = cost > 4 * pace->cost ? cost : (3 * pace->cost + cost) / 4;
}

void pace_complete(struct pace *pace, uint64_t cost)
{
    note_cost(pace, cost);
    pace->covered_until = pace->end;
    pace->due = 0;
}

void pace_postpone(struct pace *pace, uint64_t now, uint64_t cost, double chance)
{
    uint64_t resumed = MAXIMUM(pace->end, now);

    note_cost(pace, cost);
    if (resumed - pace->covered_until > POSTPONEMENT_LIMIT)
        pace->covered_until = resumed;
    pace->end = resumed + span_length(pace);
    pace->due = resumed + (uint64_t)(chance * (double)(pace->end - resumed));
}

static int compare_tenants(const void *left, const void *right)
{
    return COMPARE((*(struct pace *const *)left)->tenant, (*(struct pace *const *)right)->tenant);
}

static bool begins_tenant(const struct pace_list *paces, size_t index)
{
    return index == 0 || paces->items[index]->tenant != paces->items[index - 1]->tenant;
}

void pace_share_out(struct pace_list *paces)
{
    AUTO_VECTOR struct demand_list demands = {0};
    AUTO_VECTOR struct demand_list sorted = {0};

    vector_sort(paces, compare_tenants);
    for (size_t i = 0; i < paces->count; i++) {
        if (begins_tenant(paces, i))
            vector_push(&demands, 0);
        demands.items[demands.count - 1] +=
            (double)paces->items[i]->cost / wanted_length(paces->items[i]);
    }

    vector_append(&sorted, demands.items, demands.count);
    double share = fair_share(&sorted, PACE_TOTAL_SHARE);
    for (size_t i = 0, tenant_count = 0; i < paces->count; i++) {
        tenant_count += begins_tenant(paces, i);
        paces->items[i]->stretch = MAXIMUM(demands.items[tenant_count - 1] / share, 1.0);
    }
}
