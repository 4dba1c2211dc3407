/*
 * Decodes what V8 13.6 keeps in order to deoptimize Maglev's code: where the code makes calls, and
 * which interpreted frames stand for it there. The bytes are untrusted.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/vector.h"

/* Of one code object. The rest are dropped. */
#define V8_DEOPT_POINT_LIMIT 8192
#define V8_DEOPT_FRAME_LIMIT 32

/* An instruction after which the code may be deoptimized. */
struct v8_deopt_point {
    /* The offset at which the instruction ends. */
    uint32_t end;
    /* The number of its entry in the DeoptimizationData. */
    uint32_t entry;
};

struct v8_deopt_points {
    VECTOR_FIELDS(struct v8_deopt_point);
};

struct v8_deopt_frame {
    /* The index of its function among the code's literals. */
    int32_t literal;
    int32_t bytecode_offset;
};

/* Adds the calls in a table of safepoints, and the exits to which those may be made to return. */
void v8_decode_safepoints(struct cursor table, struct v8_deopt_points *points);

/*
 * Finds the frames of the translation at an offset, outermost first, and returns their number, or
 * 0. Each operation that it reads is taken from `*budget`.
 */
size_t v8_decode_translation(struct cursor translations, uint64_t offset, size_t *budget,
                             struct v8_deopt_frame frames[V8_DEOPT_FRAME_LIMIT]);
