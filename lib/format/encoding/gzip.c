#include "lib/format/encoding/gzip.h"

#include "lib/base/log.h"
#include "lib/format/common/limits.h"

#define BLOCK_SIZE 65536
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

void gzip_writer_init(struct gzip_writer *writer, struct buffer *output)
{
    *writer = (struct gzip_writer){.output = output};

    if (deflateInit2(&writer->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        log_message("out of memory");
        abort();
    }
}

static void compress_pending(struct gzip_writer *writer, int flush)
{
    struct buffer *output = writer->output;

    writer->stream.next_in = (const Bytef *)writer->pending.items;
    writer->stream.avail_in = (uInt)writer->pending.count;
    do {
        vector_reserve(output, BLOCK_SIZE);
        writer->stream.next_out = (Bytef *)output->items + output->count;
        writer->stream.avail_out = BLOCK_SIZE;
        deflate(&writer->stream, flush);
        output->count += BLOCK_SIZE - writer->stream.avail_out;
    } while (writer->stream.avail_out == 0);
    writer->pending.count = 0;
}

void gzip_write(struct gzip_writer *writer, const void *bytes, size_t size)
{
    buffer_append(&writer->pending, bytes, size);
    if (writer->pending.count >= BLOCK_SIZE)
        compress_pending(writer, Z_NO_FLUSH);
}

void gzip_writer_finish(struct gzip_writer *writer)
{
    compress_pending(writer, Z_FINISH);
    deflateEnd(&writer->stream);
    vector_deinit(&writer->pending);
}

bool gzip_is_compressed(struct cursor bytes)
{
    return cursor_u16(&bytes) == 0x8b1f;
}

int gzip_inflate(struct cursor bytes, size_t limit, struct buffer *output)
{
    z_stream stream = {.next_in = bytes.next, .avail_in = (uInt)bytes.left};
    int result = inflateInit2(&stream, GZIP_WINDOW_BITS);
    bool is_too_large = false;

    while (result == Z_OK && !is_too_large) {
        vector_reserve(output, BLOCK_SIZE);
        stream.next_out = (Bytef *)output->items + output->count;
        stream.avail_out = BLOCK_SIZE;
        result = inflate(&stream, Z_NO_FLUSH);
        output->count += BLOCK_SIZE - stream.avail_out;

        /* Judging by the part that has been read refuses a bomb long before its limit. */
        size_t earned = (bytes.left - stream.avail_in) * INPUT_INFLATION_FACTOR;
        is_too_large =
            output->count > limit || output->count > MAXIMUM(earned, INPUT_FREE_INFLATION);

        /* Files that were joined with cat, or written in blocks, have several members. */
        if (result == Z_STREAM_END && stream.avail_in > 0)
            result = inflateReset(&stream);
    }

    inflateEnd(&stream);
    if (is_too_large)
        return -EFBIG;
    return result == Z_STREAM_END ? 0 : -EBADMSG;
}
