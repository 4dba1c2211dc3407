/* Removes history entries to stay within the size limits. */
#pragma once

#include "lib/history/state.h"

uint64_t trimming_limit(const struct history *history, enum entry_place place);

/* Needs `disk_lock`. Returns false, and removes nothing, if so much could never fit. */
bool trimming_make_room(struct history *history, enum entry_place place, uint64_t size);

/* Needs `disk_lock`. */
void trimming_remove(struct history *history, struct catalog *catalog, struct entry_key key);

/* How long an entry's parts are kept, in nanoseconds. 0 means as long as the entry itself. */
uint64_t trimming_time_for_parts(const struct entry_key *key);

/* Lists the parts that the entry at this index can stand in for. */
void trimming_list_parts(const struct catalog *catalog, size_t index, struct key_list *keys);
