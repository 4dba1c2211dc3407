/*
 * Measures how much space a profile takes, and how much of that each total causes. The unit is one
 * table entry. Deep stacks cost extra, because every file format writes out each total's stack.
 */
#pragma once

#include "lib/profile/profile.h"

#define COSTS_FRAMES_PER_ENTRY 32

/* Its entries, and the extra for depth. */
size_t profile_weight(const struct profile *profile);

/* An upper estimate of the bytes that it takes to merge it and write it, but for a call tree. */
size_t profile_working_size(const struct profile *profile);

/* By stack, how many frames it has. For the caller to free. */
uint32_t *profile_stack_depths(const struct profile *profile);

/*
 * By total, its part of the weight. For the caller to free. Totals that share an entry split its
 * cost, and an entry that no total uses costs nothing.
 */
float *profile_total_costs(const struct profile *profile);
