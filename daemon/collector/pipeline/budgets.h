/*
 * Shares a fixed number of profile table entries among tenants, while the profiles are still being
 * filled. A ledger records what one profile has used of a budget.
 *
 * A tenant may hold twice as many entries as are still free. Each of its programs may hold twice as
 * many as the tenant may still add. So the largest reaches its limit first, and there is always
 * space for a smaller one. A program that nears its limit is recorded in less detail, but its time
 * is always recorded. Main thread only.
 */
#pragma once

#include "lib/base/shares/holdings.h"
#include "lib/profile/copier.h"
#include "lib/profile/tenant.h"

/* Levels of detail, from the most to the least. */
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
