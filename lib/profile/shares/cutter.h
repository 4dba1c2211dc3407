/*
 * Copies one account's totals (accounts.h) in as much detail as its allowance permits. Every count
 * and value is kept. A stack that loses frames gets a marker at its root, and lost labels are
 * counted as an incident.
 */
#pragma once

#include "lib/profile/copier.h"
#include "lib/profile/shares/accounts.h"

/* One value of a label. The key ends before `samples`. */
struct label_value {
    uint32_t key;
    uint32_t text;
    uint32_t number;
    uint32_t padding;
    uint64_t samples;
    /* How many of the key's values come before it, by samples. */
    uint64_t rank;
};

struct cutter {
    struct profile_copier *copier;
    /* By stack in the source. */
    uint32_t *depths;
    /* For trials. It takes every frame to be copied already, at the same index. */
    struct profile_copier trial;

    /* The rest is for one pass over an account. An item is marked with the pass that last saw it.
     */
    uint32_t pass;
    uint32_t *stack_passes;
    uint32_t *frame_passes;
    uint32_t *symbol_passes;
    uint32_t *label_passes;
    uint32_t *cut_labels;
    TABLE(struct label_value) values;
    VECTOR(uint32_t) path;
};

#define AUTO_CUTTER CLEANUP(cutter_deinit)

/* The copier's target must come from profile_create_like. */
void cutter_init(struct cutter *cutter, struct profile_copier *copier);
void cutter_deinit(struct cutter *cutter);

/* Returns what was lost. If even the least detail is above the allowance, that is what it copies.
 */
enum overrun_cut cutter_copy(struct cutter *cutter, const struct account *account);
