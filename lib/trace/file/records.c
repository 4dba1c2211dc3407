#include "lib/trace/file/records.h"

#include <zlib.h>

#define BLOCK_SIZE 131072UL
#define BLOCK_HEADER_SIZE 3

/* Replaces `compressed` with `size` bytes of the file, or with all that is left. */
static int read_bytes(struct trace_records *records, size_t size)
{
    struct buffer *bytes = &records->compressed;

    bytes->count = 0;
    vector_reserve(bytes, size);
    while (bytes->count < size) {
        ssize_t length =
            read(records->descriptor, bytes->items + bytes->count, size - bytes->count);

        if (length == 0)
            break;
        if (length > 0)
            bytes->count += (size_t)length;
        else if (errno != EINTR)
            return -errno;
    }

    records->size += bytes->count;
    return bytes->count > 0 ? 0 : -ENODATA;
}

int trace_records_init(struct trace_records *records, int descriptor, uint32_t *version)
{
    *records = (struct trace_records){descriptor, ZSTD_createDCtx()};
    if (!records->inflater)
        return -ENOMEM;
    ZSTD_DCtx_setParameter(records->inflater, ZSTD_d_windowLogMax, TRACE_WINDOW_LOG_LIMIT);

    int error = read_bytes(records, TRACE_SIGNATURE_SIZE + sizeof(*version));
    if (error)
        return error;

    struct cursor start = cursor_over(records->compressed.items, records->compressed.count);
    if (memcmp(start.next, TRACE_SIGNATURE, MINIMUM(start.left, TRACE_SIGNATURE_SIZE)) != 0)
        return -ENOEXEC;

    cursor_take(&start, TRACE_SIGNATURE_SIZE);
    *version = cursor_u32(&start);
    return start.failed ? -ENODATA : 0;
}

void trace_records_deinit(struct trace_records *records)
{
    ZSTD_freeDCtx(records->inflater);
    vector_deinit(&records->compressed);
    vector_deinit(&records->record);
}

/*
 * zstd asks for a block and the next one's header, and a call that meets damage loses all of its
 * output. So it gets one at a time, or a damaged record would take the one before with it.
 */
static int feed(struct trace_records *records)
{
    size_t wanted = MINIMUM(records->wanted, BLOCK_SIZE);

    if (wanted == 0)
        return -EBADMSG;

    int error = read_bytes(records, wanted - (wanted > BLOCK_HEADER_SIZE ? BLOCK_HEADER_SIZE : 0));
    records->source = (ZSTD_inBuffer){records->compressed.items, records->compressed.count};
    return error;
}

/* The record grows only as its bytes arrive, so a wrong size claims no memory. */
static int inflate_to(struct trace_records *records, size_t size)
{
    struct buffer *record = &records->record;

    while (record->count < size) {
        vector_reserve(record, MINIMUM(size - record->count, BLOCK_SIZE));
        ZSTD_outBuffer target = {record->items, MINIMUM(record->capacity, size), record->count};

        records->wanted = ZSTD_decompressStream(records->inflater, &target, &records->source);
        if (ZSTD_isError(records->wanted))
            return -EBADMSG;

        record->count = target.pos;
        if (target.pos < target.size && records->source.pos == records->source.size) {
            int error = feed(records);
            if (error)
                return error;
        }
    }
    return 0;
}

int trace_records_next(struct trace_records *records, uint8_t *type, struct cursor *body)
{
    records->record.count = 0;

    int error = inflate_to(records, TRACE_RECORD_PREFIX_SIZE);
    if (error)
        return error;

    struct cursor prefix = cursor_over(records->record.items, TRACE_RECORD_PREFIX_SIZE);
    *type = cursor_u8(&prefix);
    uint32_t size = cursor_u32(&prefix);
    uint32_t sum = cursor_u32(&prefix);
    if (size > TRACE_RECORD_SIZE_LIMIT)
        return -EBADMSG;

    error = inflate_to(records, TRACE_RECORD_PREFIX_SIZE + size);
    if (error)
        return error;

    *body = cursor_over(records->record.items + TRACE_RECORD_PREFIX_SIZE, size);
    return crc32(crc32(0, type, 1), body->next, size) == sum ? 0 : -EBADMSG;
}

bool trace_records_are_over(struct trace_records *records)
{
    return read_bytes(records, 1) == -ENODATA;
}
