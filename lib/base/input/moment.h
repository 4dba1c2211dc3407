/* Parses and formats points in time, which are held as Unix nanoseconds. */
#pragma once

#include "lib/base/input/units.h"

#define MOMENT_FORMS "now, now-15m, -15m, RFC 3339 such as 2026-03-01T03:12:00Z, or Unix seconds"

/* Returns whether it is one of those forms. A moment before 1970 becomes 1970. */
bool moment_parse(const char *text, uint64_t now, uint64_t *moment);

/* RFC 3339 in UTC, to the millisecond. */
struct units_text moment_format(uint64_t moment);
