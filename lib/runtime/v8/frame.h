/*
 * Reads the V8 frame that the frame pointer points at, and moves on to a caller. step.h decides
 * whose frame it is. Compiled for BPF as well as for the unwinder.
 */
#pragma once

#include "lib/runtime/v8/objects.h"

/* How many words a builtin with no frame may have pushed above its return address. */
#define V8_FRAMELESS_WORD_LIMIT 12

/* A marker is twice the frame's type. */
#define V8_MARKER_LIMIT 128

/* BPF is never late, and this spares the verifier the code for that case. */
UNWIND_INLINE bool v8_is_late(const struct step *step)
{
#ifdef __bpf__
    return false;
#else
    return step->is_late;
#endif
}

/* 0 if the frame has not pushed that slot yet, or has already dropped it. */
UNWIND_INLINE uint64_t v8_frame_slot(struct step *step, int64_t offset)
{
    struct v8_room *room = v8_room_of(step);
    uint64_t address = room->fp + (uint64_t)offset;

    return address >= room->sp ? step_stack_word(step, address) : 0;
}

/* 0 if the frame has no marker. */
UNWIND_INLINE uint64_t v8_frame_type(struct step *step)
{
    uint64_t marker = v8_room_of(step)->marker;

    return marker < V8_MARKER_LIMIT && marker % 2 == 0 ? marker / 2 : 0;
}

/* Whether the frame belongs to a JavaScript function, even if to one that cannot be identified. */
UNWIND_INLINE bool v8_frame_has_function(struct step *step)
{
    struct v8_room *room = v8_room_of(step);

    return room->closure && room->function.kind != V8_NATIVE_FUNCTION;
}

UNWIND_INLINE void v8_identify_closure(struct step *step, uint64_t closure)
{
    v8_identify(step, v8_field(step, closure, v8_layout_of(step)->function_shared));
}

/*
 * A late walk may find that the collector has moved a closure, and put another in its place. So the
 * room's function counts only if it has the frame's bytecode. The frame's feedback vector, which
 * seldom moves, leads to the function too. Which slot holds it depends on the version and the tier.
 */
UNWIND_INLINE void v8_confirm_by_bytecode(struct step *step, uint64_t bytecode)
{
    struct v8_function *function = &v8_room_of(step)->function;

    for (int64_t slot = 0; slot <= 2; slot++) {
        if (function->kind == V8_SCRIPT_FUNCTION && v8_function_bytecode(step) == bytecode)
            return;

        uint64_t vector = v8_frame_slot(step, V8_FRAME_BYTECODE_OFFSET - slot * ARCH_WORD);
        v8_identify(step, v8_field(step, vector, V8_FEEDBACK_SHARED));
    }
    function->kind = V8_NO_FUNCTION;
}

UNWIND_INLINE void v8_read_frame(struct step *step)
{
    struct v8_room *room = v8_room_of(step);

    if (!room->is_begun) {
        room->is_begun = true;
        room->shared_map = 0;
        room->scope_map = 0;
        room->dispatch_table = 0;
        room->handler_frame = 0;
    }
    if (v8_is_late(step))
        room->roots = step_register(step, V8_ROOT_REGISTER) ?: room->roots;

    room->sp = step->state.registers[ARCH_SP];
    room->fp = step_register(step, ARCH_FP);
    room->marker = v8_frame_slot(step, V8_FRAME_MARKER);
    room->closure = v8_is_pointer(room->marker) ? v8_frame_slot(step, V8_FRAME_FUNCTION) : 0;
    room->function.kind = V8_NO_FUNCTION;
    room->code.start = 0;

    if (v8_is_pointer(room->closure))
        v8_identify_closure(step, room->closure);
    else
        room->closure = 0;
}

/* The eight bytes of code before an address. */
UNWIND_INLINE uint64_t v8_code_before(struct step *step, uint64_t address)
{
    return v8_read(step, address - sizeof(uint64_t));
}

/* An enum v8_return_place. A frame that is making a call is never half built. */
UNWIND_INLINE uint32_t v8_leaf_return_place(struct step *step)
{
    if (!step_is_leaf(step))
        return V8_RETURN_UNKNOWN;

    uint64_t before = v8_code_before(step, step->state.pc);
    return v8_find_return_place(before, v8_read(step, step->state.pc));
}

UNWIND_INLINE bool v8_is_return_address(struct step *step, uint64_t word)
{
    /* The first test rules out a Smi. */
    return (uint32_t)word != 0 && v8_key_number(word) == 0 &&
           v8_follows_call(v8_code_before(step, word), word);
}

/* Where the first return address is in the top `limit` words of the stack, or 0. */
STEP_SUBROUTINE uint64_t v8_find_return_slot(struct step *step, uint64_t limit)
{
    struct v8_room *room = v8_room_of(step);

    V8_UNROLLED
    for (uint64_t i = 0; i < V8_FRAMELESS_WORD_LIMIT; i++) {
        room->search = room->sp + i * ARCH_WORD;
        if (i >= limit || room->search >= room->fp)
            return 0;
        if (v8_is_return_address(step, step_stack_word(step, room->search)))
            return room->search;
    }
    return 0;
}

/* For code with no frame. The frame pointer is already the caller's. */
UNWIND_INLINE enum unwind_status v8_return_by_slot(struct step *step, uint64_t slot)
{
    struct v8_room *room = v8_room_of(step);
    enum unwind_status status = step_read_stack(step, slot, &room->words[0]);

    if (status)
        return status;
    return step_to_caller(step, room->words[0], slot + ARCH_WORD, room->fp, 1U << V8_ROOT_REGISTER);
}

/* The same, given an enum v8_return_place. */
UNWIND_INLINE enum unwind_status v8_return_by_place(struct step *step, uint32_t place)
{
    struct v8_room *room = v8_room_of(step);

    if (place >= V8_RETURN_ON_TOP)
        return v8_return_by_slot(step, room->sp + (place - V8_RETURN_ON_TOP) * ARCH_WORD);

    UNWIND_OPAQUE(place);
    return step_to_caller(step, step_register(step, place % ARCH_REGISTER_COUNT), room->sp,
                          room->fp, 1U << V8_ROOT_REGISTER);
}

/* For the code that owns the frame. */
UNWIND_INLINE enum unwind_status v8_return_by_frame(struct step *step)
{
    const struct v8_layout *layout = v8_layout_of(step);
    struct v8_room *room = v8_room_of(step);

    if (room->fp < room->sp || room->fp % ARCH_WORD != 0)
        return UNWIND_BAD_FRAME;

    enum unwind_status status = step_read_stack(step, room->fp, &room->words[0]);
    if (!status)
        status = step_read_stack(step, room->fp + ARCH_WORD, &room->words[1]);
    if (status)
        return status;

    step_to_caller(step, room->words[1], room->fp + 2 * ARCH_WORD, room->words[0],
                   1U << V8_ROOT_REGISTER);

    uint64_t type = v8_frame_type(step);
    bool is_entry = type == layout->entry_frame || type == layout->construct_entry_frame;
    if (is_entry &&
        room->fp + (uint64_t)v8_entry_saved_offset(V8_ENTRY_SAVED_COUNT - 1) >= room->sp) {
        for (uint32_t slot = 0; slot < V8_ENTRY_SAVED_COUNT; slot++)
            step_restore(step, v8_entry_saved_register(slot),
                         room->fp + (uint64_t)v8_entry_saved_offset(slot));
    }
    return UNWIND_CONTINUE;
}
