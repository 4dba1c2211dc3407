/* Writes folded stacks. */
#pragma once

#include "lib/format/common/report.h"

void format_write_folded(const struct report *report, struct buffer *output);

/* It repeats names on every line, so it can be vast. */
double folded_estimate_size(const struct report *report);
