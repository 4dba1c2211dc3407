#include "daemon/collector/process/maps_budget.h"

static size_t pooled_part(size_t held)
{
    return held > MAPS_OWN_SIZE ? held - MAPS_OWN_SIZE : 0;
}

bool maps_budget_take(struct maps_budget *budget, size_t *held, size_t size)
{
    size_t needed = pooled_part(*held + size) - pooled_part(*held);

    if (*held + size > MAPS_POOL_SIZE / 2)
        return false;
    if (needed > 0 && atomic_fetch_add(&budget->pooled, needed) + needed > MAPS_POOL_SIZE) {
        budget->pooled -= needed;
        return false;
    }
    *held += size;
    return true;
}

void maps_budget_give_back(struct maps_budget *budget, size_t held)
{
    budget->pooled -= pooled_part(held);
}

bool maps_budget_has_time(const struct maps_budget *budget, uint64_t tenant, uint64_t now)
{
    return budget->paid_at[tenant % MAPS_ACCOUNT_COUNT] < now + MAPS_CREDIT * MAPS_TIME_FACTOR;
}

void maps_budget_spend(struct maps_budget *budget, uint64_t tenant, uint64_t time, uint64_t now)
{
    _Atomic uint64_t *paid_at = &budget->paid_at[tenant % MAPS_ACCOUNT_COUNT];

    if (*paid_at < now)
        *paid_at = now;
    *paid_at += time * MAPS_TIME_FACTOR;
}
