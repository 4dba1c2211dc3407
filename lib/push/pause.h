/*
 * Chooses the delays between pushes. Each is partly random, so that a fleet of hosts does not push
 * all at once.
 */
#pragma once

#include "lib/base/clock.h"

/* The longest after one failure, and after any number unless the server asks for more. */
#define PAUSE_AFTER_FAILURE (500 * MILLISECOND)
#define PAUSE_AFTER_FAILURES (60 * SECOND)
/* No pause is longer, whatever the server asks. */
#define PAUSE_LIMIT (300 * SECOND)

uint64_t pause_below(uint64_t limit);

/* It doubles with each failure in a row. `asked` is what the server asked for, or 0. */
uint64_t pause_after_failures(unsigned failures, uint64_t asked);
