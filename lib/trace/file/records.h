/* Decompresses a trace file's records, and verifies their checksums. */
#pragma once

#include <zstd.h>

#include "lib/trace/file/layout.h"

struct trace_records {
    int descriptor;
    ZSTD_DCtx *inflater;
    /* How many bytes zstd has asked for. */
    size_t wanted;
    struct buffer compressed;
    ZSTD_inBuffer source;
    struct buffer record;
    /* The bytes read from the file. */
    uint64_t size;
};

/*
 * Borrows the descriptor. Fails with -ENOEXEC if the file is no trace, and -ENODATA if it stops
 * before its version. Call trace_records_deinit either way.
 */
int trace_records_init(struct trace_records *records, int descriptor, uint32_t *version);
void trace_records_deinit(struct trace_records *records);

/* The body lasts until the next call. Fails with -ENODATA at a cut, and -EBADMSG at damage. */
int trace_records_next(struct trace_records *records, uint8_t *type, struct cursor *body);

/* Whether the file has no more bytes. */
bool trace_records_are_over(struct trace_records *records);
