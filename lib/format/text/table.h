/* Writes a text table of functions. For a difference, the table shows how each function changed. */
#pragma once

#include "lib/format/common/report.h"

void format_write_text(const struct report *report, struct buffer *output);
