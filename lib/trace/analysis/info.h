/* Describes a trace: its header, how much it contains, and how much was lost. */
#pragma once

#include "lib/trace/file/reader.h"

/* Reads to the end, and appends printable lines, or one JSON object. It logs any failure. */
int trace_info_describe(struct trace_reader *reader, bool as_json, struct buffer *output);

/* Appends the header's members to a JSON object, with the duration of what has been read. */
void trace_info_append_header(const struct trace_reader *reader, struct buffer *line);
