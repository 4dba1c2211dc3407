/*
 * Helpers for harnesses that read trace files. An input is a series of records, each a type byte
 * and a part. The helpers add the checksums and the compression, because a mutated file would never
 * pass those checks.
 */
#pragma once

#include "lib/base/cursor.h"

/* Returns a descriptor for the file. An input that is a trace file already stays as it is. */
int fuzz_trace_file(struct cursor input);

/* Seeds with a trace that has every kind of event, as a file and as records. */
void fuzz_seed_traces(void);
