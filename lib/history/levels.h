/*
 * The lengths of rollups. Each rollup is made as soon as its period has ended, so that a long range
 * can be answered from a few files. Its parts are kept for a while longer.
 */
#pragma once

#include <stdint.h>

#include "lib/base/clock.h"

#define MINUTE_SECONDS 60ULL
#define HOUR_SECONDS 3600ULL
#define DAY_SECONDS 86400ULL

struct level {
    /* Seconds. Each divides the next. */
    uint64_t span;
    /* How many seconds its parts stay, or 0 if they stay as long as it does. */
    uint64_t keeps_parts;
    /* What all its files may take together, once room is short. See allowance.h. */
    double part_of_room;
};

#define WINDOWS_PART_OF_ROOM (1.0 / 8)

static const struct level history_levels[] = {
    {MINUTE_SECONDS, HOUR_SECONDS, 1.0 / 16},
    {15 * MINUTE_SECONDS, 2 * HOUR_SECONDS, 3.0 / 8},
    {HOUR_SECONDS, 7 * DAY_SECONDS, 1.0 / 8},
    {6 * HOUR_SECONDS, 0, 1.0 / 16},
    {DAY_SECONDS, 0, 1.0 / 16},
};
