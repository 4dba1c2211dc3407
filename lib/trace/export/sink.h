/* Writes an export to a staged file, a block at a time, optionally through gzip. */
#pragma once

#include "lib/base/staged_file.h"
#include "lib/format/encoding/gzip.h"

struct trace_sink {
    const char *path;
    struct staged_file file;
    bool compresses;
    struct gzip_writer gzip;
    struct buffer pending;
    /* The first failure, after which nothing more is written. */
    int error;
};

/* These two log any failure. Call trace_sink_deinit either way. */
int trace_sink_init(struct trace_sink *sink, const char *path, bool compresses);
int trace_sink_commit(struct trace_sink *sink);

void trace_sink_write(struct trace_sink *sink, const void *bytes, size_t size);
void trace_sink_deinit(struct trace_sink *sink);
