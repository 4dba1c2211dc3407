/*
 * Downloads debug files by build id from debuginfod servers, one at a time, on its own thread.
 * Downloads are not verified here: the caller has an inspector read the build id, and rejects a
 * mismatch. One other thread calls these functions.
 */
#pragma once

#include <stdint.h>

#include "lib/base/vector.h"

#define DEBUGINFOD_URL_LIMIT 8

struct debuginfod_urls {
    VECTOR_FIELDS(char *);
};

struct debuginfod;

/* Borrows the URLs, and takes the cache's directory. The thread starts with the first download. */
struct debuginfod *debuginfod_create(const struct debuginfod_urls *urls, int directory,
                                     uint64_t size_limit);
void debuginfod_destroy(struct debuginfod *client);

/* Returns a descriptor, -ENOENT, or -EINPROGRESS if the download has not ended by the deadline. */
int debuginfod_open(struct debuginfod *client, const char *build_id, uint64_t deadline);

/* The file is not what was asked for. It is removed, and counts as missing. */
void debuginfod_reject(struct debuginfod *client, const char *build_id);
