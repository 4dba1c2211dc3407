/*
 * Lets `heap` show a program that has ended. If none of a program's processes has a heap at the end
 * of a profile, the one that ended last stands for it, with its `last_heap`. Earlier ones do not
 * count, since a level is never added across time.
 */
#pragma once

#include "lib/profile/copier.h"

/* Adds those totals of the copier's source to this stream of its target. */
void last_heaps_add(struct profile_copier *copier, uint32_t stream);
