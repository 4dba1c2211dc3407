/*
 * Reads a saved profile from any writer: pprof or folded text, plain or under gzip or zstd, told
 * apart by content. The bytes are untrusted, and limits.h bounds them.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/format/common/input_notes.h"
#include "lib/profile/profile.h"

/* Returns a sealed profile with one stream, or NULL after putting the cause in `problem`. */
struct profile *input_read(struct input *input, struct cursor bytes);
