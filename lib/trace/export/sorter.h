/*
 * An external sort that puts pieces of output in time order, in bounded memory. An export cannot be
 * written as it is read, because a Perfetto slice is known only when it ends, and some events
 * arrive late.
 *
 * Sorted runs are kept compressed in a temporary file. Any run may reach back to the start of the
 * trace, for example if it ends a long wait, so only a limited number are merged at once. One
 * thread at a time.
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
