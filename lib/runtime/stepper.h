/*
 * The inputs and results of a stepper. A runtime with a JIT compiler puts its frames on the native
 * stack, so the native walker hands each frame in that runtime's code to its stepper. Plain data,
 * for BPF, the unwinder and the collector. step.h has what a stepper's own code needs.
 */
#pragma once

#include "lib/base/hash/mix.h"
#include "lib/runtime/frames.h"
#include "lib/unwind/state.h"

/*
 * Stands for a native frame whose `is_stepped` is set. Only the runtime knows what the first three
 * members mean. They let its reader find the frame's code in the process, and confirm that it is
 * still the same code. Frames that agree in all three share one description.
 */
struct stepped_frame {
    /* 0 for a frame that is not to be shown. */
    uint64_t address;
    uint64_t other;
    uint32_t stamp;
    /* Where it stands in that code, in the runtime's own measure. */
    int32_t position;
};

/* As a stepped frame's `address`: there is a frame, but which function it is cannot be told. */
#define STEPPED_UNKNOWN UINT64_MAX

struct stepper_range {
    uint64_t begin;
    uint64_t end;
};

/* What a stepper needs to know of one process. The runtime's reader finds it out. */
struct runtime_stepper {
    /* The collector sets these three. The mark tells this process from any other, and is not 0. */
    uint64_t mark;
    uint32_t runtime;
    /* The handle of the runtime's file. */
    uint32_t file;

    /* The stepper gets the anonymous code at these addresses. */
    struct stepper_range generated;
    /* It also gets the code at these offsets in the runtime's file, wherever that is mapped. */
    struct stepper_range built_in;
    /* Only the runtime knows what this holds. */
    uint64_t detail[RUNTIME_DETAIL_WORDS];
};

enum survey_result {
    SURVEY_DONE,
    /* The runtime is still starting, and has run none of the program's code. */
    SURVEY_TOO_EARLY,
    SURVEY_UNSUPPORTED,
};

UNWIND_INLINE bool stepper_range_holds(const struct stepper_range *range, uint64_t place)
{
    return place >= range->begin && place < range->end;
}

/* `file` is the handle for the mapping that has the address, and `offset` is in that file. */
UNWIND_INLINE bool stepper_claims(const struct runtime_stepper *stepper, bool is_anonymous,
                                  uint32_t file, uint64_t offset)
{
    if (is_anonymous)
        return stepper_range_holds(&stepper->generated, offset);
    return file == stepper->file && stepper_range_holds(&stepper->built_in, offset);
}

/* As in struct runtime_frame. */
UNWIND_INLINE uint64_t stepped_frame_key(const struct stepped_frame *frame, uint64_t mark)
{
    return hash_mix(hash_mix(hash_mix(mark, frame->address), frame->other), frame->stamp);
}
