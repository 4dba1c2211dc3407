/*
 * The index of history's entries. An entry is a window or a rollup, and a rollup's parts are the
 * entries that lie within it.
 *
 * Windows are numbered in the order in which they closed, and an entry contains consecutive
 * windows. Those numbers, and not the clock, decide whether one entry is part of another. So a
 * rollup and its parts can exist side by side, and nothing is counted twice or hidden when the
 * clock is set back.
 */
#pragma once

#include "lib/history/query.h"

/* Everything that an entry's file name says. */
struct entry_key {
    struct time_range range;
    uint64_t first;
    uint64_t last;
    /* The seconds of the clock's grid that it was rolled up to, or 0 for a window. */
    uint64_t span;
};

enum entry_place {
    /* A window that has not been encoded yet. */
    PLACE_QUEUE,
    PLACE_MEMORY,
    PLACE_DISK,
    PLACE_COUNT,
};

struct entry {
    struct entry_key key;
    enum entry_place place;
    /* What it counts for against its place's limit. */
    uint64_t size;
    struct profile *queued;
    struct buffer bytes;
};

/* In the order of their windows, with each entry followed directly by its parts. */
struct catalog {
    VECTOR(struct entry) entries;
    uint64_t size_in[PLACE_COUNT];
};

struct key_list {
    VECTOR_FIELDS(struct entry_key);
};

void catalog_deinit(struct catalog *catalog);

/* Takes what the entry owns, and replaces any entry with the same key. */
void catalog_put(struct catalog *catalog, struct entry entry);
void catalog_remove(struct catalog *catalog, const struct entry_key *key);

/* Valid until the catalog changes. NULL if there is none. */
const struct entry *catalog_find(const struct catalog *catalog, const struct entry_key *key);

/* The index after an entry's last part. */
size_t catalog_skip_parts(const struct catalog *catalog, size_t index);

/* Whether its parts hold all of its windows, so that they can stand in for it. */
bool catalog_has_all_parts(const struct catalog *catalog, size_t index);

/* Whether more than a sliver of an entry lies within a range. */
bool catalog_is_wanted(const struct entry_key *key, struct time_range wanted);

/* Whether an entry that a range wants must be left to the other side of a comparison. */
bool catalog_yields(const struct entry_key *key, struct time_range wanted,
                    const struct rival *rival);

/*
 * Lists the fewest entries that come nearest to a range, each window at most once and none after
 * `last_window`. Entries longer than `longest`, or that the rival reaches into, give way to their
 * parts, where those are kept.
 */
void catalog_plan(const struct catalog *catalog, const struct history_query *query,
                  uint64_t longest, struct key_list *plan);
