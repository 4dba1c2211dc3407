/* Writes pprof. */
#pragma once

#include "lib/format/common/report.h"

/* Under gzip. */
void format_write_pprof(const struct report *report, struct buffer *output);

/* Plain pprof with two columns for each stream, from which pprof_read_whole gets it all back. */
void pprof_write_whole(const struct profile *profile, struct buffer *output);
