/*
 * V8's stepper. Compiled for BPF as well as for the unwinder. docs/internals/v8.md has an overview.
 *
 * V8's frames are chained by the frame pointer, and a JavaScript function's frame holds its
 * closure. The difficulty is code that has no frame at the moment: most bytecode handlers, many
 * builtins, and any prologue or epilogue. The frame pointer is then a caller's, which must not be
 * skipped.
 */
#pragma once

#include "lib/runtime/v8/frame.h"

/* Optimized code checks whether it is still valid before it builds its frame, in this many bytes.
 */
#define V8_PREAMBLE_LIMIT 96

/* Enough halvings for 8,192 builtins. */
#define V8_BUILTIN_SEARCH_DEPTH 13

/*
 * Each function below that shows a frame returns how to leave it. That is an enum v8_return_place,
 * one of these, or else the address on the stack that has the return address.
 */
#define V8_LEAVE_BY_FRAME V8_RETURN_UNKNOWN
#define V8_LEAVE_BY_NATIVE_RULES (V8_RETURN_UNKNOWN + 1)

UNWIND_INLINE void v8_show(struct step *step, enum v8_key_kind kind, uint64_t address)
{
    step->frame.address = v8_key_pack(kind, address);
    step->is_stepped = true;
}

/* Shows the room's function. `code` is a key from v8_code_key, or 0 for its bytecode. */
UNWIND_INLINE void v8_show_function(struct step *step, uint64_t code, int32_t position)
{
    const struct v8_function *function = &v8_room_of(step)->function;

    if (function->kind != V8_SCRIPT_FUNCTION) {
        step_show(step, (struct stepped_frame){STEPPED_UNKNOWN});
        return;
    }

    v8_show(step, V8_KEY_FUNCTION, function->shared);
    step->frame.other = code;
    step->frame.stamp = function->stamp;
    step->frame.position = position;
}

/* A handler keeps its place in a register, and stores it in the frame only before it makes a call.
 */
UNWIND_INLINE void v8_note_handler_offset(struct step *step)
{
    struct v8_room *room = v8_room_of(step);
    uint64_t bytecode = v8_frame_slot(step, V8_FRAME_BYTECODE);

    if (step_register(step, V8_BYTECODE_REGISTER) != bytecode)
        return;

    uint64_t length = v8_field(step, bytecode, V8_ARRAY_LENGTH) >> V8_SMI_SHIFT;
    room->handler_offset = step_register(step, V8_BYTECODE_OFFSET_REGISTER);
    if (room->handler_offset + V8_POINTER_TAG - v8_layout_of(step)->bytecode_data < length)
        room->handler_frame = room->fp;
}

/* Shows the frame's function when no code object says where it stands. */
UNWIND_INLINE uint64_t v8_show_owner(struct step *step, bool is_interpreted)
{
    const struct v8_layout *layout = v8_layout_of(step);
    struct v8_room *room = v8_room_of(step);
    int32_t position = RUNTIME_POSITION_UNKNOWN;

    if (v8_is_late(step))
        v8_confirm_by_bytecode(step, v8_frame_slot(step, V8_FRAME_BYTECODE));

    if (!is_interpreted)
        is_interpreted =
            v8_type_of(step, v8_frame_slot(step, V8_FRAME_BYTECODE)) == layout->bytecode_type;

    /* A baseline frame has bytecode too, but a pointer in place of the offset. */
    uint64_t offset = v8_frame_slot(step, V8_FRAME_BYTECODE_OFFSET);
    if (is_interpreted && offset && (uint32_t)offset == 0) {
        offset = room->handler_frame == room->fp ? room->handler_offset : offset >> V8_SMI_SHIFT;
        position = (int32_t)(offset + V8_POINTER_TAG - layout->bytecode_data);
    }

    v8_show_function(step, 0, position);
    return V8_LEAVE_BY_FRAME;
}

/* The frame's offset among the builtins. */
UNWIND_INLINE uint64_t v8_builtin_offset(struct step *step)
{
    return step->file_offset - v8_layout_of(step)->builtins.file_offset;
}

/* The offset at which the frame's builtin begins. */
STEP_SUBROUTINE uint64_t v8_find_builtin(struct step *step)
{
    const struct v8_builtins *builtins = &v8_layout_of(step)->builtins;
    struct v8_room *room = v8_room_of(step);

    /* The number of bounds at or below the offset, a bit at a time. */
    room->search = 0;
    room->words[0] = 0;
    V8_UNROLLED
    for (uint64_t bit = 1U << (V8_BUILTIN_SEARCH_DEPTH - 1); bit > 0; bit /= 2) {
        if (room->search + bit > builtins->count)
            continue;

        uint64_t place = builtins->bounds + (room->search + bit - 1) * builtins->bounds_stride;
        uint32_t bound = (uint32_t)v8_read(step, place);
        if (bound <= v8_builtin_offset(step)) {
            room->search += bit;
            room->words[0] = bound;
        }
    }
    return room->words[0];
}

