/* Small profiles for tests, written and read as text. */
#pragma once

#include "lib/profile/builder.h"

/* An open profile with one stream, whose index is 1. */
struct profile *test_profile_create(void);

/* Adds one sample of `value`. Frames in `stack` are separated by '>', and `comm` may be NULL. */
void test_profile_add(struct profile *profile, const char *comm, uint32_t pid, const char *stack,
                      uint64_t value);

struct profile *test_profile_random(uint64_t *seed);

/* For the caller to free. */
char *test_profile_format(const struct profile *profile, const char *format);

uint64_t test_profile_total(const struct profile *profile);
