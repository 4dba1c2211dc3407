#include "lib/runtime/hotspot/collectors.h"

#define HEAP_SIZE_LIMIT (1U << 16)

/* The members that a ZGeneration begins with. HotSpot's tables leave them out. */
struct generation {
    uint8_t is_old;
    uint64_t page_allocator;
    uint64_t page_table;
    uint64_t granule_count;
    uint64_t map;
};

/* Both generations lie within the ZHeap, and point to two of its other members. */
static void find_generations(const struct jvm *jvm, uint64_t heap, struct hotspot_objects *objects)
{
    const uint64_t *values = jvm->tables.values;
    uint64_t size = MINIMUM(values[JVM_Z_HEAP_SIZE], (uint64_t)HEAP_SIZE_LIMIT);

    for (uint64_t offset = 0; offset < size; offset += ARCH_WORD) {
        struct generation found = remote_value(jvm->remote, struct generation, heap + offset);

        if (found.page_allocator == heap + values[JVM_Z_PAGE_ALLOCATOR] &&
            found.page_table == heap + values[JVM_Z_PAGE_TABLE])
            *(found.is_old ? &objects->old_map : &objects->young_map) = found.map;
    }
}

/* ZGC has a structure of pointers to its global variables. */
static uint64_t read_global(const struct jvm *jvm, uint64_t globals, enum hotspot_entry entry)
{
    uint64_t address = jvm_pointer(jvm, globals, entry);

    return remote_word(jvm->remote, address);
}

static void survey_generational(const struct jvm *jvm, uint64_t heap,
                                struct hotspot_objects *objects)
{
    const uint64_t *values = jvm->tables.values;
    uint64_t globals = jvm_pointer(jvm, 0, JVM_Z_GLOBALS);

    objects->collector = HOTSPOT_GENERATIONAL_ZGC;
    objects->colour_mask_address = jvm_pointer(jvm, globals, JVM_Z_GOOD_MASK);
    objects->offset_mask = read_global(jvm, globals, JVM_Z_OFFSET_MASK);
    objects->table_page = (uint8_t)values[JVM_Z_TABLE_PAGE];
    objects->table_shift = (uint8_t)values[JVM_Z_TABLE_SHIFT];
    objects->table_length = (uint8_t)values[JVM_Z_TABLE_LENGTH];
    objects->table_size = (uint16_t)values[JVM_Z_TABLE_SIZE];
    find_generations(jvm, heap + values[JVM_Z_HEAP], objects);
}

/* HotSpot's names for the older ZGC begin with X. */
static void survey_single(const struct jvm *jvm, uint64_t heap, struct hotspot_objects *objects)
{
    const uint64_t *values = jvm->tables.values;
    uint64_t globals = jvm_pointer(jvm, 0, JVM_X_GLOBALS);
    uint64_t map = heap + values[JVM_X_HEAP] + values[JVM_X_FORWARDING];

    objects->collector = HOTSPOT_SINGLE_ZGC;
    objects->colour_mask_address = jvm_pointer(jvm, globals, JVM_X_STALE_MASK);
    objects->offset_mask = read_global(jvm, globals, JVM_X_OFFSET_MASK);
    objects->table_page = (uint8_t)values[JVM_X_TABLE_PAGE];
    objects->table_shift = (uint8_t)values[JVM_X_TABLE_SHIFT];
    objects->table_length = (uint8_t)values[JVM_X_TABLE_LENGTH];
    objects->table_size = (uint16_t)values[JVM_X_TABLE_SIZE];
    objects->young_map = objects->old_map = jvm_pointer(jvm, map, JVM_X_MAP);
}

void hotspot_survey_pauses(const struct jvm *jvm, struct hotspot_process *process)
{
    const struct hotspot_tables *tables = &jvm->tables;
    if (!tables->has[JVM_JAVA_HEAP] || !tables->has[JVM_IS_IN_PAUSE])
        return;

    process->objects.pause_flag_address =
        jvm_pointer(jvm, 0, JVM_JAVA_HEAP) + tables->values[JVM_IS_IN_PAUSE];
    if (tables->has[JVM_COLLECTION_COUNT])
        process->collection_count =
            (int16_t)(tables->values[JVM_COLLECTION_COUNT] - tables->values[JVM_IS_IN_PAUSE]);
}

struct hotspot_objects hotspot_survey_collector(const struct jvm *jvm)
{
    uint64_t heap = jvm_pointer(jvm, 0, JVM_JAVA_HEAP);
    struct hotspot_objects objects = {
        .is_narrow = jvm_read_flag(jvm, "UseCompressedOops", false),
    };

    if (objects.is_narrow) {
        objects.narrow_base = jvm_pointer(jvm, 0, JVM_NARROW_BASE);
        objects.narrow_shift = jvm_member(jvm, uint8_t, 0, JVM_NARROW_SHIFT);
    }

    if (jvm_read_flag(jvm, "UseShenandoahGC", false))
        objects.collector = HOTSPOT_SHENANDOAH;
    else if (!jvm_read_flag(jvm, "UseZGC", false))
        objects.collector = HOTSPOT_PAUSING_COLLECTOR;
    else if (jvm_read_flag(jvm, "ZGenerational", true))
        survey_generational(jvm, heap, &objects);
    else
        survey_single(jvm, heap, &objects);
    return objects;
}
