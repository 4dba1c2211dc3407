/* Writes a table of functions, or for a difference, of their changes. */
#pragma once

#include "lib/format/common/report.h"

void format_write_text(const struct report *report, struct buffer *output);
