/* Steps out of a frame of HotSpot's interpreter. */
#pragma once

#include "lib/runtime/hotspot/objects.h"

/* A method has at most 65,535 local variables. */
#define HOTSPOT_LOCALS_REACH (1U << 19)

/* Call once the method has been identified. A native method has no current bytecode. */
UNWIND_INLINE void hotspot_show_method(struct step *step, uint64_t address, uint64_t bytecode)
{
    const struct hotspot_method *method = &hotspot_room(step)->method;
    uint64_t index = bytecode - method->bytecodes;

    step_show(step, (struct stepped_frame){address, method->fingerprint, HOTSPOT_INTERPRETED,
                                           index < method->size ? (int32_t)index : 0});
}

/* The frame's own note of its bytecode is brought up to date only for some calls. */
STEP_SUBROUTINE bool hotspot_show_interpreted(struct step *step)
{
    struct hotspot_room *room = hotspot_room(step);
    uint64_t address = hotspot_frame_word(step, room->fp, HOTSPOT_METHOD_SLOT);
    if (!hotspot_identify_method(step, address))
        return false;

    uint64_t bytecode = step_register(step, HOTSPOT_BYTECODE_REGISTER);
    if (bytecode - room->method.bytecodes >= room->method.size)
        bytecode = hotspot_frame_word(step, room->fp,
                                      HOTSPOT_BYTECODE_SLOT(hotspot_process(step)->version));
    hotspot_show_method(step, address, bytecode);
    return true;
}

/* The interpreter extends its caller's frame, so it notes where that frame really ends. */
UNWIND_INLINE enum unwind_status hotspot_leave_interpreted(struct step *step, uint64_t caller_sp)
{
    struct hotspot_room *room = hotspot_room(step);
    enum unwind_status status = hotspot_leave_by_link(step, room->fp);

    if (status)
        return status;
    if (caller_sp - room->fp > HOTSPOT_FRAME_REACH)
        return UNWIND_BAD_FRAME;

    step->state.registers[ARCH_SP] = caller_sp;
    return UNWIND_CONTINUE;
}

/* Whether the frame pointer's frame is making a call from this stack pointer. */
UNWIND_INLINE bool hotspot_is_calling_from(struct step *step, uint64_t sp)
{
    uint64_t fp = hotspot_room(step)->fp;
    uint64_t last_sp = hotspot_frame_word(step, fp, HOTSPOT_LAST_SP_SLOT);

    /* From Java 22 it is in words from the frame pointer. */
    return last_sp == sp || hotspot_slot(fp, (int64_t)last_sp) == sp;
}

/* While the locals are pushed, the return address is in a register. */
UNWIND_INLINE uint64_t hotspot_find_entering_return(struct step *step)
{
    uint64_t address = hotspot_frame_word(step, hotspot_room(step)->sp, 0);

    if (!hotspot_is_code(step, address))
        address = step_register(step, HOTSPOT_ENTERING_RETURN_REGISTER);
    return hotspot_is_code(step, address) ? address
                                          : hotspot_frame_word(step, hotspot_room(step)->sp, 1);
}

/* For a leaf that has yet to finish its frame. Returns UNWIND_NEED_RULE if this is not one. */
UNWIND_INLINE enum unwind_status hotspot_step_entering(struct step *step)
{
    struct hotspot_room *room = hotspot_room(step);
    uint64_t caller_sp = step_register(step, HOTSPOT_ENTERING_SP_REGISTER);
    uint64_t method = step_register(step, HOTSPOT_ENTERED_METHOD_REGISTER);
    int64_t last_slot = HOTSPOT_BYTECODE_SLOT(hotspot_process(step)->version);
    bool has_link = room->fp >= room->sp && hotspot_slot(room->fp, last_slot) < room->sp;

    if ((!has_link && caller_sp - room->sp > HOTSPOT_LOCALS_REACH) ||
        !hotspot_identify_method(step, method))
        return UNWIND_NEED_RULE;

    hotspot_show_method(step, method, 0);
    if (has_link && room->fp > room->sp)
        caller_sp = hotspot_frame_word(step, room->fp, HOTSPOT_CALLER_SP_SLOT);
    if (has_link)
        return hotspot_leave_interpreted(step, caller_sp);

    uint64_t pc = hotspot_is_calling_from(step, caller_sp) ? step->state.pc + 1
                                                           : hotspot_find_entering_return(step);
    return hotspot_is_code(step, pc) ? hotspot_to_caller(step, pc, caller_sp, room->fp)
                                     : UNWIND_NEED_RULE;
}

/*
 * The same for a leaf that has given up its frame, and is returning to other generated code. The
 * registers outlast the return, and are wrong for a frame that a virtual thread's barrier has
 * resumed.
 */
UNWIND_INLINE enum unwind_status hotspot_step_leaving(struct step *step)
{
    struct hotspot_room *room = hotspot_room(step);
    uint64_t caller_sp = step_register(step, HOTSPOT_LEAVING_SP_REGISTER);
    uint64_t pc = step_register(step, HOTSPOT_LEAVING_RETURN_REGISTER);
    uint64_t popped = hotspot_frame_word(step, room->sp, -1);

    if (hotspot_is_taking_return_address(hotspot_read(step, ARCH_WORD, step->state.pc)))
        pc = hotspot_frame_word(step, room->sp, 0);
    else if (step->state.pc - popped < HOTSPOT_RESUMING_REACH ||
             (caller_sp != room->sp && popped != pc))
        return UNWIND_NEED_RULE;

    if (!hotspot_is_code(step, pc) || caller_sp - room->sp > HOTSPOT_LOCALS_REACH)
        return UNWIND_NEED_RULE;

    step_hide(step);
    return hotspot_to_caller(step, pc, caller_sp, room->fp);
}

UNWIND_INLINE enum unwind_status hotspot_step_interpreted(struct step *step)
{
    struct hotspot_room *room = hotspot_room(step);

    if (step_is_leaf(step)) {
        enum unwind_status status = hotspot_step_leaving(step);

        if (status == UNWIND_NEED_RULE)
            status = hotspot_step_entering(step);
        if (status != UNWIND_NEED_RULE)
            return status;
    }

    step_hide(step);
    if (room->fp - room->sp > HOTSPOT_FRAME_REACH || !hotspot_show_interpreted(step))
        return hotspot_explain_failure(step, room->fp);
    return hotspot_leave_interpreted(step,
                                     hotspot_frame_word(step, room->fp, HOTSPOT_CALLER_SP_SLOT));
}
