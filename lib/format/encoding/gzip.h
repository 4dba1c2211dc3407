/* Compresses and decompresses gzip, the only compression that pprof's readers support. */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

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

bool gzip_is_compressed(struct cursor bytes);

/* Fails with -EFBIG past `limit` bytes or the ratio in limits.h, and otherwise with -EBADMSG. */
int gzip_inflate(struct cursor bytes, size_t limit, struct buffer *output);
