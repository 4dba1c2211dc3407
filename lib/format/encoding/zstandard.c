#include "lib/format/encoding/zstandard.h"

#include <zstd.h>

#include "lib/base/log.h"

#define BLOCK_SIZE 131072

__attribute__((noreturn)) static void run_out_of_memory(void)
{
    log_message("out of memory");
    abort();
}

void zstandard_compress(struct cursor bytes, enum zstandard_effort effort, struct buffer *output)
{
    static const int levels[] = {[ZSTANDARD_HASTY] = 3,
                                 [ZSTANDARD_QUICK] = 9,
                                 [ZSTANDARD_CAREFUL] = 9,
                                 [ZSTANDARD_THOROUGH] = 19};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    size_t room = ZSTD_compressBound(bytes.left);

    if (!context)
        run_out_of_memory();

    vector_reserve(output, room);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, levels[effort]);
    if (effort == ZSTANDARD_CAREFUL) {
        ZSTD_CCtx_setParameter(context, ZSTD_c_strategy, ZSTD_btopt);
        ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 3);
        ZSTD_CCtx_setParameter(context, ZSTD_c_searchLog, 3);
        ZSTD_CCtx_setParameter(context, ZSTD_c_targetLength, 32);
    }
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size =
        ZSTD_compress2(context, output->items + output->count, room, bytes.next, bytes.left);
    if (ZSTD_isError(size))
        run_out_of_memory();

    output->count += size;
    ZSTD_freeCCtx(context);
}

bool zstandard_is_compressed(struct cursor bytes)
{
    uint32_t magic = cursor_u32(&bytes);

    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

uint64_t zstandard_stated_size(struct cursor bytes)
{
    return ZSTD_getFrameContentSize(bytes.next, bytes.left);
}

int zstandard_inflate(struct cursor bytes, size_t limit, struct buffer *output)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer source = {bytes.next, bytes.left};
    uint64_t stated = zstandard_stated_size(bytes);
    bool is_too_large = stated > limit && stated < ZSTD_CONTENTSIZE_ERROR;
    size_t result = 1;

    if (!context)
        run_out_of_memory();

    /* With room for all of a frame, zstd needs no window of its own. */
    vector_reserve(output, stated <= limit ? stated + BLOCK_SIZE : 0);
    for (bool has_more = true; has_more && !is_too_large;) {
        vector_reserve(output, BLOCK_SIZE);
        ZSTD_outBuffer target = {output->items, MINIMUM(output->capacity, limit + 1),
                                 output->count};

        result = ZSTD_decompressStream(context, &target, &source);
        output->count = target.pos;
        is_too_large = output->count > limit;
        has_more = !ZSTD_isError(result) &&
                   (source.pos < source.size || (result && target.pos == target.size));
    }

    ZSTD_freeDCtx(context);
    if (is_too_large)
        return -EFBIG;
    return result == 0 ? 0 : -EBADMSG;
}
