/*
 * Tracks the files that have crashed or hung an inspector. An inspector may fail for an unrelated
 * reason, so a file is banned only after three crashes or two hangs. A ban lasts 2 seconds, or 60
 * after a hang, and four times as long each further time, up to 30 minutes. One thread owns this
 * state.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/hash/map.h"

#define STRIKE_LIMIT 3
#define STRIKES_FOR_HANG 2

/* Set the first field, and zero the rest. */
struct strikes {
    /* How long a strike that has brought no ban is remembered. */
    uint64_t memory;
    /* By handle, struct struck_file. */
    struct map files;
};

void strikes_deinit(struct strikes *strikes);

/* Returns whether this begins the file's first ban. */
bool strikes_add(struct strikes *strikes, uint32_t handle, bool has_hung, uint64_t now);

bool strikes_is_banned(const struct strikes *strikes, uint32_t handle);

/* Ends the expired bans, and adds each such handle as a key to `pardoned`, which may be NULL. */
void strikes_sweep(struct strikes *strikes, uint64_t now, struct map *pardoned);
