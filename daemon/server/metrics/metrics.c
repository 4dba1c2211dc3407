#include "daemon/server/metrics/metrics.h"

#include <inttypes.h>

void metrics_write_heading(struct buffer *output, const char *metric, const char *type,
                           const char *help)
{
    buffer_format(output, "# HELP smolder_%s %s\n# TYPE smolder_%s %s\n", metric, help, metric,
                  type);
}

void metrics_write_number(struct buffer *output, const char *metric, const char *type,
                          const char *help, uint64_t value)
{
    metrics_write_heading(output, metric, type, help);
    buffer_format(output, "smolder_%s %" PRIu64 "\n", metric, value);
}

void metrics_write_text(struct buffer *output, const char *text)
{
    AUTO_BUFFER struct buffer printable = {0};

    buffer_append_printable(&printable, text);
    vector_push(output, '"');
    vector_for_each(&printable, letter) {
        if (*letter == '"' || *letter == '\\')
            vector_push(output, '\\');
        vector_push(output, *letter);
    }
    vector_push(output, '"');
}
