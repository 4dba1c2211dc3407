/* Writes one line: a profile's type, its total and its unit. */
#pragma once

#include "lib/format/common/report.h"

void format_write_total(const struct report *report, struct buffer *output);
