#include "daemon/collector/pipeline/budgets.h"

#include "lib/profile/builder.h"
#include "lib/profile/overrun.h"

/* Until this part of the total is in use, no one is charged, which saves a quiet host the work. */
#define UNCHARGED_DIVISOR 16

/* A holder's key has a hash of the tenant above one of the program, which is 0 for the tenant. */
#define TENANT_BITS (~(uint64_t)UINT32_MAX)

static const struct {
    /* It applies while a program holds less than this part of its limit. */
    double until;
    enum overrun_cut cut;
} details[] = {
    [DETAIL_WHOLE] = {0.5, CUT_NONE},
    [DETAIL_NO_THREAD] = {0.75, CUT_THREAD_LABELS},
    [DETAIL_INNER_FRAMES] = {1, CUT_OUTER_FRAMES},
    [DETAIL_PROCESS] = {2, CUT_STACKS},
    [DETAIL_PROGRAM] = {.cut = CUT_STACKS},
    [DETAIL_USER] = {.cut = CUT_STACKS},
};

void budgets_init(struct budgets *budgets, size_t total, const char *resource)
{
    *budgets = (struct budgets){total, resource};
}

void budgets_deinit(struct budgets *budgets)
{
    holdings_deinit(&budgets->holders);
}

static void charge(struct budgets *budgets, uint64_t program, ssize_t entries)
{
    holdings_change(&budgets->holders, program, entries);
    holdings_change(&budgets->holders, program & TENANT_BITS, entries);
}

void ledger_init(struct ledger *ledger, struct budgets *budgets)
{
    *ledger = (struct ledger){budgets};
    table_init_keyed(&ledger->charges, offsetof(struct charge, entries));
}

void ledger_deinit(struct ledger *ledger)
{
    profile_for_each(&ledger->charges, item)
        charge(ledger->budgets, item->holder, -(ssize_t)item->entries);
    ledger->budgets->used -= ledger->counted;
    table_deinit(&ledger->charges);
}

void ledger_restart(struct ledger *ledger)
{
    ledger_deinit(ledger);
    ledger_init(ledger, ledger->budgets);
}

void ledger_settle(struct ledger *ledger, const struct profile *profile)
{
    size_t entries = profile_entries(profile);
    size_t added = entries - MINIMUM(entries, ledger->counted);

    ledger->counted += added;
    ledger->budgets->used += added;
    if (ledger->payer && added > 0) {
        uint32_t index = table_intern(&ledger->charges, &(struct charge){ledger->payer});

        ledger->charges.items[index].entries += added;
        charge(ledger->budgets, ledger->payer, (ssize_t)added);
    }
    ledger->payer = 0;
}

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text)) ?: 1;
}

static enum detail choose_detail(const struct budgets *budgets, uint64_t program)
{
    double unused = (double)budgets->total - (double)budgets->used;
    double limit = 2 * (2 * unused - (double)holdings_of(&budgets->holders, program & TENANT_BITS));
    double held = (double)holdings_of(&budgets->holders, program);
    enum detail detail = DETAIL_WHOLE;

    if (limit <= 0)
        return DETAIL_USER;
    while (detail < DETAIL_PROGRAM && held >= limit * details[detail].until)
        detail++;
    return detail;
}

/* Settles, and returns whether what is added next has to be charged to someone. */
static bool begin_adding(struct ledger *ledger, const struct profile *profile)
{
    ledger_settle(ledger, profile);
    return ledger->budgets->used >= ledger->budgets->total / UNCHARGED_DIVISOR;
}

enum detail ledger_admit(struct ledger *ledger, struct profile *profile,
                         const struct tenant_labels *who)
{
    struct budgets *budgets = ledger->budgets;

    if (!begin_adding(ledger, profile))
        return DETAIL_WHOLE;

    struct tenant_name tenant = tenant_name(who);
    ledger->payer = hash_text(tenant.text) << 32 | hash_text(who->program);

    enum detail detail = choose_detail(budgets, ledger->payer);
    if (detail != DETAIL_WHOLE) {
        profile_add_overrun(profile, detail == DETAIL_USER ? tenant.text : who->program,
                            budgets->resource, details[detail].cut);
        profile->incidents[LOSS_LABELS_CUT] = 1;
    }
    return detail;
}

struct profile_total budgets_add_folded(struct profile *profile, const struct tenant_labels *who,
                                        enum detail detail)
{
    const char *program = detail == DETAIL_USER ? TENANT_OTHER_VALUE : who->program;
    uint32_t labels = profile_add_label(profile, 0, "pid", TENANT_OTHER_VALUE);

    if (who->user != TENANT_NO_USER)
        labels = profile_add_number_label(profile, labels, PROFILE_OWNER_KEY, who->user);
    labels = profile_add_label(profile, labels, "comm", TENANT_OTHER_VALUE);
    labels = profile_add_label(profile, labels, "service", program);
    if (detail != DETAIL_USER)
        labels = profile_add_label(profile, labels, "cgroup", who->cgroup);
    labels = profile_add_label(profile, labels, "container_id", who->container_id);

    return (struct profile_total){
        .stack = profile_add_loss_root(profile, LOSS_PROFILE_FULL),
        .labels = labels,
        .loss = LOSS_PROFILE_FULL,
    };
}

/* They are the last links of a set. */
static uint32_t drop_thread_labels(const struct profile *profile, uint32_t labels)
{
    const struct profile_label *links = profile->labels.items;

    while (labels && tenant_is_thread_key(profile_string(profile, links[labels].key)))
        labels = links[labels].parent;
    return labels;
}

static bool is_deeper_than(const struct profile *profile, uint32_t stack, uint32_t depth)
{
    for (; stack && depth > 0; depth--)
        stack = profile->stacks.items[stack].parent;
    return stack != 0;
}

struct profile_total ledger_copy_total(struct ledger *ledger, struct profile_copier *copier,
                                       struct profile_total total)
{
    if (!begin_adding(ledger, copier->target))
        return profile_copy_total(copier, total);

    struct tenant_labels who = tenant_read_labels(copier->source, total.labels);
    enum detail detail = ledger_admit(ledger, copier->target, &who);

    if (detail >= DETAIL_PROGRAM)
        return budgets_add_folded(copier->target, &who, detail);
    if (detail >= DETAIL_NO_THREAD)
        total.labels = drop_thread_labels(copier->source, total.labels);
    total.labels = profile_copy_labels(copier, total.labels);

    if (detail == DETAIL_PROCESS) {
        total.loss = LOSS_PROFILE_FULL;
        total.stack = profile_add_loss_root(copier->target, total.loss);
    } else if (detail == DETAIL_INNER_FRAMES &&
               is_deeper_than(copier->source, total.stack, BUDGETS_INNER_FRAMES)) {
        total.loss = LOSS_OVER_SHARE;
        total.stack =
            profile_copy_inner_frames(copier, total.stack, BUDGETS_INNER_FRAMES, total.loss);
    } else {
        total.stack = profile_copy_stack(copier, total.stack);
    }
    return total;
}
