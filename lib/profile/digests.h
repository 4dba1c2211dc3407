/*
 * Hashes of what frames, stacks and sets of labels say, which are equal in any two profiles. A
 * frame's address is left out. Each function returns an array by index, for the caller to free.
 */
#pragma once

#include "lib/profile/profile.h"

uint64_t *profile_frame_digests(const struct profile *profile);
uint64_t *profile_stack_digests(const struct profile *profile);

/* The order of a set's labels does not matter. The ignored key may be NULL. */
uint64_t *profile_label_digests(const struct profile *profile, const char *ignored_key);
