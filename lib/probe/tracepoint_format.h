/* The fields of a tracepoint's record, from its `format` file. */
#pragma once

#include "lib/probe/parameters.h"

/* Returns the tracepoint's id, or 0 if the text has none. */
uint32_t probe_tracepoint_format_parse(const char *text, struct probe_parameters *parameters);
