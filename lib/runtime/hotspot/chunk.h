/*
 * Steps through the frames that a virtual thread still has in the heap. When it is mounted, HotSpot
 * may copy only its innermost frames to the stack, and have the last of those return to a barrier.
 * The rest stay in a list of stack chunks, where a frame's links are in words from their own place.
 *
 * During this, the state's stack and frame pointers stay at the frame that entered the
 * continuation, and spare registers have the place in the chunk. So the unwinder can resume such a
 * walk too.
 */
#pragma once

#include "lib/runtime/hotspot/compiled.h"
#include "lib/runtime/hotspot/interpreted.h"
#include "lib/runtime/hotspot/references.h"

/* Between a barrier and its entry lie only the arguments of one call. */
#define HOTSPOT_ARGUMENTS_REACH 4096
/* Chunks that have been emptied may be left in the list. */
#define HOTSPOT_EMPTY_CHUNK_LIMIT 4

struct hotspot_chunk_place {
    uint64_t chunk;
    uint64_t end;
    /* The frame's own stack pointer, and the one that its callee's link is below. */
    uint64_t sp;
    uint64_t extended_sp;
};

UNWIND_INLINE struct hotspot_chunk_place *hotspot_chunk_place(struct step *step)
{
    return (struct hotspot_chunk_place *)&step->state.registers[HOTSPOT_SPARE_REGISTERS];
}

/* Stops at a chunk that has frames, at the end of the list, or at what is not a chunk. */
STEP_LOOP_BODY(hotspot_open_chunk)
{
    const struct hotspot_process *process = hotspot_process(step);
    struct hotspot_chunk_place *place = hotspot_chunk_place(step);
    uint64_t stack = place->chunk + process->chunk_stack;
    if (!place->chunk)
        return true;

    uint64_t size = hotspot_read(step, sizeof(uint32_t), place->chunk + process->chunk_size);
    uint64_t top = hotspot_read(step, sizeof(uint32_t), place->chunk + process->chunk_sp);
    uint64_t bottom = hotspot_read(step, sizeof(uint32_t), place->chunk + process->chunk_bottom);
    if (process->has_argument_size)
        bottom = size - bottom;

    bool is_chunk = top > 0 && top <= size && bottom > 0 && bottom <= size;
    place->end = is_chunk ? stack + bottom * ARCH_WORD : 0;
    place->sp = place->extended_sp = stack + top * ARCH_WORD;
    if (!is_chunk || place->sp < place->end)
        return true;

    place->chunk = hotspot_read_reference(step, place->chunk + process->chunk_parent);
    return false;
}

/* Goes to the frame at the place. After the last, it goes on with the carrier thread's frames. */
STEP_SUBROUTINE enum unwind_status hotspot_go_to_place(struct step *step)
{
    struct hotspot_room *room = hotspot_room(step);
    const struct hotspot_chunk_place *place = hotspot_chunk_place(step);
    uint64_t entry = step_register(step, ARCH_FP);

    if (!place->chunk) {
        step->state.flags = 0;
        room->sp = entry;
        return hotspot_leave_by_link(step, entry);
    }

    uint64_t pc = hotspot_read(step, ARCH_WORD, place->extended_sp - ARCH_WORD);
    if (place->sp >= place->end || !hotspot_is_code(step, pc))
        return UNWIND_BAD_FRAME;

    step_to_caller(step, pc, entry, entry, HOTSPOT_KEPT_REGISTERS);
    step->state.flags = HOTSPOT_IN_CHUNK;
    return UNWIND_CONTINUE;
}

/* Goes to the first frame in the list that begins with the place's chunk. */
UNWIND_INLINE enum unwind_status hotspot_go_to_chunk(struct step *step)
{
    STEP_LOOP(step, hotspot_open_chunk, HOTSPOT_EMPTY_CHUNK_LIMIT);
    return hotspot_go_to_place(step);
}

/* See hotspot_barrier_entry_offset. */
UNWIND_INLINE uint32_t hotspot_find_barrier(struct step *step)
{
    if (!hotspot_process(step)->chunk_stack || !(step->state.flags & HOTSPOT_CALLED_JAVA))
        return 0;
    return hotspot_barrier_entry_offset(hotspot_read(step, ARCH_WORD, step->state.pc));
}

/*
 * The entry's reference has no colour under the generational ZGC, so nothing tells whether it is
 * stale. The carrier's Thread object has another.
 */
