#include "tests/unit/support/tenants.h"

#include "lib/profile/filter.h"
#include "tests/unit/support/test.h"

static uint32_t add_labels(struct profile *profile, struct test_tenant tenant, uint64_t *seed)
{
    uint32_t pid = 1 + random_below(seed, tenant.processes ?: 1);
    AUTO_FREE char *program =
        tenant.programs ? memory_format("%s%u", tenant.service, random_below(seed, tenant.programs))
                        : memory_copy_string(tenant.service);
    uint32_t labels = profile_add_number_label(profile, 0, "pid", pid);

    labels = profile_add_number_label(profile, labels, PROFILE_OWNER_KEY, tenant.user);
    labels = profile_add_label(profile, labels, "comm", program);
    labels = profile_add_label(profile, labels, "service", program);
    labels = profile_add_label(profile, labels, "cgroup", tenant.cgroup);
    return profile_add_number_label(profile, labels, "tid",
                                    pid + random_below(seed, tenant.threads ?: 1));
}

void test_tenant_add(struct profile *profile, struct test_tenant tenant, uint32_t samples,
                     uint64_t *seed)
{
    AUTO_FREE char *left = memory_format("%s_left", tenant.service);
    AUTO_FREE char *right = memory_format("%s_right", tenant.service);
    uint32_t frames[] = {profile_add_named_frame(profile, FRAME_NATIVE, left),
                         profile_add_named_frame(profile, FRAME_NATIVE, right)};

    while (samples-- > 0) {
        struct profile_total total = {1, .labels = add_labels(profile, tenant, seed), .count = 1,
                                      .value = TEST_SAMPLE_VALUE};

        for (uint32_t depth = 0; depth < tenant.depth; depth++)
            total.stack = profile_add_stack(profile, total.stack, frames[random_below(seed, 2)]);
        profile_add_total(profile, total);
    }
}

static void check_stack(const struct profile *profile, const struct profile_total *total,
                        uint32_t whole_depth)
{
    uint32_t root = total->stack;
    uint32_t depth = 1;

    for (; profile->stacks.items[root].parent; root = profile->stacks.items[root].parent)
        depth++;

    uint32_t symbol = profile->frames.items[profile->stacks.items[root].frame].symbol;
    if (total->loss)
        assert_string_equal(profile_string(profile, profile->symbols.items[symbol].name),
                            loss_marker(total->loss).text);
    else
        assert_int_equal(depth, whole_depth);
}

/* It asks as a user would, so it also sees any lost time that a filter would let through. */
struct test_remains test_tenant_remains(const struct profile *profile, struct test_tenant tenant)
{
    struct profile_filter filter = {.has_owner = true, .owner = tenant.user};
    struct test_remains remains = {0};

    if (!tenant.programs)
        profile_filter_add(&filter, "service", tenant.service);
    profile_for_each(&profile->totals, total) {
        if (!profile_filter_accepts(&filter, profile, total))
            continue;

        check_stack(profile, total, tenant.depth);
        remains.samples += total->count;
        remains.value += total->value;
        remains.by_reason[total->loss] += total->count;
        remains.with_thread += profile_find_label(profile, total->labels, "tid") ? total->count : 0;
        remains.with_process +=
            profile_find_label(profile, total->labels, "pid")->text ? 0 : total->count;
    }
    remains.whole = remains.by_reason[LOSS_NONE];
    profile_filter_deinit(&filter);
    return remains;
}

enum overrun_cut test_tenant_cut(const struct profile *profile, const char *name)
{
    uint32_t cut = CUT_NONE;

    profile_for_each(&profile->overruns, overrun) {
        if (strcmp(profile_string(profile, overrun->tenant), name) == 0)
            cut = MAXIMUM(cut, overrun->cut);
    }
    return cut;
}

void test_tenant_assert_untouched(const struct profile *profile, struct test_tenant tenant,
                                  uint64_t samples)
{
    struct test_remains remains = test_tenant_remains(profile, tenant);

    assert_int_equal(remains.value, samples * TEST_SAMPLE_VALUE);
    assert_int_equal(remains.whole, samples);
    assert_int_equal(remains.with_thread, samples);
    assert_int_equal(remains.with_process, samples);
    assert_int_equal(test_tenant_cut(profile, tenant.service), CUT_NONE);
}
