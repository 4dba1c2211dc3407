/* Prometheus's text format. */
#pragma once

#include "lib/base/buffer.h"

/* The metric's name is given without "smolder_". */
void metrics_write_heading(struct buffer *output, const char *metric, const char *type,
                           const char *help);

/* A label's value, in quotes. */
void metrics_write_text(struct buffer *output, const char *text);
