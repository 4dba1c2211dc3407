/* The input files that flamegraph was given. A source is one file and the profile read from it. */
#pragma once

#include "cmd/flamegraph/settings.h"

struct source {
    const char *path;
    /* Sealed, with one stream. */
    struct profile *profile;
    bool is_folded;
    bool counts_losses;
    /* How many of the profile's units the file's own unit is. */
    uint64_t unit_scale;
    bool is_whole_run;
    /* The times that it holds, if it says. */
    struct range_list covered;
};

struct source_list {
    VECTOR_FIELDS(struct source);
};

#define AUTO_SOURCES CLEANUP(sources_deinit)

void sources_deinit(struct source_list *sources);

/* Takes a sealed profile in place of the one that it has. */
void source_replace(struct source *source, struct profile *profile);

/* How much time it has data for, or 0 if it does not say. */
uint64_t source_covered_time(const struct source *source);

/*
 * The scale of the finest unit that any of them has, if one is a pprof and every value is a whole
 * number of that unit. Otherwise 1.
 */
uint64_t sources_find_unit_scale(const struct source_list *sources);

/* Appends what none of these sources holds, between the first and the last of their times. */
void sources_find_gaps(const struct source *sources, size_t count, struct range_list *gaps);
