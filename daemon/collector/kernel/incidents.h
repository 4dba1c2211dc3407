/*
 * The counters in which every part of the collector records incidents. The main loop moves the
 * counts into a slice at the end of each turn.
 */
#pragma once

#include <stdint.h>

#include "lib/profile/loss.h"

struct incidents {
    uint64_t counts[LOSS_COUNT];
};
