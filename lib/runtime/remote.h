/*
 * Reads another process's memory, for a runtime's reader. Only an inspector uses it. Blocks are
 * cached, and the process keeps running, so the bytes may be stale or torn as well as hostile.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

#define REMOTE_BLOCK_SIZE 1024
#define REMOTE_BLOCK_COUNT 256

/* One job may read this much, in at most this many calls. Further reads fail. */
#define REMOTE_BYTE_LIMIT (256U << 20)
#define REMOTE_CALL_LIMIT 100000

struct remote {
    /* Returns whether all of it could be read. */
    bool (*fetch)(void *context, void *destination, size_t size, uint64_t address);
    void *context;
    size_t bytes_left;
    size_t calls_left;

    /* The address of each block, plus 1, or 0. */
    uint64_t tags[REMOTE_BLOCK_COUNT];
    uint8_t blocks[REMOTE_BLOCK_COUNT][REMOTE_BLOCK_SIZE];
};

/* Begins a job. */
void remote_init(struct remote *remote,
                 bool (*fetch)(void *context, void *destination, size_t size, uint64_t address),
                 void *context);

/* Empties the cache, so that a reader can check that what it has read has not changed. */
void remote_forget(struct remote *remote);

/* Returns whether all of it could be read. If not, the destination is zeroed. */
bool remote_read(struct remote *remote, void *destination, size_t size, uint64_t address);

/* The same, appending to a buffer. On failure it appends nothing. The caller bounds the size. */
bool remote_append(struct remote *remote, struct buffer *buffer, size_t size, uint64_t address);

/* Reads a terminated string, which is cut to fit. It is empty on failure. */
void remote_read_string(struct remote *remote, char *text, size_t size, uint64_t address);

/* 0 if it cannot be read. */
#define remote_value(remote, type, address) \
    ({ \
        type remote_result; \
        remote_read(remote, &remote_result, sizeof(type), address); \
        remote_result; \
    })

#define remote_word(remote, address) remote_value(remote, uint64_t, address)
