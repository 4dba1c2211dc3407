/* Compresses a stream of bytes to gzip, the only compression that pprof's readers know. */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "lib/base/buffer.h"

struct gzip_writer {
    z_stream stream;
    /* Small writes gather here, since each call into zlib has a cost. */
    struct buffer pending;
    struct buffer *output;
};

void gzip_writer_init(struct gzip_writer *writer, struct buffer *output);
void gzip_write(struct gzip_writer *writer, const void *bytes, size_t size);

/* Ends the stream and frees the writer's memory. */
void gzip_writer_finish(struct gzip_writer *writer);
