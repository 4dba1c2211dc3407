/*
 * Steps out of a frame of compiled Java code. Such code keeps no frame pointer, but its blob gives
 * the size of its frame. That size is wrong while the frame is being built or removed, and in the
 * collectors' barriers, which push registers around a call. There, the instructions ahead tell.
 */
#pragma once

#include "lib/runtime/hotspot/objects.h"

/* A wrapper pushes no more than its argument registers beyond its frame. */
#define HOTSPOT_WRAPPER_SLACK 512

STEP_LOOP_BODY(hotspot_read_ahead)
{
    return lookahead_advance(&hotspot_room(step)->ahead);
}

/* Fills in the room's lookahead, over at most `size` bytes. */
STEP_SUBROUTINE void hotspot_look_ahead(struct step *step, uint64_t size)
{
    struct lookahead *ahead = &hotspot_room(step)->ahead;
    uint64_t pc = step->state.pc;

    /* The next page may not be there. */
    if (!step_read(step, ahead->code, LOOKAHEAD_SIZE, pc)) {
        size = at_most(size, ARCH_PAGE_SIZE - pc % ARCH_PAGE_SIZE);
        size *= step_read(step, ahead->code, at_most(size, LOOKAHEAD_SIZE), pc);
    }

    ahead->size = (uint16_t)at_most(size, LOOKAHEAD_SIZE);
    ahead->next = 0;
    ahead->rise = 0;
    ahead->restores_fp = false;
    ahead->saves_fp = false;
    ahead->is_from_fp = false;
    STEP_LOOP(step, hotspot_read_ahead, LOOKAHEAD_INSTRUCTION_LIMIT);
}

/* A jump after the frame has been removed is a tail call. */
UNWIND_INLINE bool hotspot_is_frameless_ahead(const struct lookahead *ahead)
{
    return ahead->end == LOOKAHEAD_NO_FRAME || ahead->is_from_fp ||
           (ahead->end == LOOKAHEAD_JUMP && ahead->restores_fp);
}

/* Where the return address is, if hotspot_is_frameless_ahead. */
UNWIND_INLINE uint64_t hotspot_return_ahead(const struct hotspot_room *room)
{
    const struct lookahead *ahead = &room->ahead;

    if (!ahead->is_from_fp)
        return room->sp + (uint64_t)ahead->rise;
    return room->fp + (ahead->end == LOOKAHEAD_NO_FRAME ? (uint64_t)ahead->rise : ARCH_WORD);
}

/* The same for the caller's frame pointer. */
UNWIND_INLINE uint64_t hotspot_fp_ahead(struct step *step)
{
    const struct hotspot_room *room = hotspot_room(step);
    uint64_t origin = room->ahead.is_from_fp ? room->fp : room->sp;

    return room->ahead.restores_fp
               ? hotspot_frame_word(step, origin + (uint64_t)room->ahead.fp_rise, 0)
               : room->fp;
}

STEP_SUBROUTINE enum unwind_status hotspot_leave_by_return(struct step *step, uint64_t place,
                                                           uint64_t fp)
{
    if (place - hotspot_room(step)->sp > HOTSPOT_FRAME_REACH)
        return UNWIND_BAD_FRAME;
    return hotspot_to_caller(step, hotspot_frame_word(step, place, 0), place + ARCH_WORD, fp);
}

/* Where the frame's link is, if its size holds. */
UNWIND_INLINE uint64_t hotspot_sized_link(const struct hotspot_room *room)
{
    return hotspot_slot(room->sp + room->blob.frame_size, -2);
}

/* A frame that has been deoptimized returns to a handler, and has a note of where it really is. */
UNWIND_INLINE void hotspot_show_compiled(struct step *step)
{
    const struct hotspot_room *room = hotspot_room(step);
    const struct hotspot_blob *blob = &room->blob;
    uint64_t offset = unwind_state_address(&step->state) - blob->address;

    if (!step_is_leaf(step) && !blob->is_wrapper && offset + 1 >= blob->stubs)
        offset = hotspot_frame_word(step, room->sp + blob->original_pc, 0) - 1 - blob->address;

    uint32_t position = (uint32_t)(offset - blob->code);
    if (!step_is_leaf(step) && !hotspot_process(step)->records_everything)
        position |= HOTSPOT_CALLING;

    step_show(step, (struct stepped_frame){blob->address, blob->identity, HOTSPOT_COMPILED,
                                           offset < blob->size ? (int32_t)position
                                                               : RUNTIME_POSITION_UNKNOWN});
}

