/*
 * Limits the memory and CPU time spent on reading processes' mappings from /proc. A zeroed budget
 * is ready to use. Any thread may call these functions.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/clock.h"

/* Each reading has this much to itself. It may take more from a pool, up to half of that. */
#define MAPS_OWN_SIZE (96U << 10)
#define MAPS_POOL_SIZE (8U << 20)

/* A tenant may spend 2 s of CPU time on reading again what was shed, and then 2% of a core. */
#define MAPS_TIME_FACTOR 50
#define MAPS_CREDIT (2 * SECOND)
#define MAPS_ACCOUNT_COUNT 251

struct maps_budget {
    atomic_size_t pooled;
    /* By a tenant's key: when it will have paid for its readings. */
    _Atomic uint64_t paid_at[MAPS_ACCOUNT_COUNT];
};

/* Adds `size` to what a reading holds, unless there is no room. */
bool maps_budget_take(struct maps_budget *budget, size_t *held, size_t size);
void maps_budget_give_back(struct maps_budget *budget, size_t held);

bool maps_budget_has_time(const struct maps_budget *budget, uint64_t tenant, uint64_t now);
void maps_budget_spend(struct maps_budget *budget, uint64_t tenant, uint64_t time, uint64_t now);
