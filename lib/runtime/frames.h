/*
 * The inputs and results of a language runtime's walker, which reads the runtime's own frames from
 * a thread. Plain data, for BPF, the shim and the collector.
 */
#pragma once

#include <stdint.h>

#include "lib/runtime/terms.h"
#include "lib/unwind/loop_hints.h"

/* Of one thread, in all of its runtimes together. */
#define RUNTIME_FRAME_LIMIT 1024
/* How many runtimes one process may be attached to. */
#define RUNTIME_ATTACHMENT_LIMIT 4
/* It is beyond any code, and so has no line. */
#define RUNTIME_POSITION_UNKNOWN INT32_MAX
/* What a walker may keep beside its frames. */
#define RUNTIME_STATE_SIZE 3072
#define RUNTIME_DETAIL_WORDS 28
#define RUNTIME_FACT_WORDS 48
#define RUNTIME_VERSION_SIZE 32
/* In one function. */
#define RUNTIME_INLINED_LIMIT 4096

#define RUNTIME_ENUMERATOR(X, ID, prefix, ...) RUNTIME_##ID,

enum runtime_id {
    RUNTIME_NONE,
    RUNTIMES(RUNTIME_ENUMERATOR, ) RUNTIME_COUNT,
};

struct runtime_frame {
    /* Of its function. No other function, in any process, has the same. */
    uint64_t key;
    /* At the end of a run: an address within the native frame that is running it, or 0. */
    uint64_t anchor;
    /* Where it stands in the function, in the runtime's own measure. */
    int32_t position;
    /* It is the outermost of the frames that one call of the interpreter's loop is running. */
    uint32_t ends_run;
};

enum runtime_status {
    RUNTIME_COMPLETE,
    RUNTIME_UNREADABLE,
    RUNTIME_TOO_DEEP,
    /* Which frames the thread is running cannot be told. */
    RUNTIME_AMBIGUOUS,
};

/* What one walker found of a thread. */
struct runtime_chain {
    /* Of the runtime_process that was walked. */
    uint64_t mark;
    uint32_t frame_count;
    /* An enum runtime_id, and an enum runtime_status. */
    uint16_t runtime;
    uint16_t status;
};

/* What a walker needs to know of one runtime in one process. */
struct runtime_process {
    uint64_t runtime;
    /* Tells it from any other that the process has had. It is never 0. */
    uint64_t mark;
    /* Who is charged for its functions. */
    uint64_t tenant;
    /* Only the runtime knows what this holds. */
    uint64_t detail[RUNTIME_DETAIL_WORDS];
};

/*
 * Followed by `size` bytes that a walker has copied from its process, and that only the runtime's
 * reader decodes. It comes before any sample that has its key.
 */
struct function_record {
    /* For BPF's ring. */
    uint64_t type;
    uint64_t key;
    uint64_t tenant;
    uint32_t runtime;
    uint32_t size;
};

/* What a runtime's reader has found in a file. A place plus the mapping's bias is an address. */
struct runtime_facts {
    /* RUNTIME_NONE if the file holds no runtime. */
    uint32_t runtime;
    uint32_t is_walkable;
    char version[RUNTIME_VERSION_SIZE];
    /* A place in the mapping to whose bias the others are added. */
    uint64_t code_offset;
    /* With a stepper, even if it is not walkable: how much code from there on it would take. */
    uint64_t built_in_size;
    /* With a chain of frames. Its ranges are places. */
    struct loop_hints hints;
    /* Only the runtime knows what this holds. */
    uint64_t detail[RUNTIME_FACT_WORDS];
};

/* From `position` until the next row's. */
struct runtime_line {
    int32_t position;
    /* 0 if there is none. */
    uint32_t line;
    /* The number of the inlined function that the line is in, or 0. */
    uint32_t inlined;
};

/*
 * A reader's description of a function, as an inspector sends it. A decoded_source follows for the
 * function, then one for each inlined function, and then each runtime_line.
 */
struct decoded_function {
    uint64_t key;
    uint8_t is_hidden;
    uint8_t is_stub;
    uint16_t has_lines_as_positions;
    uint32_t inlined_count;
    uint64_t line_count;
};

/* Followed by its name and its file, as strings. function.h explains the members. */
struct decoded_source {
    uint32_t first_line;
    uint32_t caller;
    uint32_t call_line;
};