UNWIND_INLINE uint64_t hotspot_find_continuation(struct step *step, uint64_t thread, uint64_t entry)
{
    const struct hotspot_process *process = hotspot_process(step);

    if (process->objects.collector != HOTSPOT_GENERATIONAL_ZGC)
        return hotspot_follow(step,
                              hotspot_frame_word(step, entry, HOTSPOT_ENTRY_CONTINUATION_SLOT));

    uint64_t handle = hotspot_read(step, ARCH_WORD, thread + process->thread_object);
    uint64_t carrier = hotspot_read_reference(step, handle);
    return hotspot_read_reference(step, carrier + process->thread_continuation);
}

/*
 * A thread that is being unmounted has its inner frames both on the stack and in a chunk. Before
 * HotSpot copies them, it makes the entry the thread's last Java frame.
 */
UNWIND_INLINE bool hotspot_is_unmounting(struct step *step, uint64_t thread, uint64_t entry)
{
    return hotspot_read(step, ARCH_WORD, thread + hotspot_process(step)->thread_last_sp) == entry;
}

/* A thread that has run on since its sample has changed its chunks, so its walk ends here. */
UNWIND_INLINE enum unwind_status hotspot_step_barrier(struct step *step, uint32_t entry_offset)
{
    struct hotspot_chunk_place *place = hotspot_chunk_place(step);
    uint64_t thread = step_register(step, HOTSPOT_THREAD_REGISTER);
    uint64_t entry = hotspot_read(step, ARCH_WORD, thread + entry_offset);

    step_hide(step);
    if ((step->is_late && !step->is_stopped) || !hotspot_is_heap_readable(step) ||
        entry - hotspot_room(step)->sp > HOTSPOT_ARGUMENTS_REACH ||
        hotspot_is_unmounting(step, thread, entry))
        return UNWIND_BAD_FRAME;

    uint64_t continuation = hotspot_find_continuation(step, thread, entry);
    uint64_t link = hotspot_slot(entry, HOTSPOT_ENTRY_LINK_SLOT);
    step_to_caller(step, step->state.pc, link, link, HOTSPOT_KEPT_REGISTERS);

    place->chunk =
        hotspot_read_reference(step, continuation + hotspot_process(step)->continuation_tail);
    return place->chunk ? hotspot_go_to_chunk(step) : UNWIND_BAD_FRAME;
}

/* Returns whether another frame follows in this chunk. */
UNWIND_INLINE bool hotspot_pass_interpreted(struct step *step)
{
    struct hotspot_chunk_place *place = hotspot_chunk_place(step);
    uint64_t fp = hotspot_room(step)->fp;
    uint64_t locals = hotspot_slot(fp, (int64_t)hotspot_frame_word(step, fp, HOTSPOT_LOCALS_SLOT));

    place->sp = hotspot_slot(fp, (int64_t)hotspot_frame_word(step, fp, HOTSPOT_CALLER_SP_SLOT));
    place->extended_sp = hotspot_slot(fp, 2);
    return locals + ARCH_WORD < place->end;
}

UNWIND_INLINE enum unwind_status hotspot_step_in_chunk(struct step *step)
{
    struct hotspot_room *room = hotspot_room(step);
    struct hotspot_chunk_place *place = hotspot_chunk_place(step);
    uint64_t link = hotspot_slot(place->extended_sp, -2);
    bool has_next;

    step_hide(step);
    room->sp = place->sp;
    if (hotspot_is_interpreter(step, step->state.pc)) {
        room->fp = hotspot_slot(link, (int64_t)hotspot_frame_word(step, link, 0));
        if (room->fp - link > HOTSPOT_FRAME_REACH || !hotspot_show_interpreted(step))
            return UNWIND_BAD_FRAME;
        has_next = hotspot_pass_interpreted(step);
    } else {
        if (!hotspot_find_blob(step, step->state.pc - 1) || !room->blob.frame_size)
            return UNWIND_BAD_FRAME;
        if (room->blob.is_nmethod)
            hotspot_show_compiled(step);
        place->sp = place->extended_sp = place->sp + room->blob.frame_size;
        has_next = hotspot_slot(place->sp, 2) < place->end;
    }

    if (has_next)
        return hotspot_go_to_place(step);

    place->chunk = hotspot_read_reference(step, place->chunk + hotspot_process(step)->chunk_parent);
    return hotspot_go_to_chunk(step);
}
