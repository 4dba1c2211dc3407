/* The units that a stream's values may have, and how values are formatted for people. */
#pragma once

#include "lib/base/input/units.h"
#include "lib/profile/profile.h"

/* Counts that have fractions, as folded text may, are kept as whole numbers of these. */
#define AMOUNT_UNIT_FINE_COUNT "millionths"
#define AMOUNT_FINE_SCALE 1000000U

struct amount_unit {
    const char *name;
    /* How many of them the unit that was looked up is. */
    uint64_t scale;
};

/* Any time is nanoseconds and any size is bytes. A unit that is not known is itself. */
struct amount_unit amount_find_unit(const char *spelling);

bool amount_is_time(const char *unit);

/* "1.25 s", "3.4 MiB", "1200". */
struct units_text amount_format(double value, const char *unit);

/* The exact number, in the stream's own unit, except that a fine count has its decimal point. */
struct units_text amount_format_exactly(uint64_t value, const char *unit);
