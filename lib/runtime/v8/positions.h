/* Decodes V8's tables that lead from code to source. The bytes are untrusted. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/vector.h"

/* Of one table. The rest of a longer one is dropped. */
#define V8_POSITION_LIMIT (64U << 10)

/* A place in the source. */
struct v8_source_position {
    /* In the script, or -1 if it is not known. */
    int32_t offset;
    /* Which inlined call it is in. They are numbered from 1, and 0 is the function itself. */
    uint32_t inlining;
};

/* From `code_offset` until the next one's. */
struct v8_position {
    int32_t code_offset;
    struct v8_source_position source;
};

struct v8_positions {
    VECTOR_FIELDS(struct v8_position);
};

/* Takes V8's SourcePosition. */
struct v8_source_position v8_unpack_position(uint64_t packed);

/* The result ascends. `has_flags` is v8_facts' has_position_flags. */
void v8_decode_positions(struct cursor table, bool has_flags, struct v8_positions *positions);

/*
 * Turns the positions of some bytecode into those of its baseline code. `table` has the size of the
 * machine code for each bytecode, and `sizes` has the size of each bytecode at each operand scale.
 */
void v8_map_to_baseline(const struct v8_positions *interpreted, struct cursor bytecode,
                        struct cursor sizes, struct cursor table, struct v8_positions *baseline);
