#include "daemon/collector/sources/gpu/budget.h"

#include <stdlib.h>

#include "lib/base/memory.h"

const struct gpu_tenant *gpu_budget_tenant_of(const struct gpu_budget *budget, uint64_t key)
{
    return map_get(&budget->tenants, key);
}

const struct gpu_tenant *gpu_budget_largest_tenant(const struct gpu_budget *budget)
{
    const struct gpu_tenant *largest = NULL;
    const struct gpu_tenant *tenant;

    map_for_each(&budget->tenants, tenant) {
        if (!largest || tenant->bytes > largest->bytes)
            largest = tenant;
    }
    return largest;
}

void gpu_account_init(struct gpu_account *account, struct gpu_budget *budget, uint64_t key)
{
    struct gpu_tenant *tenant = map_get(&budget->tenants, key);

    if (!tenant) {
        tenant = NEW(struct gpu_tenant);
        *tenant = (struct gpu_tenant){budget, key};
        map_set(&budget->tenants, tenant->key, tenant);
    }
    tenant->client_count++;
    *account = (struct gpu_account){tenant};
}

void gpu_account_deinit(struct gpu_account *account)
{
    struct gpu_tenant *tenant = account->tenant;

    gpu_account_set(account, 0);
    if (--tenant->client_count > 0)
        return;

    map_remove(&tenant->budget->tenants, tenant->key);
    if (tenant->budget->tenants.count == 0)
        map_deinit(&tenant->budget->tenants);
    free(tenant);
}

void gpu_account_move(struct gpu_account *account, uint64_t key)
{
    struct gpu_account old = *account;

    gpu_account_init(account, old.tenant->budget, key);
    gpu_account_set(account, old.bytes);
    gpu_account_deinit(&old);
}

void gpu_account_set(struct gpu_account *account, size_t bytes)
{
    account->tenant->bytes += bytes - account->bytes;
    account->tenant->budget->bytes += bytes - account->bytes;
    account->bytes = bytes;
}

bool gpu_account_draw(struct gpu_account *account, size_t bytes)
{
    const struct gpu_budget *budget = account->tenant->budget;
    bool is_over_share = account->tenant->bytes * budget->tenants.count > GPU_BUDGET_LIMIT;
    size_t overdraft = is_over_share ? GPU_BUDGET_OVERDRAFT / 2 : GPU_BUDGET_OVERDRAFT;
    bool is_spent = budget->bytes + bytes > GPU_BUDGET_LIMIT + overdraft;

    if (!is_spent)
        gpu_account_set(account, account->bytes + bytes);
    return !is_spent;
}
