/*
 * Steps out of HotSpot's stubs and adapters. Some keep a frame pointer, some have a frame of a
 * known size, and some have no frame. A blob holds many and does not say which is which. So the
 * stepper tries the places where a return address may be, and prefers one whose call leads to this
 * blob.
 */
#pragma once

#include "lib/runtime/hotspot/compiled.h"

#define HOTSPOT_STUB_FRAME_REACH 4096
#define HOTSPOT_SEARCH_WORDS 48

/* The first bytes of a blob's name. */
#define HOTSPOT_NAME(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)
#define HOTSPOT_ADAPTER_NAME HOTSPOT_NAME('I', '2', 'C', '/')
#define HOTSPOT_UPCALL_NAME HOTSPOT_NAME('u', 'p', 'c', 'a')

/* Where the call goes that a word of the stack returns from. See hotspot_call_target. */
STEP_SUBROUTINE uint64_t hotspot_target_at(struct step *step, uint64_t place)
{
    struct hotspot_room *room = hotspot_room(step);
    if (place - room->sp > HOTSPOT_STUB_FRAME_REACH)
        return 0;

    uint64_t address = hotspot_frame_word(step, place, 0);
    if (!hotspot_is_code(step, address))
        return 0;

    step_read(step, &room->call, sizeof(room->call), address - sizeof(room->call));
    uint64_t target = hotspot_call_target(&room->call, address);

    /* The interpreter pushes return addresses of its own choosing. */
    if (!target && (hotspot_is_interpreter(step, address) ||
                    address == hotspot_process(step)->call_stub_return))
        return CALL_TARGET_UNKNOWN;
    return target;
}

UNWIND_INLINE bool hotspot_calls_blob(struct step *step, uint64_t place)
{
    const struct hotspot_blob *blob = &hotspot_room(step)->blob;

    return hotspot_target_at(step, place) - blob->address < blob->size;
}

/* The room's method has the place that is being tried as its `bytecodes`. */
STEP_LOOP_BODY(hotspot_search_stack)
{
    uint64_t *place = &hotspot_room(step)->method.bytecodes;

    if (hotspot_calls_blob(step, *place))
        return true;
    *place += ARCH_WORD;
    return false;
}

/* An adapter makes room for the interpreter's arguments, and notes where its caller's frame ends.
 */
UNWIND_INLINE enum unwind_status hotspot_leave_frameless_stub(struct step *step, uint64_t place)
{
    const struct hotspot_room *room = hotspot_room(step);
    uint64_t caller_sp = step_register(step, HOTSPOT_ENTERING_SP_REGISTER);
    enum unwind_status status = hotspot_leave_by_return(step, place, room->fp);

    if (!status && room->blob.is_adapter &&
        caller_sp - place - ARCH_WORD < HOTSPOT_STUB_FRAME_REACH)
        step->state.registers[ARCH_SP] = caller_sp;
    return status;
}

/* `top` is where the return address is if the stub has no frame. */
UNWIND_INLINE enum unwind_status hotspot_guess_stub_caller(struct step *step, uint64_t top)
{
    struct hotspot_room *room = hotspot_room(step);
    uint64_t *place = &room->method.bytecodes;

    if (hotspot_calls_blob(step, top))
        return hotspot_leave_frameless_stub(step, top);
    if (hotspot_calls_blob(step, hotspot_slot(room->fp, 1)))
        return hotspot_leave_by_link(step, room->fp);
    if (room->blob.frame_size && hotspot_target_at(step, hotspot_sized_link(room) + ARCH_WORD))
        return hotspot_leave_by_link(step, hotspot_sized_link(room));
    if (hotspot_target_at(step, top))
        return hotspot_leave_frameless_stub(step, top);

    *place = room->sp;
    STEP_LOOP(step, hotspot_search_stack, HOTSPOT_SEARCH_WORDS);
    if (*place < hotspot_slot(room->sp, HOTSPOT_SEARCH_WORDS)) {
        bool has_link = room->fp - room->sp < *place - room->sp;

        return hotspot_leave_by_return(step, *place,
                                       has_link ? hotspot_frame_word(step, room->fp, 0) : room->fp);
    }

    step->is_inferred = true;
    return room->fp - room->sp < HOTSPOT_STUB_FRAME_REACH ? hotspot_leave_by_link(step, room->fp)
                                                          : UNWIND_BAD_FRAME;
}

