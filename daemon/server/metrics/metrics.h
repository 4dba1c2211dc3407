/* Writes the lines of /metrics, in Prometheus's text format. */
#pragma once

#include "lib/base/buffer.h"

/* The metric's name is given without "smolder_". */
void metrics_write_heading(struct buffer *output, const char *metric, const char *type,
                           const char *help);

/* A metric with no labels, and its heading. */
void metrics_write_number(struct buffer *output, const char *metric, const char *type,
                          const char *help, uint64_t value);

/* A label's value, in quotes. */
void metrics_write_text(struct buffer *output, const char *text);
