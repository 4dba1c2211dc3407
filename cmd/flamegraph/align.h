/*
 * Adjusts profiles from different files so that the same code has the same call path in each. It
 * changes the profiles themselves, so that all output formats agree.
 */
#pragma once

#include "cmd/flamegraph/sources.h"

/* Removes the names of processes, unless every source has them. */
void align_for_fusing(struct source_list *sources);

/*
 * Removes the labels that shape a graph, unless both sides have them. If a program was renamed, it
 * gives the base the new name, and appends a line that says so.
 */
void align_for_comparing(struct source_list *sides, struct buffer *remarks);
