#include "lib/profile/shares/shares.h"

#include "lib/profile/builder.h"
#include "lib/profile/overrun.h"
#include "lib/profile/shares/costs.h"
#include "lib/profile/shares/cutter.h"
#include "lib/profile/shares/flood.h"

/* A cut leaves some room, so that a profile that keeps growing is not cut at every step. */
#define FILL_AFTER_CUT 0.75

/* What a cut tenant shared with others falls to them, so one round may not be enough. */
#define ROUND_LIMIT 3

/* A cut changes the mix of entries, and so how many bytes their weight stands for. */
#define SIZE_ROUND_LIMIT 4

/* It also leaves out the entries that no total uses. */
static struct profile *copy_within_shares(const struct profile *profile,
                                          const struct accounts *accounts, const char *resource)
{
    struct profile *result = profile_create_like(profile);
    AUTO_COPIER struct profile_copier copier;
    AUTO_CUTTER struct cutter cutter;

    profile_copier_init(&copier, result, profile);
    cutter_init(&cutter, &copier);
    profile_for_each(&accounts->table, account) {
        if (account->cost > account->allowance) {
            enum overrun_cut cut = cutter_copy(&cutter, account);

            if (cut)
                profile_add_overrun(result, accounts_name(accounts, account), resource, cut);
            continue;
        }

        vector_for_each(&account->totals, index)
            profile_add_total(result, profile_copy_total(&copier, profile->totals.items[*index]));
    }
    return result;
}

struct profile *profile_shrink(const struct profile *profile, struct profile_budget budget)
{
    struct profile *result = NULL;

    for (int round = 0; round < ROUND_LIMIT && profile_weight(profile) > budget.weight; round++) {
        AUTO_ACCOUNTS struct accounts accounts;
        double room = (double)budget.weight;

        accounts_init(&accounts, profile);
        room *= accounts.cost > room ? FILL_AFTER_CUT : 1;
        if (!budget.only_flooder)
            accounts_divide(&accounts, room);
        else if (!flood_divide(&accounts, profile, room))
            break;

        struct profile *smaller = copy_within_shares(profile, &accounts, budget.resource);
        profile_release(result);
        profile = result = smaller;
    }
    return result;
}

/* The weight at which something that grows with it falls from `size` to `room`. */
static size_t weight_for(const struct profile *profile, size_t size, size_t room)
{
    return (size_t)((double)profile_weight(profile) * (double)room / (double)size);
}

struct profile *profile_within_bytes(struct profile *profile, size_t bytes, const char *resource,
                                     bool only_flooder)
{
    if (profile_bytes(profile) <= bytes)
        return profile_retain(profile);

    size_t weight = weight_for(profile, profile_bytes(profile), bytes);
    struct profile *smaller =
        profile_shrink(profile, (struct profile_budget){weight, resource, only_flooder});
    return smaller ? profile_seal(smaller) : profile_retain(profile);
}

void profile_cut_to_size(struct profile **profile, size_t size, const char *resource)
{
    for (int round = 0; round < SIZE_ROUND_LIMIT && profile_working_size(*profile) > size;
         round++) {
        size_t weight = weight_for(*profile, profile_working_size(*profile), size);
        struct profile *smaller =
            profile_shrink(*profile, (struct profile_budget){weight, resource});

        if (!smaller)
            break;
        smaller->entry_limit = (*profile)->entry_limit;
        profile_release(*profile);
        *profile = smaller;
    }
}

static void shrink_in_place(struct profile *profile, struct profile_budget budget)
{
    /* No stack is deeper than the table is long. This spares most profiles the weighing. */
    size_t most_frames = profile->totals.count * profile->stacks.count;
    if (profile_entries(profile) + most_frames / COSTS_FRAMES_PER_ENTRY <= budget.weight)
        return;

    AUTO_PROFILE struct profile *smaller = profile_shrink(profile, budget);
    if (!smaller)
        return;

    struct profile larger = *profile;
    *profile = *smaller;
    *smaller = larger;
    smaller->references = 1;
    profile->references = larger.references;
    profile->entry_limit = larger.entry_limit;
}

void profile_fit(struct profile *profile, size_t weight, const char *resource)
{
    shrink_in_place(profile, (struct profile_budget){weight, resource});
}

void profile_stem_flood(struct profile *profile, size_t weight, const char *resource)
{
    shrink_in_place(profile, (struct profile_budget){weight, resource, .only_flooder = true});
}
