#include "lib/base/shares/time_shares.h"

#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/macros.h"
#include "lib/base/memory.h"

struct time_account {
    uint64_t tenant;
    uint64_t drained_at;
};

void time_shares_forget(struct time_shares *shares, uint64_t tenant)
{
    free(map_get(&shares->accounts, tenant));
    map_remove(&shares->accounts, tenant);
}

static void forget_drained(struct time_shares *shares, uint64_t now)
{
    struct time_account *account;

    map_for_each(&shares->accounts, account) {
        if (account->drained_at <= now)
            time_shares_forget(shares, account->tenant);
    }
}

void time_shares_deinit(struct time_shares *shares)
{
    map_deinit_with_values(&shares->accounts);
}

void time_shares_charge(struct time_shares *shares, uint64_t tenant, uint64_t time, uint64_t now)
{
    uint64_t used = MINIMUM(time_shares_used(shares, tenant, now) + time, shares->limit);

    if (now >= shares->next_sweep) {
        forget_drained(shares, now);
        shares->next_sweep = now + SECOND;
    }

    struct time_account *account = map_get(&shares->accounts, tenant);
    if (!account) {
        account = NEW(struct time_account);
        map_set(&shares->accounts, tenant, account);
    }
    *account = (struct time_account){tenant, now + used * shares->drain_ratio};
}

uint64_t time_shares_used(const struct time_shares *shares, uint64_t tenant, uint64_t now)
{
    const struct time_account *account = map_get(&shares->accounts, tenant);

    return account && account->drained_at > now ? (account->drained_at - now) / shares->drain_ratio
                                                : 0;
}
