#include "lib/profile/shares/flood.h"

#include "lib/profile/shares/costs.h"

/* A runaway stack has more frames than this, and costs more entries than this. */
#define RUNAWAY_SIZE 256

/* Others are at work if they use this part of one CPU. */
#define WORKING_LOAD 0.1

struct usage {
    double cost;
    double runaway_cost;
    double cpu_time;
};

static void add_usage(struct usage *sum, struct usage part)
{
    sum->cost += part.cost;
    sum->runaway_cost += part.runaway_cost;
    sum->cpu_time += part.cpu_time;
}

static struct usage measure(const struct account *account, const struct profile *profile,
                            const float *costs, const uint32_t *depths)
{
    struct usage usage = {account->cost};

    vector_for_each(&account->totals, index) {
        const struct profile_total *total = &profile->totals.items[*index];
        const char *type = profile_string(profile, profile->streams.items[total->stream].type);

        if (total->loss == LOSS_OVER_SHARE || total->loss == LOSS_PROFILE_FULL ||
            (depths[total->stack] > RUNAWAY_SIZE && costs[*index] > RUNAWAY_SIZE))
            usage.runaway_cost += costs[*index];
        if (strcmp(type, PROFILE_TYPE_CPU) == 0)
            usage.cpu_time += (double)total->value;
    }
    return usage;
}

static bool floods(struct usage own, struct usage all, const struct profile *profile)
{
    double length = (double)(profile->end - profile->begin);

    if (own.runaway_cost > all.cost / 2)
        return true;
    return own.cost > all.cost / 2 && all.cpu_time - own.cpu_time > WORKING_LOAD * length &&
           own.cost / all.cost > 2 * own.cpu_time / all.cpu_time;
}

bool flood_divide(struct accounts *accounts, const struct profile *profile, double room)
{
    AUTO_FREE uint32_t *depths = profile_stack_depths(profile);
    AUTO_FREE struct usage *tenants = NEW_ARRAY(struct usage, accounts->names.offsets.count);
    struct usage largest = {0};
    struct usage all = {0};
    uint32_t tenant = 0;

    profile_for_each(&accounts->table, account) {
        struct usage usage = measure(account, profile, accounts->costs, depths);

        add_usage(&all, usage);
        add_usage(&tenants[account->tenant], usage);
        if (usage.cost > largest.cost)
            largest = usage;
        if (tenants[account->tenant].cost > tenants[tenant].cost)
            tenant = account->tenant;
    }

    /* Only the largest can hold over half, and such a program belongs to the largest tenant. */
    struct usage suspect = floods(largest, all, profile) ? largest : tenants[tenant];
    if (!floods(suspect, all, profile))
        return false;

    double others = all.cost - suspect.cost;
    double siblings = tenants[tenant].cost - suspect.cost;
    accounts_allow(accounts, MAXIMUM(room - others, others + 1) + siblings);
    return true;
}
