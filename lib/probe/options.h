/* Parses the part of a probe definition in parentheses: arguments, stack, path and pid. */
#pragma once

#include "lib/probe/scanner.h"

/* Begins after the opening one. With `is_span`, the point stands for an entry and its return. */
bool probe_options_parse(struct probe_scanner *scanner, struct probe_point *point, bool is_span);
