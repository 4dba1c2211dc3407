/* Writes pprof. */
#pragma once

#include "lib/format/common/report.h"

/* Under gzip. */
void format_write_pprof(const struct report *report, struct buffer *output);

/*
 * As Go serves memory: the streams `alloc` and `heap`, which must be the profile's first two, in
 * four columns. A base's heap is subtracted. The two differ only in their default column.
 */
void pprof_write_go_allocs(const struct report *report, struct buffer *output);
void pprof_write_go_heap(const struct report *report, struct buffer *output);

/* Plain pprof with two columns for each stream, from which pprof_read_whole gets it all back. */
void pprof_write_whole(const struct profile *profile, struct buffer *output);
