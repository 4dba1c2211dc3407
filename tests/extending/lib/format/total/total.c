#include "lib/format/total/total.h"

#include <inttypes.h>

void format_write_total(const struct report *report, struct buffer *output)
{
    AUTO_COMPARISON struct comparison comparison;

    comparison_init(&comparison, report, false);
    buffer_append_printable(output, comparison.type);
    buffer_format(output, " %" PRIu64 " ", comparison.total);
    buffer_append_printable(output, comparison.unit);
    vector_push(output, '\n');
}
