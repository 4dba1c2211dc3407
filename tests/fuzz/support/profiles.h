/* Helpers for harnesses whose parser produces a profile. */
#pragma once

#include "lib/profile/profile.h"

/* A sealed profile with two streams, and something in every table. */
struct profile *fuzz_example_profile(void);

/* Requires every index to be in range, and each parent to come before its child. */
void fuzz_check_profile(const struct profile *profile);

/* The values of one stream added up, or with 0, of them all. */
uint64_t fuzz_profile_total(const struct profile *profile, uint32_t stream);

/* Writes the first stream in one of the formats, and requires the result to be well formed. */
void fuzz_check_output(const struct profile *profile, size_t choice);
