/* Writes a flame graph as an SVG image. */
#pragma once

#include "lib/format/common/report.h"

void format_write_svg(const struct report *report, struct buffer *output);
