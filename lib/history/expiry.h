/*
 * Removes entries that are past the retention time, and a rollup's parts once their own time is up.
 */
#pragma once

#include "lib/history/state.h"

void expiry_run(struct history *history, uint64_t now);
