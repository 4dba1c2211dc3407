/*
 * How every shim describes a call path and a Python code object to collectors. A shim may be older
 * than the collector, so a change here needs a new GPU_VERSION and a new HEAP_VERSION.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/runtime/frames.h"
#include "lib/unwind/state.h"

/* The one that a shim finds by itself. */
#define SHIM_RUNTIME RUNTIME_PYTHON

#define SHIM_STRING_LIMIT 1024
#define SHIM_LINE_TABLE_LIMIT (128U << 10)

/*
 * Followed by native frames, Python frames and the waiter's Python frames, each leaf first. In a
 * GPU shim's record there follow a runtime_chain and its frames for each of the header's runtimes
 * that was walked.
 */
struct shim_path {
    uint64_t key;
    /* Its unwind rules were learned after this time. */
    uint64_t epoch;
    uint16_t native_count;
    uint16_t python_count;
    /* Of the thread that is waiting for this one in backward(). */
    uint16_t waiter_count;
    /* An enum unwind_status, and an enum runtime_status. */
    uint8_t status;
    uint8_t python_status;
};

enum {
    SHIM_CODE_NAME,
    SHIM_CODE_FILE,
    SHIM_CODE_LINE_TABLE,
    SHIM_CODE_PART_COUNT
};

/* A Python code object. Followed by its parts. */
struct shim_code {
    uint64_t key;
    int32_t first_line;
    uint32_t minor_version;
    uint32_t sizes[SHIM_CODE_PART_COUNT];
    /* Bytes a character, or 0 for a part that could not be read. */
    uint32_t widths[SHIM_CODE_PART_COUNT];
};

static inline const struct unwind_frame *shim_path_native(const struct shim_path *path)
{
    return (const struct unwind_frame *)(path + 1);
}

/* The waiter's follow them. */
static inline const struct runtime_frame *shim_path_python(const struct shim_path *path)
{
    return (const struct runtime_frame *)(shim_path_native(path) + path->native_count);
}

/* Moves past a path and its native and Python frames. Returns whether they make sense. */
static inline bool shim_path_take(struct cursor *record)
{
    struct shim_path path = cursor_value(record, struct shim_path);

    cursor_take_array(record, path.native_count, sizeof(struct unwind_frame));
    cursor_take_array(record, path.python_count + path.waiter_count, sizeof(struct runtime_frame));
    return !record->failed && path.native_count <= UNWIND_FRAME_LIMIT &&
           path.python_count <= RUNTIME_FRAME_LIMIT && path.waiter_count <= RUNTIME_FRAME_LIMIT &&
           path.status < UNWIND_STATUS_COUNT && path.status != UNWIND_CONTINUE &&
           !unwind_can_resume(path.status) && path.python_status <= RUNTIME_TOO_DEEP;
}

static inline bool shim_code_is_valid(struct cursor record)
{
    struct shim_code code = cursor_value(&record, struct shim_code);

    for (size_t i = 0; i < SHIM_CODE_PART_COUNT; i++)
        cursor_take(&record, code.sizes[i]);
    return !record.failed && code.sizes[SHIM_CODE_NAME] <= SHIM_STRING_LIMIT &&
           code.sizes[SHIM_CODE_FILE] <= SHIM_STRING_LIMIT &&
           code.sizes[SHIM_CODE_LINE_TABLE] <= SHIM_LINE_TABLE_LIMIT;
}
