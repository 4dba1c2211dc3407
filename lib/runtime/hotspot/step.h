/* HotSpot's stepper. docs/internals/hotspot.md explains the frames that it steps through. */
#pragma once

#include "lib/runtime/hotspot/chunk.h"
#include "lib/runtime/hotspot/stubs.h"

UNWIND_INLINE enum unwind_status hotspot_step(struct step *step)
{
    const struct hotspot_process *process = hotspot_process(step);
    struct hotspot_room *room = hotspot_room(step);
    uint64_t address = unwind_state_address(&step->state);

    if (!room->interpreter_size)
        room->interpreter_size =
            hotspot_read(step, sizeof(uint32_t), process->interpreter_size_address);
    if (step->state.flags & HOTSPOT_IN_CHUNK)
        return hotspot_step_in_chunk(step);

    room->sp = step->state.registers[ARCH_SP];
    room->fp = step_register(step, ARCH_FP);
    if (hotspot_is_interpreter(step, address))
        return hotspot_step_interpreted(step);
    if (step->state.pc == process->call_stub_return)
        return hotspot_step_call_stub(step);

    if (!hotspot_find_blob(step, address)) {
        step_hide(step);
        return UNWIND_BAD_FRAME;
    }
    if (room->blob.is_nmethod)
        return hotspot_step_compiled(step);

    uint32_t entry_offset = hotspot_find_barrier(step);
    return entry_offset ? hotspot_step_barrier(step, entry_offset) : hotspot_step_stub(step);
}
