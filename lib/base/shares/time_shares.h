/*
 * Tracks how much of a shared resource's time each tenant has recently used. Each tenant's usage
 * drains away as time passes, as in a leaky bucket, so it is zero for a tenant that stays under its
 * share. One thread at a time.
 */
#pragma once

#include "lib/base/hash/map.h"

/* Set the first two fields, and zero the rest. */
struct time_shares {
    /* A second of use drains in this many seconds. */
    unsigned drain_ratio;
    /* Use beyond this is not remembered. */
    uint64_t limit;

    /* By tenant, struct time_account. */
    struct map accounts;
    uint64_t next_sweep;
};

void time_shares_deinit(struct time_shares *shares);

void time_shares_charge(struct time_shares *shares, uint64_t tenant, uint64_t time, uint64_t now);
uint64_t time_shares_used(const struct time_shares *shares, uint64_t tenant, uint64_t now);
void time_shares_forget(struct time_shares *shares, uint64_t tenant);
