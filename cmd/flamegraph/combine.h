/*
 * Merges or fuses the input files into one profile. It never adds values that have different units.
 * Each function logs any failure.
 */
#pragma once

#include "cmd/flamegraph/sources.h"

/* Gives them all one type and unit, if they measure the same thing. */
int combine_make_alike(struct source_list *sources, const char *verb);

/* Each returns a sealed profile or NULL. A merged one has one stream, a fused one, one a type. */
struct profile *combine_merge(struct source_list *sources);
struct profile *combine_fuse(struct source_list *sources);
