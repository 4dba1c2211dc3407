/*
 * Counts how much of a resource each holder has, such as bytes by tenant. A zeroed struct is empty.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/hash/map.h"

struct holdings {
    size_t total;
    /* Only those that hold some. The values are amounts. */
    struct map by_holder;
};

static inline size_t holdings_of(const struct holdings *holdings, uint64_t holder)
{
    return (uintptr_t)map_get(&holdings->by_holder, holder);
}

static inline void holdings_change(struct holdings *holdings, uint64_t holder, ssize_t change)
{
    size_t amount = holdings_of(holdings, holder) + (size_t)change;

    holdings->total += (size_t)change;
    if (amount > 0)
        map_set(&holdings->by_holder, holder, (void *)amount);
    else
        map_remove(&holdings->by_holder, holder);
}

/* Whether `shared` is used up, and this holder has an equal part of it or more. */
static inline bool holdings_is_over_share(const struct holdings *holdings, uint64_t holder,
                                          size_t shared)
{
    return holdings->total >= shared &&
           holdings_of(holdings, holder) >= shared / holdings->by_holder.count;
}

/* Whether any holder might be refused by holdings_may_add. */
static inline bool holdings_is_short(const struct holdings *holdings, size_t limit)
{
    return holdings->total >= limit / 4 * 3;
}

/* The last quarter of a limit is only for those that are within their share of the rest. */
static inline bool holdings_may_add(const struct holdings *holdings, uint64_t holder, size_t limit)
{
    return holdings->total < limit && !holdings_is_over_share(holdings, holder, limit / 4 * 3);
}

static inline void holdings_deinit(struct holdings *holdings)
{
    map_deinit(&holdings->by_holder);
}
