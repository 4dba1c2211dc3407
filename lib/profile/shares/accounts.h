/*
 * Divides a profile's space fairly: first among tenants, and then among each tenant's programs. An
 * account holds one program's totals and their cost. Any that needs less than an equal part gets
 * all that it needs, and the others split the rest equally.
 */
#pragma once

#include "lib/profile/tenant.h"

/* The programs with the most samples get an account each. A tenant's other programs share one. */
#define ACCOUNTS_PROGRAM_LIMIT 1024

struct account {
    /* Strings in `names`. The key ends after these. `program` is 0 for the shared account. */
    uint32_t tenant;
    uint32_t program;
    /* In entries. */
    double cost;
    double allowance;
    /* Indices in the profile. */
    VECTOR(uint32_t) totals;
};

struct accounts {
    struct string_table names;
    TABLE(struct account) table;
    double cost;
    /* By total. */
    float *costs;
};

#define AUTO_ACCOUNTS CLEANUP(accounts_deinit)

/* Puts each of the profile's totals in an account. */
void accounts_init(struct accounts *accounts, const struct profile *profile);
void accounts_deinit(struct accounts *accounts);

/* Call one of these, once. They set allowances so that all fit in `room`, or each tenant in
 * `share`. */
void accounts_divide(struct accounts *accounts, double room);
void accounts_allow(struct accounts *accounts, double share);

/* The program, or for a shared account, the tenant. */
const char *accounts_name(const struct accounts *accounts, const struct account *account);
