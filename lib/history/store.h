/* Moves entries between the queue, memory and the disk, and sets damaged ones aside. */
#pragma once

#include "lib/history/history.h"
#include "lib/history/state.h"

/* Takes the bytes. They stay in memory if they cannot be written. */
void store_put(struct history *history, const struct entry_key *key, struct buffer bytes);

/*
 * Adds a section of an entry to a profile. Fails with -ESTALE if the
 * entry has gone or has now been set aside, in which case part of it may have been added, and
 * with -ENODATA if it has none of the wanted types. For a large entry it takes the turn, and
 * leaves it held so that the caller can cut the profile.
 */
int store_load(struct history *history, const struct entry_key *key, enum entry_section section,
               const struct pprof_wanted *wanted, struct profile *profile, struct turn *turn);

/* Checks the entry, and fails as store_load does. */
int store_check(struct history *history, const struct entry_key *key);