/*
 * For a builtin that was interrupted with a return address on top of the stack, when the frame is
 * that of some builtin. If the frame is its own, the address is only left over in an unused slot.
 */
UNWIND_INLINE bool v8_builtin_has_no_frame(struct step *step)
{
    const struct v8_layout *layout = v8_layout_of(step);
    struct v8_room *room = v8_room_of(step);
    uint64_t blob = step->state.pc - v8_builtin_offset(step);
    uint64_t start = blob + v8_find_builtin(step);

    if (v8_is_prologue(v8_read(step, start)))
        return false;

    /* Only a builtin can own these frames. V8 may have mapped the builtins twice. */
    uint64_t top = step_stack_word(step, room->sp);
    if ((room->closure || v8_frame_type(step) == layout->stub_frame) &&
        top - blob >= layout->builtins.size && top - layout->builtins.code >= layout->builtins.size)
        return false;
    if (v8_call_target(v8_code_before(step, top), top) == start)
        return true;

    uint64_t caller = step_stack_word(step, room->fp + ARCH_WORD);
    return v8_call_target(v8_code_before(step, caller), caller) != start;
}

/* A late walk needs a frame's bytecode. Until it has that, the builtin that is building it is
 * shown. */
UNWIND_INLINE bool v8_is_too_new_to_confirm(struct step *step)
{
    return v8_is_late(step) && step_is_leaf(step) && !v8_frame_slot(step, V8_FRAME_BYTECODE);
}

/* For a builtin, or for other code that is not a function's and whose object was not found. */
UNWIND_INLINE uint64_t v8_show_builtin(struct step *step, uint64_t way)
{
    const struct v8_builtins *builtins = &v8_layout_of(step)->builtins;
    struct v8_room *room = v8_room_of(step);
    bool is_interpreter =
        step->file_offset &&
        v8_builtin_offset(step) - builtins->interpreter_offset < builtins->interpreter_size;

    if (way != V8_LEAVE_BY_FRAME) {
        /* The instructions have settled it. */
    } else if (v8_frame_has_function(step) ||
               (is_interpreter && !step_is_leaf(step) && room->closure)) {
        uint64_t limit = is_interpreter ? step_is_leaf(step) : V8_FRAMELESS_WORD_LIMIT;

        if (step_is_leaf(step) && !is_interpreter)
            v8_note_handler_offset(step);

        way = v8_find_return_slot(step, limit);
        if (!way && !v8_is_too_new_to_confirm(step))
            return v8_show_owner(step, is_interpreter && !step_is_leaf(step));
        way = way ?: V8_LEAVE_BY_FRAME;
    } else if (!step->file_offset) {
        way = room->code.start ? V8_LEAVE_BY_FRAME : V8_LEAVE_BY_NATIVE_RULES;
    } else if (step_is_leaf(step) && v8_find_return_slot(step, 1) &&
               v8_builtin_has_no_frame(step)) {
        way = V8_RETURN_ON_TOP;
    }

    /* A builtin in the heap is a copy of the interpreter's entry, and has no name. */
    if (room->code.start)
        step_hide(step);
    else if (builtins->is_stripped && step->file_offset)
        v8_show(step, V8_KEY_BUILTIN, v8_find_builtin(step));
    return way;
}

/* Whether the room's code was interrupted before it came to its prologue. */
STEP_SUBROUTINE bool v8_is_before_prologue(struct step *step)
{
    struct v8_room *room = v8_room_of(step);
    const uint8_t *bytes = (const uint8_t *)room->words;
    uint64_t offset = step->state.pc - room->code.start;

    if (offset >= V8_PREAMBLE_LIMIT ||
        !step_read(step, room->words, V8_PREAMBLE_LIMIT + sizeof(uint32_t), room->code.start))
        return false;

    uint32_t code = 0;
    V8_UNROLLED
    for (uint64_t i = 0; i < V8_PREAMBLE_LIMIT + sizeof(code); i++) {
        code = code >> 8 | (uint32_t)bytes[i] << 24;
        if (v8_is_prologue(code))
            return offset + sizeof(code) <= i + 1;
    }
    return false;
}

/* An interrupt arrives after the instruction that took the time, just as a return address does. */
UNWIND_INLINE void v8_show_compiled(struct step *step)
{
    uint64_t code = v8_code_key(step);
    uint64_t offset = step->state.pc - v8_room_of(step)->code.start;

    v8_show_function(step, code, (int32_t)(offset - (offset > 0)));
}