UNWIND_INLINE enum unwind_status hotspot_leave_whole_frame(struct step *step, uint64_t rise)
{
    const struct hotspot_room *room = hotspot_room(step);
    uint64_t link = hotspot_sized_link(room) + rise;

    if (room->blob.is_wrapper && room->fp - link < HOTSPOT_WRAPPER_SLACK)
        link = room->fp;
    return hotspot_leave_by_link(step, link);
}

/* A jump in a prologue turns the call away before there is any frame. */
UNWIND_INLINE enum unwind_status hotspot_step_prologue(struct step *step, uint64_t size_left)
{
    const struct hotspot_room *room = hotspot_room(step);
    const struct lookahead *ahead = &room->ahead;

    hotspot_look_ahead(step, size_left);
    step->frame.position = HOTSPOT_IN_PROLOGUE;

    uint64_t place = room->sp + (uint64_t)ahead->rise;
    if (ahead->end != LOOKAHEAD_LIMIT)
        return hotspot_leave_by_return(step, place, room->fp);
    if (ahead->saves_fp || ahead->rise != 0)
        return hotspot_leave_by_return(step, place + room->blob.frame_size - ARCH_WORD, room->fp);
    return hotspot_leave_whole_frame(step, 0);
}

/* For a leaf, or a frame that has called something that does not keep to Java's conventions. */
UNWIND_INLINE enum unwind_status hotspot_step_irregular(struct step *step)
{
    const struct hotspot_room *room = hotspot_room(step);
    const struct lookahead *ahead = &room->ahead;
    int64_t to_complete = (int64_t)room->blob.frame_complete - step->frame.position;

    if (step_is_leaf(step) && to_complete > 0)
        return hotspot_step_prologue(step, (uint64_t)to_complete);

    hotspot_look_ahead(step, LOOKAHEAD_SIZE);
    if (!hotspot_is_frameless_ahead(ahead))
        return hotspot_leave_whole_frame(step,
                                         ahead->end == LOOKAHEAD_JUMP ? (uint64_t)ahead->rise : 0);

    if (hotspot_return_ahead(room) + ARCH_WORD < room->sp + room->blob.frame_size)
        step->frame.position = HOTSPOT_IN_EPILOGUE;
    return hotspot_leave_by_return(step, hotspot_return_ahead(room), hotspot_fp_ahead(step));
}

/*
 * Continuation.doYield runs on for a moment after its thread's frames have been copied to a chunk,
 * and nothing else tells of that. Without the thread's register, the walk does not enter the
 * chunks.
 */
UNWIND_INLINE void hotspot_doubt_yield(struct step *step)
{
    if (step_is_leaf(step) && hotspot_room(step)->blob.frame_size == HOTSPOT_YIELD_FRAME_SIZE)
        step->state.known &= (uint16_t) ~(1U << HOTSPOT_THREAD_REGISTER);
}

UNWIND_INLINE enum unwind_status hotspot_step_compiled(struct step *step)
{
    const struct hotspot_room *room = hotspot_room(step);

    hotspot_show_compiled(step);
    hotspot_doubt_yield(step);
    if (!step_is_leaf(step) && ((step->state.flags & HOTSPOT_CALLED_JAVA) || room->blob.is_wrapper))
        return hotspot_leave_whole_frame(step, 0);

    /* On its way to a callee, a call passes through a stub in its own blob. */
    if (step_is_leaf(step) && step->state.pc - room->blob.address >= room->blob.stubs &&
        hotspot_frame_word(step, room->sp, 0) - room->blob.address < room->blob.stubs) {
        step_hide(step);
        return hotspot_leave_by_return(step, room->sp, room->fp);
    }

    enum unwind_status status =
        room->blob.frame_size ? hotspot_step_irregular(step) : UNWIND_BAD_FRAME;

    /* What is left has no frame: a method handle's link, or a poll after the frame was removed. */
    if (status == UNWIND_BAD_FRAME && step_is_leaf(step)) {
        step->frame.position = HOTSPOT_IN_EPILOGUE;
        return hotspot_leave_by_return(step, room->sp, room->fp);
    }
    return status;
}
