/*
 * Turns offsets in a script into line numbers. V8 seldom has a script's line ends, so we find them
 * in its source, and cache them for one process.
 */
#pragma once

#include "lib/runtime/remote.h"

/* The cache drops the scripts that were used longest ago to stay within these. */
#define V8_SCRIPT_CACHE_SIZE (3U << 20)
#define V8_SCRIPT_CACHE_COUNT 1024

struct v8_script {
    /* Together these identify it, for as long as it stays in one place. */
    uint64_t address;
    uint64_t id;
    uint64_t source;
    uint32_t length;

    uint32_t first_line;
    uint64_t last_use;
    /* Lines are known up to this offset. */
    uint32_t known_length;
    /* The offset of each line's last character. */
    VECTOR(uint32_t) line_ends;
};

/* A zeroed one is empty. */
struct v8_scripts {
    VECTOR(struct v8_script) scripts;
    uint64_t clock;
    size_t size;
};

void v8_scripts_deinit(struct v8_scripts *cache);

/* Takes a Script. The result is valid until the next call, and is NULL if there is no source. */
const struct v8_script *v8_scripts_find(struct v8_scripts *cache, struct remote *remote,
                                        uint64_t address);

/* 0 if it is not known. The script may be NULL. */
uint32_t v8_script_line(const struct v8_script *script, int64_t offset);
