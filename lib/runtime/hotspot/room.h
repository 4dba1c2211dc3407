/* What the parts of the HotSpot stepper share: its working memory, and ways to leave a frame. */
#pragma once

#include "lib/arch/hotspot.h"
#include "lib/runtime/hotspot/process.h"
#include "lib/runtime/step.h"

/* An enum unwind_flag: the callee kept to Java's conventions, so this frame is exactly its size. */
#define HOTSPOT_CALLED_JAVA UNWIND_RUNTIME_FLAG
/* The frame is a virtual thread's, and lies in the heap. See chunk.h. */
#define HOTSPOT_IN_CHUNK (UNWIND_RUNTIME_FLAG << 1)

#define HOTSPOT_KEPT_REGISTERS (1U << HOTSPOT_THREAD_REGISTER)

/* No frame is larger than this. */
#define HOTSPOT_FRAME_REACH (1U << 20)

#define HOTSPOT_HEADER_LIMIT 384

/* A CodeBlob. Offsets are from its address. */
struct hotspot_blob {
    uint64_t address;
    /* As a stepped frame's `other`. */
    uint64_t identity;
    uint32_t size;
    uint32_t code;
    /* In bytes, with the return address. 0 if it has none that is fixed. */
    uint32_t frame_size;
    /* From its code, or negative. */
    int16_t frame_complete;
    bool is_nmethod;
    /* It only passes a call on to a native method. */
    bool is_wrapper;
    bool is_adapter;
    uint32_t stubs;
    uint32_t original_pc;
};

struct hotspot_method {
    uint64_t fingerprint;
    uint64_t bytecodes;
    uint64_t size;
};

/* For an object's entry in one of ZGC's forwarding tables. */
struct hotspot_search {
    uint64_t entries;
    uint64_t index;
    uint64_t entry;
    uint32_t hash;
    uint32_t mask;
};

/* All that may be large lies here, and not on BPF's stack. */
struct hotspot_room {
    /* 0 until the walk has needed it. */
    uint64_t interpreter_size;
    struct hotspot_blob blob;
    struct hotspot_method method;
    /* The frame's own, as they were when the step began. */
    uint64_t sp;
    uint64_t fp;
    /* For whichever function has the need. */
    uint64_t word;
    union {
        uint8_t bytes[HOTSPOT_HEADER_LIMIT];
        struct call_bytes call;
        struct lookahead ahead;
        struct hotspot_search search;
    };
};

_Static_assert(sizeof(struct hotspot_room) <= STEP_ROOM_WORDS * sizeof(uint64_t), "it must fit");

UNWIND_INLINE struct hotspot_room *hotspot_room(struct step *step)
{
    return (struct hotspot_room *)step->room;
}

UNWIND_INLINE const struct hotspot_process *hotspot_process(const struct step *step)
{
    return (const struct hotspot_process *)step->stepper.detail;
}

/* A member of the structure that has been read into the room's bytes. */
#define HOTSPOT_MEMBER(type, room, offset) \
    (*(const type *)&(room)->bytes[at_most(offset, HOTSPOT_HEADER_LIMIT - sizeof(type))])

/* Reads up to a word. It is 0 if it cannot be read. */
UNWIND_INLINE uint64_t hotspot_read(struct step *step, uint64_t size, uint64_t address)
{
    struct hotspot_room *room = hotspot_room(step);

    room->word = 0;
    step_read(step, &room->word, size, address);
    return room->word;
}

UNWIND_INLINE uint64_t hotspot_slot(uint64_t origin, int64_t slot)
{
    return origin + (uint64_t)slot * ARCH_WORD;
}

/* A word of the current frame, or 0. */
UNWIND_INLINE uint64_t hotspot_frame_word(struct step *step, uint64_t origin, int64_t slot)
{
    struct hotspot_room *room = hotspot_room(step);

    if (step->state.flags & HOTSPOT_IN_CHUNK)
        return hotspot_read(step, ARCH_WORD, hotspot_slot(origin, slot));
    return step_read_stack(step, hotspot_slot(origin, slot), &room->word) ? 0 : room->word;
}

UNWIND_INLINE bool hotspot_is_code(const struct step *step, uint64_t address)
{
    return stepper_range_holds(&step->stepper.generated, address);
}

UNWIND_INLINE bool hotspot_is_interpreter(struct step *step, uint64_t address)
{
    return address - hotspot_process(step)->interpreter < hotspot_room(step)->interpreter_size;
}

/* Why a step has failed that needed the stack up to here. */
UNWIND_INLINE enum unwind_status hotspot_explain_failure(struct step *step, uint64_t address)
{
    if (address - hotspot_room(step)->sp < HOTSPOT_FRAME_REACH &&
        step_read_stack(step, address, &hotspot_room(step)->word) == UNWIND_BEYOND_COPY)
        return UNWIND_BEYOND_COPY;
    return UNWIND_BAD_FRAME;
}

/* Only generated code calls a Java method. */
UNWIND_INLINE enum unwind_status hotspot_to_caller(struct step *step, uint64_t pc, uint64_t sp,
                                                   uint64_t fp)
{
    if (!hotspot_is_code(step, pc))
        return hotspot_explain_failure(step, sp - ARCH_WORD);

    step_to_caller(step, pc, sp, fp, HOTSPOT_KEPT_REGISTERS);
    step->state.flags = HOTSPOT_CALLED_JAVA;
    return UNWIND_CONTINUE;
}

/* Leaves a frame that has the caller's frame pointer and the return address at `link`. */
STEP_SUBROUTINE enum unwind_status hotspot_leave_by_link(struct step *step, uint64_t link)
{
    if (link - hotspot_room(step)->sp > HOTSPOT_FRAME_REACH)
        return UNWIND_BAD_FRAME;

    uint64_t fp = hotspot_frame_word(step, link, 0);
    return hotspot_to_caller(step, hotspot_frame_word(step, link, 1), hotspot_slot(link, 2), fp);
}
