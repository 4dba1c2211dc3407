/*
 * For the harnesses that read trace files. An input is a run of records, each a byte of type and a
 * part, which get the sums and the compression that no mutation would get past.
 */
#pragma once

#include "lib/base/cursor.h"

/* Returns a descriptor for the file. An input that is a trace file already stays as it is. */
int fuzz_trace_file(struct cursor input);

/* Seeds with a trace that has every kind of event, as a file and as records. */
void fuzz_seed_traces(void);
