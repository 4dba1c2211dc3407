/*
 * Counts the memory that GPU clients use, by tenant. shedding.h keeps it within the limit. Main
 * thread only.
 */
#pragma once

#include "daemon/collector/pipeline/sample.h"
#include "lib/base/hash/map.h"

#define GPU_BUDGET_LIMIT (64U << 20)

/*
 * Memory is shed only between clients' turns. Meanwhile a tenant may take the total past the limit
 * by this, or by half of it if the tenant has more than its share.
 */
#define GPU_BUDGET_OVERDRAFT (8U << 20)

/* A zeroed one is ready. */
struct gpu_budget {
    struct map tenants;
    size_t bytes;
};

/* The clients that have one key (process/tenants.h). */
struct gpu_tenant {
    struct gpu_budget *budget;
    uint64_t key;
    size_t client_count;
    /* During a reading, how many of them have something to be done. */
    size_t busy_count;
    size_t bytes;
};

/* One client's. */
struct gpu_account {
    struct gpu_tenant *tenant;
    size_t bytes;
};

/* NULL if it has no client. */
const struct gpu_tenant *gpu_budget_tenant_of(const struct gpu_budget *budget, uint64_t key);

/* Shares are equal, so this is the one furthest over its own. NULL if there is none. */
const struct gpu_tenant *gpu_budget_largest_tenant(const struct gpu_budget *budget);

void gpu_account_init(struct gpu_account *account, struct gpu_budget *budget, uint64_t key);
void gpu_account_deinit(struct gpu_account *account);

/* Charges it to this tenant from now on. */
void gpu_account_move(struct gpu_account *account, uint64_t key);

void gpu_account_set(struct gpu_account *account, size_t bytes);

/* Adds to it, unless that would overdraw the budget too far. Returns whether it did. */
bool gpu_account_draw(struct gpu_account *account, size_t bytes);
