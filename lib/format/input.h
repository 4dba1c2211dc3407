/*
 * Reads a profile that any tool has saved: pprof or folded text, either plain or compressed with
 * gzip or zstd. The format is detected from the content. The bytes are untrusted, and limits.h
 * bounds them.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/format/common/input_notes.h"
#include "lib/profile/profile.h"

/* Returns a sealed profile with one stream, or NULL after putting the cause in `problem`. */
struct profile *input_read(struct input *input, struct cursor bytes);
