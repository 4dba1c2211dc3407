/*
 * The cache directory for downloaded debug files. ID.debug is a debug file, and an empty
 * ID.*.missing records that no server had it. The least recently used entries are removed first.
 * Every step is one atomic change to the directory, so any number of threads and programs may share
 * it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct debug_cache {
    int directory;
    uint64_t size_limit;
    /* A hash of the servers that are asked, since others may have what these lack. */
    uint32_t servers;
};

/* Returns a descriptor, and marks the file as used. */
int debug_cache_open(const struct debug_cache *cache, const char *build_id);

/* Whether it was found missing within the last hour. */
bool debug_cache_is_missing(const struct debug_cache *cache, const char *build_id);

/* Also removes any file that has the id. */
void debug_cache_set_missing(const struct debug_cache *cache, const char *build_id);

/* Returns a descriptor to download to. Finish it whether or not that worked. */
int debug_cache_begin(const struct debug_cache *cache, const char *build_id);
int debug_cache_finish(const struct debug_cache *cache, const char *build_id, bool is_complete);

/* Removes entries until the directory is within its limit. */
void debug_cache_trim(const struct debug_cache *cache);