/* `is_closures` says that the code was found through the frame's closure. */
UNWIND_INLINE uint64_t v8_show_optimized(struct step *step, uint64_t way, bool is_closures)
{
    struct v8_function *function = &v8_room_of(step)->function;

    if (way == V8_LEAVE_BY_FRAME && step_is_leaf(step) && v8_is_before_prologue(step))
        way = V8_RETURN_ON_TOP;

    uint64_t shared = is_closures ? 0 : v8_optimized_shared(step);
    if (shared && (shared != function->shared || function->kind == V8_NO_FUNCTION)) {
        /* In a late walk, either the closure or the code may have been replaced. */
        bool is_disputed =
            v8_is_late(step) && function->kind == V8_SCRIPT_FUNCTION && way == V8_LEAVE_BY_FRAME;

        v8_identify(step, is_disputed ? 0 : shared);
    } else if (!shared && !is_closures && (way != V8_LEAVE_BY_FRAME || v8_is_late(step))) {
        function->kind = V8_NO_FUNCTION;
    }

    v8_show_compiled(step);
    return way;
}

/* Baseline code has a builtin build its frame, and jumps to another to leave it. */
UNWIND_INLINE uint64_t v8_show_baseline(struct step *step)
{
    struct v8_room *room = v8_room_of(step);
    uint64_t bytecode = v8_frame_slot(step, V8_FRAME_BYTECODE);
    uint64_t way = V8_LEAVE_BY_FRAME;

    if (bytecode != room->code.data)
        room->code.data = v8_unwrap_bytecode(step, room->code.data);

    /* A call of a function by itself leaves the same bytecode in the caller's frame. */
    bool is_entering = !room->closure || bytecode != room->code.data;
    if (is_entering || unwind_state_address(&step->state) - room->code.start < V8_CODE_ALIGNMENT)
        way = v8_find_return_slot(step, 1) ?: way;

    if (way != V8_LEAVE_BY_FRAME) {
        if (is_entering)
            v8_identify_closure(step, step_register(step, V8_FUNCTION_REGISTER));

        /* The builtin that was building its frame has been shown, and stands for it. */
        if (room->function.kind != V8_SCRIPT_FUNCTION ||
            v8_function_bytecode(step) != room->code.data) {
            step_hide(step);
            return way;
        }
    } else if (is_entering) {
        return v8_show_owner(step, false);
    } else if (v8_is_late(step)) {
        v8_confirm_by_bytecode(step, room->code.data);
    }

    v8_show_compiled(step);
    return way;
}

/* Fills in the room's code, if there is any. Returns whether it is the frame's closure's. */
UNWIND_INLINE bool v8_find_code(struct step *step)
{
    uint64_t address = unwind_state_address(&step->state);

    if (v8_room_of(step)->function.kind == V8_SCRIPT_FUNCTION &&
        v8_load_code(step, v8_code_by_closure(step), address))
        return true;

    /* WebAssembly's code is not in the heap. */
    if (v8_frame_type(step) != v8_layout_of(step)->wasm_frame)
        v8_load_code(step, v8_search_for_code(step, address), address);
    return false;
}

UNWIND_INLINE uint64_t v8_show_frame(struct step *step)
{
    const struct v8_layout *layout = v8_layout_of(step);
    const struct v8_code *code = &v8_room_of(step)->code;
    bool is_closures = !step->file_offset && v8_find_code(step);
    uint64_t way = v8_leaf_return_place(step);

    if (code->start && v8_code_is_optimized(step))
        return v8_show_optimized(step, way, is_closures);
    if (code->start && code->kind == layout->baseline_kind)
        return v8_show_baseline(step);
    if (code->start && code->kind == layout->regexp_kind) {
        v8_show(step, V8_KEY_REGEXP, 0);
        return way;
    }

    /* The kinds of code between those two are WebAssembly's wrappers. */
    if (code->start ? code->kind > layout->regexp_kind && code->kind < layout->baseline_kind
                    : !step->file_offset && (layout->wasm_frames >> v8_frame_type(step) & 1)) {
        v8_show(step, V8_KEY_WASM, 0);
        return way;
    }
    return v8_show_builtin(step, way);
}

UNWIND_INLINE enum unwind_status v8_step(struct step *step)
{
    v8_read_frame(step);

    uint64_t way = v8_show_frame(step);
    if (way == V8_LEAVE_BY_NATIVE_RULES)
        return UNWIND_NEED_RULE;
    if (way == V8_LEAVE_BY_FRAME)
        return v8_return_by_frame(step);
    if (way < V8_LEAVE_BY_FRAME)
        return v8_return_by_place(step, (uint32_t)way);
    return v8_return_by_slot(step, way);
}
