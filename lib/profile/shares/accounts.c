#include "lib/profile/shares/accounts.h"

#include "lib/base/shares/fair_share.h"
#include "lib/profile/overrun.h"
#include "lib/profile/shares/costs.h"

struct program {
    uint32_t tenant;
    uint32_t name;
    uint64_t samples;
    uint32_t account;
};

struct programs {
    TABLE(struct program) table;
    /* By set of labels, an index in the table. */
    uint32_t *of_labels;
};

static uint32_t find_program(struct programs *programs, struct string_table *names,
                             const struct profile *profile, uint32_t labels)
{
    struct tenant_labels read = tenant_read_labels(profile, labels);
    struct program program = {string_table_intern(names, tenant_name(&read).text),
                              string_table_intern(names, read.program)};

    return table_intern(&programs->table, &program);
}

static void list_programs(struct programs *programs, struct string_table *names,
                          const struct profile *profile)
{
    profile_for_each(&profile->totals, total) {
        uint32_t *index = &programs->of_labels[total->labels];

        if (!*index)
            *index = find_program(programs, names, profile, total->labels);
        programs->table.items[*index].samples += total->count;
    }
}

static int compare_samples(const void *left, const void *right)
{
    const struct program *first = *(struct program *const *)left;
    const struct program *second = *(struct program *const *)right;

    return (first->samples < second->samples) - (first->samples > second->samples);
}

/* Tenants that have none of the leading programs share one account, which bounds their number. */
static void open_accounts(struct accounts *accounts, struct programs *programs)
{
    uint32_t others = string_table_intern(&accounts->names, OVERRUN_OTHERS);
    AUTO_FREE bool *is_open = NEW_ARRAY(bool, accounts->names.offsets.count);
    AUTO_VECTOR VECTOR(struct program *) ranked = {0};

    for (size_t i = 1; i < programs->table.count; i++)
        vector_push(&ranked, &programs->table.items[i]);
    vector_sort(&ranked, compare_samples);

    for (size_t rank = 0; rank < ranked.count; rank++) {
        struct program *program = ranked.items[rank];
        struct account account = {program->tenant, program->name};

        if (rank < ACCOUNTS_PROGRAM_LIMIT)
            is_open[program->tenant] = true;
        else
            account = (struct account){is_open[program->tenant] ? program->tenant : others};
        program->account = table_intern(&accounts->table, &account);
    }
}

void accounts_init(struct accounts *accounts, const struct profile *profile)
{
    float *costs = profile_total_costs(profile);
    AUTO_FREE uint32_t *of_labels = NEW_ARRAY(uint32_t, profile->labels.count);
    struct programs programs = {.of_labels = of_labels};

    *accounts = (struct accounts){.costs = costs};
    string_table_init(&accounts->names);
    table_init_keyed(&accounts->table, offsetof(struct account, cost));
    table_init_keyed(&programs.table, offsetof(struct program, samples));
    list_programs(&programs, &accounts->names, profile);
    open_accounts(accounts, &programs);

    for (uint32_t i = 1; i < profile->totals.count; i++) {
        uint32_t program = of_labels[profile->totals.items[i].labels];
        struct account *account = &accounts->table.items[programs.table.items[program].account];

        vector_push(&account->totals, i);
        account->cost += costs[i];
        accounts->cost += costs[i];
    }
    table_deinit(&programs.table);
}

void accounts_deinit(struct accounts *accounts)
{
    for (size_t i = 1; i < accounts->table.count; i++)
        vector_deinit(&accounts->table.items[i].totals);
    table_deinit(&accounts->table);
    string_table_deinit(&accounts->names);
    free(accounts->costs);
}

static void divide_within(struct accounts *accounts, uint32_t tenant, double room)
{
    AUTO_VECTOR struct demand_list costs = {0};

    profile_for_each(&accounts->table, account) {
        if (account->tenant == tenant)
            vector_push(&costs, account->cost);
    }

    double share = fair_share(&costs, room);
    for (size_t i = 1; i < accounts->table.count; i++) {
        if (accounts->table.items[i].tenant == tenant)
            accounts->table.items[i].allowance = share;
    }
}

void accounts_allow(struct accounts *accounts, double share)
{
    profile_for_each(&accounts->table, account) {
        if (account->allowance == 0)
            divide_within(accounts, account->tenant, share);
    }
}

void accounts_divide(struct accounts *accounts, double room)
{
    AUTO_FREE double *by_tenant = NEW_ARRAY(double, accounts->names.offsets.count);
    AUTO_VECTOR struct demand_list costs = {0};

    profile_for_each(&accounts->table, account)
        by_tenant[account->tenant] += account->cost;
    for (size_t i = 0; i < accounts->names.offsets.count; i++) {
        if (by_tenant[i] > 0)
            vector_push(&costs, by_tenant[i]);
    }
    accounts_allow(accounts, fair_share(&costs, room));
}

const char *accounts_name(const struct accounts *accounts, const struct account *account)
{
    return string_table_get(&accounts->names, account->program ?: account->tenant);
}
