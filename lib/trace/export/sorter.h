/*
 * Puts pieces of output in order of time, in bounded memory. A slice is known only at its end, and
 * some events come late, so an export cannot simply be written as it goes. Sorted runs wait in a
 * temporary file, compressed. Any of them may reach back to the start, as one that ends a long wait
 * does, so only so many are merged at once. One thread at a time.
 */
#pragma once

#include <zstd.h>

#include "lib/trace/export/sink.h"

struct sorter_key {
    uint64_t time;
    /* Decides among equal times. */
    uint64_t order;
};

struct sorter_entry {
    struct sorter_key key;
    uint32_t offset;
    uint32_t size;
};

struct sorter_run {
    /* That of its next piece. */
    struct sorter_key key;
    /* What is left of it in the file. */
    uint64_t offset;
    uint64_t end;
    struct buffer block;
    struct cursor unread;
};

/* A zeroed one is empty. */
struct trace_sorter {
    /* The bytes that it holds before it writes a run, or 0 for the usual. */
    size_t run_size;
    VECTOR(struct sorter_entry) entries;
    struct buffer bytes;
    VECTOR(struct sorter_run) runs;
    /* Open once there is a run, and never 0, since standard input is. */
    int descriptor;
    uint64_t file_size;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *inflater;
    struct buffer compressed;
    /* The first failure, which has been logged. */
    int error;
};

/* Returns room for the piece, to be filled before the next call. */
void *trace_sorter_add(struct trace_sorter *sorter, struct sorter_key key, size_t size);

/* Writes every piece. It fails only for its own reasons, not the sink's. */
int trace_sorter_drain(struct trace_sorter *sorter, struct trace_sink *sink);

void trace_sorter_deinit(struct trace_sorter *sorter);
