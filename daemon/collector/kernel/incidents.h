/* Where every part counts what has gone wrong. Each turn ends by moving the counts to a slice. */
#pragma once

#include <stdint.h>

#include "lib/profile/loss.h"

struct incidents {
    uint64_t counts[LOSS_COUNT];
};
