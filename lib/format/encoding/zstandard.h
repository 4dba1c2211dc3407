/* Compresses and decompresses zstd, in which history is stored. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

/* On pprof, each takes three or four times as long as the last, and saves a tenth. */
enum zstandard_effort {
    ZSTANDARD_HASTY,
    ZSTANDARD_QUICK,
    ZSTANDARD_CAREFUL,
    ZSTANDARD_THOROUGH,
};

/* Appends one frame, with a checksum. */
void zstandard_compress(struct cursor bytes, enum zstandard_effort effort, struct buffer *output);

/* Frames that carry other data, and that decompressors pass over, count too. */
bool zstandard_is_compressed(struct cursor bytes);

/* The size that the first frame says it inflates to, or a huge one if it does not say. */
uint64_t zstandard_stated_size(struct cursor bytes);

/* Fails with -EFBIG past `limit` bytes, and otherwise with -EBADMSG. */
int zstandard_inflate(struct cursor bytes, size_t limit, struct buffer *output);