/* Native code may call a stub too. */
UNWIND_INLINE enum unwind_status hotspot_leave_to_any(struct step *step, uint64_t place,
                                                      uint64_t fp)
{
    if (place - hotspot_room(step)->sp > HOTSPOT_FRAME_REACH)
        return UNWIND_BAD_FRAME;

    uint64_t pc = hotspot_frame_word(step, place, 0);
    return pc ? step_to_caller(step, pc, place + ARCH_WORD, fp, HOTSPOT_KEPT_REGISTERS)
              : hotspot_explain_failure(step, place);
}

UNWIND_INLINE enum unwind_status hotspot_leave_by_fp_to_any(struct step *step)
{
    uint64_t fp = hotspot_room(step)->fp;

    return hotspot_leave_to_any(step, fp + ARCH_WORD, hotspot_frame_word(step, fp, 0));
}

/* Native code calls Java through the call stub, which saves all of its registers. */
UNWIND_INLINE enum unwind_status hotspot_step_call_stub(struct step *step)
{
    enum unwind_status status = hotspot_leave_by_fp_to_any(step);

    step_hide(step);
    for (uint32_t slot = 0; !status && slot < ARCH_SAVED_COUNT; slot++) {
        if (slot != ARCH_FP_SLOT)
            step_restore(step, arch_saved_register(slot),
                         hotspot_slot(hotspot_room(step)->fp, hotspot_call_stub_slot(slot)));
    }
    return status;
}

UNWIND_INLINE enum unwind_status hotspot_step_stub(struct step *step)
{
    struct hotspot_room *room = hotspot_room(step);
    const struct lookahead *ahead = &room->ahead;

    step_show(step, (struct stepped_frame){room->blob.address, room->blob.identity, HOTSPOT_STUB});
    if (!step_is_leaf(step) && room->blob.frame_size) {
        if (hotspot_is_code(step, hotspot_frame_word(step, hotspot_sized_link(room), 1)))
            return hotspot_leave_by_link(step, hotspot_sized_link(room));
    }

    /* The only other stubs that call Java are those for the foreign function interface. */
    if (step->state.flags & HOTSPOT_CALLED_JAVA)
        return hotspot_leave_by_fp_to_any(step);

    hotspot_look_ahead(step, LOOKAHEAD_SIZE);
    if (hotspot_is_frameless_ahead(ahead)) {
        uint64_t place = hotspot_return_ahead(room);

        if (hotspot_is_code(step, hotspot_frame_word(step, place, 0)) ||
            (step_is_leaf(step) && ahead->end == LOOKAHEAD_NO_FRAME && !room->blob.frame_size))
            return hotspot_leave_to_any(step, place, hotspot_fp_ahead(step));
    }

    uint64_t name = hotspot_read(step, sizeof(uint32_t), room->blob.identity);
    if (name == HOTSPOT_UPCALL_NAME)
        return hotspot_leave_by_fp_to_any(step);

    uint64_t top = room->sp + (ahead->end == LOOKAHEAD_JUMP ? (uint64_t)ahead->rise : 0);
    room->blob.is_adapter = name == HOTSPOT_ADAPTER_NAME;
    enum unwind_status status =
        hotspot_guess_stub_caller(step, room->blob.is_adapter ? room->sp : top);

    /* Its caller may have pushed something around the call. */
    step->state.flags &= ~(uint32_t)HOTSPOT_CALLED_JAVA;
    return status;
}
