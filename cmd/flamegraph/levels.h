/* Keeps a level, such as a live heap, from being added across time when files are combined. */
#pragma once

#include "cmd/flamegraph/sources.h"

/*
 * Leaves each process's level only in the file that read it last, and logs what that removes. A
 * file of a history holds all of its host's processes, so it replaces that history's earlier files.
 */
void levels_keep_latest(struct source_list *sources);
