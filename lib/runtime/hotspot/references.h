/*
 * Follows a reference in the Java heap. ZGC and Shenandoah move objects while the program runs, and
 * mend a reference only when it is next used. This finds the object's new place, as the program's
 * own load barrier would.
 */
#pragma once

#include "lib/runtime/hotspot/room.h"

/* For an object that cannot be found. It is not null, and nothing can be read from it. */
#define HOTSPOT_LOST_OBJECT 1

/* ZGC has a table for each page that it empties, and a map from each granule to that table. */
#define HOTSPOT_GRANULE_SHIFT 21

/* A table is at most half full. Above its lowest bit, an entry has these two parts. */
#define HOTSPOT_PROBE_LIMIT 64
#define HOTSPOT_ENTRY_OFFSET(entry) ((entry) >> 1 & ((1ULL << 45) - 1))
#define HOTSPOT_ENTRY_INDEX(entry) ((entry) >> 46)

#define HOTSPOT_VIEW_COUNT 3

/* In the lowest bits of the first word of an object that Shenandoah has moved. */
#define HOTSPOT_FORWARDED_TAG 3ULL

/* ZGC uses Thomas Wang's hash of 32 bits. */
UNWIND_INLINE uint32_t hotspot_hash_index(uint32_t index)
{
    uint32_t hash = index * 32767 - 1;

    hash = (hash ^ hash >> 12) * 5;
    hash = (hash ^ hash >> 4) * 2057;
    return hash ^ hash >> 16;
}

/* Stops at the object's entry, or at an empty one. */
STEP_LOOP_BODY(hotspot_probe)
{
    struct hotspot_search *search = &hotspot_room(step)->search;
    uint32_t slot = search->hash++ & search->mask;

    search->entry = hotspot_read(step, ARCH_WORD, hotspot_slot(search->entries, slot));
    return !search->entry || HOTSPOT_ENTRY_INDEX(search->entry) == search->index;
}

/* An object that has no entry is still where it was. */
UNWIND_INLINE uint64_t hotspot_find_moved(struct step *step, uint64_t object, uint32_t generations)
{
    const struct hotspot_objects *objects = &hotspot_process(step)->objects;
    struct hotspot_search *search = &hotspot_room(step)->search;
    uint64_t offset = object & objects->offset_mask;
    uint64_t granule = (offset >> HOTSPOT_GRANULE_SHIFT) * ARCH_WORD;
    uint64_t table = 0;

    if (!objects->young_map || !objects->old_map)
        return HOTSPOT_LOST_OBJECT;
    if (generations & HOTSPOT_YOUNG)
        table = hotspot_read(step, ARCH_WORD, objects->young_map + granule);
    if (!table && generations & HOTSPOT_OLD)
        table = hotspot_read(step, ARCH_WORD, objects->old_map + granule);
    if (!table)
        return object;

    search->entries = table + objects->table_size;
    search->mask = (uint32_t)hotspot_read(step, ARCH_WORD, table + objects->table_length) - 1;
    search->index = offset - hotspot_read(step, ARCH_WORD, table + objects->table_page);
    search->index >>= hotspot_read(step, ARCH_WORD, table + objects->table_shift) & 63;
    search->hash = hotspot_hash_index((uint32_t)search->index);
    STEP_LOOP(step, hotspot_probe, HOTSPOT_PROBE_LIMIT);

    if (!search->entry)
        return object;
    return HOTSPOT_ENTRY_INDEX(search->entry) == search->index
               ? (object & ~objects->offset_mask) | HOTSPOT_ENTRY_OFFSET(search->entry)
               : HOTSPOT_LOST_OBJECT;
}

/*
 * BPF can read a page only in a view of the heap in which the JVM has touched it. The colours are
 * the bits above the offset, and the JVM spends most of its time in the highest.
 */
UNWIND_INLINE uint64_t hotspot_choose_view(struct step *step, uint64_t object)
{
    uint64_t mask = hotspot_process(step)->objects.offset_mask;
    uint64_t offset = object & mask;

    for (uint32_t view = HOTSPOT_VIEW_COUNT - 1; view > 0; view--) {
        if (hotspot_read(step, ARCH_WORD, (mask + 1) << view | offset))
            return (mask + 1) << view | offset;
    }
    return (mask + 1) | offset;
}

/* Takes a reference of a whole word. Returns the object's address, or 0 for null. */
STEP_SUBROUTINE uint64_t hotspot_follow(struct step *step, uint64_t pointer)
{
    const struct hotspot_objects *objects = &hotspot_process(step)->objects;
    uint64_t object = pointer;

    if (objects->collector == HOTSPOT_PAUSING_COLLECTOR)
        return object;
    if (objects->collector == HOTSPOT_SHENANDOAH) {
        uint64_t mark = hotspot_read(step, ARCH_WORD, object);

        return ~mark & HOTSPOT_FORWARDED_TAG ? object : mark & ~HOTSPOT_FORWARDED_TAG;
    }

    uint64_t mask = hotspot_read(step, ARCH_WORD, objects->colour_mask_address);
    uint32_t generations = pointer & mask ? HOTSPOT_OLD : 0;
    if (objects->collector == HOTSPOT_GENERATIONAL_ZGC) {
        object = hotspot_remove_colour(pointer);
        generations = hotspot_stale_generations(pointer, mask);
    }

    if (object && generations)
        object = hotspot_find_moved(step, object, generations);
    if (objects->collector == HOTSPOT_SINGLE_ZGC && object > HOTSPOT_LOST_OBJECT)
        object = hotspot_choose_view(step, object);
    return object;
}

/* Returns the object that a field refers to, or 0 for null. */
UNWIND_INLINE uint64_t hotspot_read_reference(struct step *step, uint64_t field)
{
    const struct hotspot_objects *objects = &hotspot_process(step)->objects;
    struct hotspot_room *room = hotspot_room(step);

    room->word = 0;
    if (!step_read(step, &room->word, objects->is_narrow ? sizeof(uint32_t) : ARCH_WORD, field))
        return HOTSPOT_LOST_OBJECT;
    if (!room->word)
        return 0;
    return hotspot_follow(step, objects->narrow_base + (room->word << (objects->narrow_shift & 7)));
}

/* A thread in native code runs on during a pause, while any object may be half moved. */
UNWIND_INLINE bool hotspot_is_heap_readable(struct step *step)
{
    return !hotspot_read(step, sizeof(bool), hotspot_process(step)->objects.pause_flag_address);
}
