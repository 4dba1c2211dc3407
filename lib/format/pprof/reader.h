/*
 * Reads uncompressed pprof into a profile that is being built. The bytes are untrusted. After a
 * failure, the profile may contain part of the input.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/format/common/input_notes.h"
#include "lib/profile/derived/types.h"
#include "lib/profile/filter.h"
#include "lib/profile/profile.h"

/* Adds one column of any writer's file. Times become nanoseconds. */
bool pprof_read(struct cursor bytes, struct input *input, struct profile *profile);

/* A zeroed one wants everything. */
struct pprof_wanted {
    const struct profile_types *types;
    const struct profile_filter *filter;
};

/* What pprof_read_whole returns, having added nothing, for a file with none of the types. */
extern const char pprof_lacks_types[];

/* Adds what pprof_write_whole wrote. Returns NULL, or what is wrong with the bytes. */
const char *pprof_read_whole(struct cursor bytes, const struct pprof_wanted *wanted,
                             struct profile *profile);
