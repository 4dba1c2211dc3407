/*
 * Shares a total of table entries among the tenants that fill some profiles, as they fill them.
 *
 * A tenant may hold twice what is still free, and each of its programs twice what the tenant may
 * still take. So the largest meets its limit first, and there is always room for a smaller one. A
 * program that nears its limit gets less detail, but its time is always recorded. Main thread only.
 */
#pragma once

#include "lib/base/shares/holdings.h"
#include "lib/profile/copier.h"
#include "lib/profile/tenant.h"

/* From the most to the least. */
enum detail {
    DETAIL_WHOLE,
    DETAIL_NO_THREAD,
    /* Also only BUDGETS_INNER_FRAMES frames, under "[truncated: over its share]". */
    DETAIL_INNER_FRAMES,
    /* One total for each process, under "[lost: profile full]". */
    DETAIL_PROCESS,
    /* The same for each program, and at last for each user. */
    DETAIL_PROGRAM,
    DETAIL_USER,
};

#define BUDGETS_INNER_FRAMES 16

struct budgets {
    size_t total;
    const char *resource;
    size_t used;
    /* The entries of each tenant, and of each program. */
    struct holdings holders;
};

struct charge {
    uint64_t holder;
    size_t entries;
};

/* One profile's part of a budget. */
struct ledger {
    struct budgets *budgets;
    /* How many of its entries are in `used`. */
    size_t counted;
    /* Who was admitted last, and so pays for what has been added since. 0 for no one. */
    uint64_t payer;
    TABLE(struct charge) charges;
};

/* `resource` is what overruns call it. */
void budgets_init(struct budgets *budgets, size_t total, const char *resource);

/* Call it after ledger_deinit for each ledger. */
void budgets_deinit(struct budgets *budgets);

void ledger_init(struct ledger *ledger, struct budgets *budgets);

/* Gives the profile's entries back. */
void ledger_deinit(struct ledger *ledger);

/* The same, and starts again for a profile that takes its place. */
void ledger_restart(struct ledger *ledger);

/* Counts what the profile has gained. Call it when no more will be added. */
void ledger_settle(struct ledger *ledger, const struct profile *profile);

/* Call it before adding to the profile for a program. It notes any cut there as an overrun. */
enum detail ledger_admit(struct ledger *ledger, struct profile *profile,
                         const struct tenant_labels *who);

/* The stack and labels for DETAIL_PROGRAM or DETAIL_USER. */
struct profile_total budgets_add_folded(struct profile *profile, const struct tenant_labels *who,
                                        enum detail detail);

/* Admits a total of the copier's source, and copies its stack and labels in that detail. */
struct profile_total ledger_copy_total(struct ledger *ledger, struct profile_copier *copier,
                                       struct profile_total total);
