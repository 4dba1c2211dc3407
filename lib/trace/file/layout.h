/*
 * The constants that the writer and the reader of trace files share. docs/commands/trace-files.md
 * describes the format. Every later release must be able to open what this one writes, so no number
 * here may change its meaning.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

/* A file opens with a frame that zstd passes over: its magic, its size, our magic, the version. */
#define TRACE_SIGNATURE "\x5a\x2a\x4d\x18\x11\0\0\0smolder trace"
#define TRACE_SIGNATURE_SIZE (sizeof(TRACE_SIGNATURE) - 1)
#define TRACE_VERSION 1

/* zstd's window may be up to 4 MiB. */
#define TRACE_WINDOW_LOG_LIMIT 22

/* A record is a type of one byte, a size and a CRC-32 of four each, and a body of that size. */
enum trace_record_type {
    TRACE_RECORD_HEADER = 1,
    TRACE_RECORD_CHUNK = 2,
    TRACE_RECORD_END = 3,
};

#define TRACE_RECORD_PREFIX_SIZE 9
#define TRACE_RECORD_SIZE_LIMIT (256U << 20)

/* Of a header's labels, counters and probes, each. */
#define TRACE_HEADER_LIST_LIMIT 65536

/* Of times and durations, so that the sum or difference of two fits a signed number. */
#define TRACE_TIME_LIMIT (1ULL << 62)

/* Fails the cursor, and gives 0, unless the number is below `bound`. */
static inline uint64_t trace_take_below(struct cursor *input, uint64_t bound)
{
    uint64_t number = cursor_uleb(input);

    if (number < bound)
        return number;
    cursor_fail(input);
    return 0;
}

static inline uint32_t trace_take_u32(struct cursor *input)
{
    return (uint32_t)trace_take_below(input, 1ULL << 32);
}
