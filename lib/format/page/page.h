/* Writes the flame graph page, and the browser view, which is that page with a timeline on top. */
#pragma once

#include "lib/format/common/report.h"

void format_write_html(const struct report *report, struct buffer *output);

/* The JSON that a page carries, and that the view fetches. */
void page_write_data(const struct report *report, struct buffer *output);

void page_write_view(struct buffer *output);
