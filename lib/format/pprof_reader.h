/* Reads pprof, plain or under gzip, from any writer. The bytes are untrusted. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/profile/profile.h"

#define PPROF_SIZE_LIMIT (256U << 20)

/*
 * Adds the file's default column, which must be a time, to a profile that is being built. Returns
 * NULL, or what is wrong with the file, in which case part of it may have been added.
 */
const char *pprof_read(struct cursor bytes, struct profile *profile);
