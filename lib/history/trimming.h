/* Removes what is too old, and what there is no room for. */
#pragma once

#include "lib/history/store.h"

uint64_t trimming_limit(const struct history *history, enum entry_place place);

/* Needs `disk_lock`. Returns false, and removes nothing, if so much could never fit. */
bool trimming_make_room(struct history *history, enum entry_place place, uint64_t size);

void trimming_run(struct history *history, uint64_t now);
