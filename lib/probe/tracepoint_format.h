/* Parses a tracepoint's `format` file, which lists the fields of its record. */
#pragma once

#include "lib/probe/parameters.h"

/* Returns the tracepoint's id, or 0 if the text has none. */
uint32_t probe_tracepoint_format_parse(const char *text, struct probe_parameters *parameters);
