/*
 * Simulated tenants for tests of budgets: adds their samples to a profile, and measures what
 * remains.
 */
#pragma once

#include "lib/profile/builder.h"

#define TEST_SAMPLE_VALUE 1000

struct test_tenant {
    const char *service;
    uint32_t user;
    /* Its stacks are random paths of this length through two functions. */
    uint32_t depth;
    /* How many it has of each. 0 counts as 1. */
    uint32_t threads;
    uint32_t processes;
    uint32_t programs;
    const char *cgroup;
};

struct test_remains {
    uint64_t samples;
    uint64_t value;
    /* Samples with all their frames, with a `tid`, and with a real `pid`. */
    uint64_t whole;
    uint64_t with_thread;
    uint64_t with_process;
    uint64_t by_reason[LOSS_COUNT];
};

void test_tenant_add(struct profile *profile, struct test_tenant tenant, uint32_t samples,
                     uint64_t *seed);

/* Asserts that each of its stacks is whole or starts with its loss's marker. */
struct test_remains test_tenant_remains(const struct profile *profile, struct test_tenant tenant);

/* The deepest cut that an overrun names this tenant for. */
enum overrun_cut test_tenant_cut(const struct profile *profile, const char *name);

void test_tenant_assert_untouched(const struct profile *profile, struct test_tenant tenant,
                                  uint64_t samples);
