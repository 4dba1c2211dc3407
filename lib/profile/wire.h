/*
 * Serializes a profile, to pass it between processes of the same build. The encoding is the tables'
 * in-memory layout, so it is never stored.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/profile/profile.h"

void profile_encode(const struct profile *profile, struct buffer *output);

/* Checks every index, and gives a sealed profile or -EBADMSG. */
int profile_decode(struct cursor *input, struct profile **profile);
