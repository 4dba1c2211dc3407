/* Removes what is too old, and the parts of rollups once they have had their time. */
#pragma once

#include "lib/history/state.h"

void expiry_run(struct history *history, uint64_t now);
