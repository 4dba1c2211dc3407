/*
 * Restores what folded text has lost, so that it shares call paths with files in other formats.
 * Folded text keeps only names, changes the spelling of some, and puts the process's name in a root
 * frame. Not everything can be restored.
 */
#pragma once

#include "cmd/flamegraph/sources.h"

/* Gives each folded source the names, kinds of frame and `comm` labels of the pprof sources. */
void unfold_sources(struct source_list *sources);

/* Returns a sealed copy of folded text in which each root frame has become the label `comm`. */
struct profile *unfold_roots(const struct profile *folded);
