/*
 * Reads a JIT compiler's /tmp/perf-PID.map, whose lines are "START SIZE NAME" with hexadecimal
 * numbers. Node appends to the file, and a JVM rewrites it. Where entries overlap, the last wins.
 */
#pragma once

#include "lib/base/buffer.h"

#define PERF_MAP_SIZE_LIMIT (256U << 20)

struct perf_map_entry {
    uint64_t begin;
    uint32_t size;
    /* Where its line is in the file. Names are read when they are asked for. */
    uint32_t offset;
};

/* Set the first field, and zero the rest. */
struct perf_map {
    /* When it has this many entries, the older half is dropped. */
    size_t entry_limit;

    VECTOR(struct perf_map_entry) entries;
    struct buffer names;
    /* How much of the file has been read, and a hash of the end of that. */
    uint64_t consumed;
    uint32_t tail_hash;
};

/* Reads what is new in the file. Past the size limit, the map is left empty. */
int perf_map_update(struct perf_map *map, int descriptor);
void perf_map_deinit(struct perf_map *map);

/* Sets the name of each address, or NULL. The names are valid until the next call. */
void perf_map_find(struct perf_map *map, int descriptor, const uint64_t *addresses, size_t count,
                   const char **names);
