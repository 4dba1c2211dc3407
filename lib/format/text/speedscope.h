/* Writes speedscope's JSON. */
#pragma once

#include "lib/format/common/report.h"

void format_write_speedscope(const struct report *report, struct buffer *output);
