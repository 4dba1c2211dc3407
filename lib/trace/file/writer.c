#include "lib/trace/file/writer.h"

#include <zlib.h>
#include <zstd.h>

#include "lib/base/file.h"
#include "lib/trace/file/event_codec.h"
#include "lib/trace/file/layout.h"
#include "lib/trace/file/profile_codec.h"

#define COMPRESSION_LEVEL 3

/* Every reader holds the window. At 1 MiB, files are a few percent larger than at the limit. */
#define WINDOW_LOG 20

struct trace_writer {
    int descriptor;
    ZSTD_CCtx *compressor;
    struct buffer record;
    struct buffer compressed;
    uint64_t size;
    /* Nothing can be read that follows a failed write, so the first failure stands. */
    int error;
};

static int write_out(struct trace_writer *writer, const void *bytes, size_t size)
{
    writer->error = file_write_all(writer->descriptor, bytes, size);
    writer->size += writer->error ? 0 : size;
    return writer->error;
}

static struct buffer *begin_record(struct trace_writer *writer, enum trace_record_type type)
{
    char prefix[TRACE_RECORD_PREFIX_SIZE] = {(char)type};

    writer->record.count = 0;
    buffer_append_value(&writer->record, prefix);
    return &writer->record;
}

static int end_record(struct trace_writer *writer, ZSTD_EndDirective ending)
{
    struct buffer *record = &writer->record;
    const uint8_t *bytes = (const uint8_t *)record->items;

    if (writer->error)
        return writer->error;
    if (record->count - TRACE_RECORD_PREFIX_SIZE > TRACE_RECORD_SIZE_LIMIT)
        return -EFBIG;

    uint32_t size = (uint32_t)record->count - TRACE_RECORD_PREFIX_SIZE;
    uint32_t sum = (uint32_t)crc32(crc32(0, bytes, 1), bytes + TRACE_RECORD_PREFIX_SIZE, size);
    memcpy(record->items + 1, &size, sizeof(size));
    memcpy(record->items + 1 + sizeof(size), &sum, sizeof(sum));

    ZSTD_inBuffer source = {record->items, record->count};
    for (size_t pending = 1; pending > 0 && !writer->error;) {
        ZSTD_outBuffer target = {writer->compressed.items, writer->compressed.capacity};

        pending = ZSTD_compressStream2(writer->compressor, &target, &source, ending);
        if (ZSTD_isError(pending))
            writer->error = -ENOMEM;
        else
            write_out(writer, target.dst, target.pos);
    }
    return writer->error;
}

static void put_header(struct buffer *output, const struct trace_header *header)
{
    buffer_append_uleb(output, header->origin);
    buffer_append_uleb(output, header->unix_origin);
    buffer_append_string(output, header->host);
    buffer_append_string(output, header->kernel);
    buffer_append_string(output, header->version);

    buffer_append_uleb(output, header->labels.count);
    vector_for_each(&header->labels, label) {
        buffer_append_string(output, label->key);
        buffer_append_string(output, label->value);
    }
    buffer_append_uleb(output, header->counters.count);
    vector_for_each(&header->counters, name)
        buffer_append_string(output, *name);
    buffer_append_uleb(output, header->probes.count);
    vector_for_each(&header->probes, probe) {
        buffer_append_string(output, probe->definition);
        buffer_append_string(output, probe->name);
        buffer_append_string(output, probe->track);
    }
}

int trace_writer_create(int descriptor, const struct trace_header *header,
                        struct trace_writer **result)
{
    struct trace_writer *writer = NEW(struct trace_writer);
    uint32_t version = TRACE_VERSION;
    int error = -ENOMEM;

    writer->descriptor = descriptor;
    writer->compressor = ZSTD_createCCtx();
    vector_reserve(&writer->compressed, ZSTD_CStreamOutSize());
    if (writer->compressor) {
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_windowLog, WINDOW_LOG);

        buffer_append(&writer->record, TRACE_SIGNATURE, TRACE_SIGNATURE_SIZE);
        buffer_append_value(&writer->record, version);
        write_out(writer, writer->record.items, writer->record.count);

        put_header(begin_record(writer, TRACE_RECORD_HEADER), header);
        error = end_record(writer, ZSTD_e_flush);
    }

    if (error)
        trace_writer_destroy(writer);
    else
        *result = writer;
    return error;
}

int trace_writer_add(struct trace_writer *writer, uint64_t begin, uint64_t end,
                     const struct trace_chunk *chunk, const struct profile *profile)
{
    struct buffer *output = begin_record(writer, TRACE_RECORD_CHUNK);

    buffer_append_uleb(output, begin);
    buffer_append_uleb(output, end > begin ? end - begin : 0);
    trace_profile_encode(profile, output);
    trace_events_encode(chunk, begin, output);
    return end_record(writer, ZSTD_e_flush);
}

int trace_writer_finish(struct trace_writer *writer)
{
    begin_record(writer, TRACE_RECORD_END);
    return end_record(writer, ZSTD_e_end);
}

uint64_t trace_writer_size(const struct trace_writer *writer)
{
    return writer->size;
}

void trace_writer_destroy(struct trace_writer *writer)
{
    if (!writer)
        return;

    ZSTD_freeCCtx(writer->compressor);
    vector_deinit(&writer->record);
    vector_deinit(&writer->compressed);
    free(writer);
}
