/* Lets a reader such as the pusher take each window once, in order. Any thread may call these. */
#pragma once

#include "lib/history/catalog.h"
#include "lib/history/history.h"

/*
 * Finds the finest entry that holds the first window after a number, and counts the windows from
 * there on. It may hold earlier ones too, if their own files have gone. Returns 0 if there is none.
 */
uint64_t history_find_next(struct history *history, uint64_t after, struct entry_key *key);

/* Gives a sealed profile, and leaves the turn held if it is large. Fails with -ESTALE if the entry
 * has gone. */
int history_load(struct history *history, const struct entry_key *key, struct turn *turn,
                 struct profile **profile);

/* The folder, where such a reader may keep its place, or -1 if there is none. */
int history_folder(const struct history *history);
