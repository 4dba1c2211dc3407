/* Finds and identifies HotSpot's code blobs and methods, for the stepper and for the reader. */
#pragma once

#include "lib/runtime/hotspot/room.h"

#define HOTSPOT_FREE_SEGMENT 0xff
/* One hop goes back by up to 254 segments, but by fewer in a block that was joined from parts. */
#define HOTSPOT_HOP_LIMIT 512
#define HOTSPOT_SMALLEST_HEADER 112
#define HOTSPOT_CONSTANT_PART_LIMIT 64

/* The room's blob has the heap's map as its identity, and the segment as its size. */
STEP_LOOP_BODY(hotspot_hop)
{
    struct hotspot_blob *blob = &hotspot_room(step)->blob;
    uint64_t distance = hotspot_read(step, 1, blob->identity + blob->size);

    if (distance == HOTSPOT_FREE_SEGMENT || distance > blob->size)
        return true;
    blob->size -= (uint32_t)distance;
    return distance == 0;
}

/* The address of the blob that has an address, or 0. */
UNWIND_INLINE uint64_t hotspot_locate_blob(struct step *step, uint64_t address)
{
    const struct hotspot_process *process = hotspot_process(step);
    const struct hotspot_heap *heap = &process->heaps[0];
    struct hotspot_room *room = hotspot_room(step);

    for (uint32_t i = 1; i < HOTSPOT_HEAP_LIMIT; i++) {
        if (address >= process->heaps[i].begin && address < process->heaps[i].end)
            heap = &process->heaps[i];
    }
    if (address < heap->begin || address >= heap->end)
        return 0;

    room->blob.identity = heap->segment_map;
    room->blob.size = (uint32_t)((address - heap->begin) >> (process->segment_shift & 15));
    STEP_LOOP(step, hotspot_hop, HOTSPOT_HOP_LIMIT);
    if (room->word != 0)
        return 0;
    return heap->begin + ((uint64_t)room->blob.size << (process->segment_shift & 15)) +
           process->block_header_size;
}

UNWIND_INLINE void hotspot_take_header(const struct hotspot_process *process,
                                       struct hotspot_room *room)
{
    struct hotspot_blob *blob = &room->blob;
    int32_t frame_words = HOTSPOT_MEMBER(int32_t, room, process->blob_frame_size);

    blob->size = HOTSPOT_MEMBER(uint32_t, room, process->blob_size);
    blob->code = HOTSPOT_MEMBER(uint32_t, room, process->blob_code) -
                 (uint32_t)blob->address * process->has_code_address;
    blob->frame_size = frame_words > 0 ? (uint32_t)frame_words * ARCH_WORD : 0;
    blob->frame_complete = HOTSPOT_MEMBER(int16_t, room, process->blob_frame_complete);
    blob->is_nmethod =
        HOTSPOT_MEMBER(uint16_t, room, process->blob_header_size) == process->nmethod_size;
    if (!blob->is_nmethod) {
        blob->identity = HOTSPOT_MEMBER(uint64_t, room, process->blob_name);
        return;
    }

    blob->identity = HOTSPOT_MEMBER(uint32_t, room, process->nmethod_compile_id);
    blob->is_wrapper = HOTSPOT_MEMBER(int32_t, room, process->nmethod_exception_handler) <= 0;
    blob->stubs = HOTSPOT_MEMBER(uint32_t, room, process->nmethod_stubs);
    blob->original_pc = HOTSPOT_MEMBER(uint32_t, room, process->nmethod_original_pc);
}

/* Fills in the room's blob. Returns whether there is one at the address. */
STEP_SUBROUTINE bool hotspot_find_blob(struct step *step, uint64_t address)
{
    const struct hotspot_process *process = hotspot_process(step);
    struct hotspot_room *room = hotspot_room(step);

    room->blob.address = hotspot_locate_blob(step, address);
    if (!room->blob.address)
        return false;

    /* A small blob may be the last thing in the pages that are there. */
    if (!step_read(step, room->bytes, at_most(process->nmethod_size, HOTSPOT_HEADER_LIMIT),
                   room->blob.address))
        step_read(step, room->bytes, HOTSPOT_SMALLEST_HEADER, room->blob.address);

    hotspot_take_header(process, room);
    return address - room->blob.address < room->blob.size;
}

/*
 * Fills in the room's method. Returns false if there is no Method at the address. Once a class has
 * been unloaded, another of just the same shape may take its place, so the fingerprint covers the
 * names too. A Symbol's hash is random.
 */
STEP_SUBROUTINE bool hotspot_identify_method(struct step *step, uint64_t address)
{
    const struct hotspot_process *process = hotspot_process(step);
    struct hotspot_room *room = hotspot_room(step);
    struct hotspot_method *method = &room->method;

    uint64_t part = hotspot_read(step, ARCH_WORD, address + process->method_constant_part);
    if (!step_read(step, room->bytes,
                   at_most(process->constant_part_size, HOTSPOT_CONSTANT_PART_LIMIT), part))
        return false;

    method->bytecodes = part + process->constant_part_size;
    method->size = HOTSPOT_MEMBER(uint16_t, room, process->constant_part_code_size);

    uint64_t pool = HOTSPOT_MEMBER(uint64_t, room, process->constant_part_pool);
    uint64_t name = hotspot_slot(pool + process->pool_size,
                                 HOTSPOT_MEMBER(uint16_t, room, process->constant_part_name));
    method->fingerprint = hash_mix(part + method->size, hotspot_read(step, ARCH_WORD, name));

    uint64_t owner = hotspot_read(step, ARCH_WORD, pool + process->pool_class);
    uint64_t symbol = hotspot_read(step, ARCH_WORD, owner + process->class_name);
    room->word = 0;
    if (!step_read(step, &room->word, sizeof(uint16_t), symbol + process->symbol_hash))
        return false;

    method->fingerprint = hash_mix(method->fingerprint, symbol ^ room->word << 48);
    return true;
}
