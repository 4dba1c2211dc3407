#include "lib/runtime/hotspot/reuse.h"

#define COUNTER_LIMIT 1024
#define COUNTER_NAME_SIZE 40

/* From this version the collector frees compiled code. Before it, a sweeper does. */
#define FIRST_WITHOUT_SWEEPER 20

/* With less room than this in the code cache, the sweeper may run at every safepoint. */
#define SWEEPERS_EASE (32U << 20)

/* These are among the counters that jstat shows. Collector 0 is the young one, and frees neither.
 */
static const char *const counter_names[JVM_COUNT_KINDS] = {
    [JVM_UNLOADED_CLASSES] = "java.cls.unloadedClasses",
    [JVM_FULL_COLLECTIONS] = "sun.gc.collector.1.invocations",
    [JVM_CONCURRENT_COLLECTIONS] = "sun.gc.collector.2.invocations",
    [JVM_COMPILATIONS] = "sun.ci.totalCompiles",
};

/* A JVM adds counters while it starts. */
static void find_counters(struct jvm *jvm)
{
    uint64_t counters = jvm_pointer(jvm, 0, JVM_COUNTERS);
    uint64_t entry = counters + jvm_member(jvm, uint32_t, counters, JVM_COUNTERS_FIRST);
    uint32_t count = jvm_member(jvm, uint32_t, counters, JVM_COUNTERS_COUNT);
    char name[COUNTER_NAME_SIZE];

    if (count == jvm->counters_seen)
        return;

    for (uint32_t i = 0; i < count && i < COUNTER_LIMIT; i++) {
        remote_read_string(jvm->remote, name, sizeof(name),
                           entry + jvm_member(jvm, uint32_t, entry, JVM_COUNTER_NAME));
        for (size_t kind = 0; kind < JVM_COUNT_KINDS; kind++) {
            if (strcmp(name, counter_names[kind]) == 0)
                jvm->counters[kind] = entry + jvm_member(jvm, uint32_t, entry, JVM_COUNTER_VALUE);
        }
        entry += jvm_member(jvm, uint32_t, entry, JVM_COUNTER_SIZE);
    }
    jvm->counters_seen = count;
}

static uint64_t read_count(const struct jvm *jvm, enum jvm_count kind)
{
    return jvm->counters[kind] ? remote_word(jvm->remote, jvm->counters[kind]) : 0;
}

static uint64_t measure_code_room(const struct jvm *jvm)
{
    uint64_t room = 0;

    for (size_t i = 0; i < HOTSPOT_HEAP_LIMIT && jvm->code_heaps[i]; i++) {
        uint64_t space = jvm->code_heaps[i] + jvm->tables.values[JVM_HEAP_MEMORY];

        room += jvm_pointer(jvm, space, JVM_SPACE_END) - jvm_pointer(jvm, space, JVM_SPACE_IN_USE);
    }
    return room;
}

/* HotSpot does not count the compiled methods that it frees. This counts its chances to. */
static uint64_t count_chances_to_reuse_code(const struct jvm *jvm)
{
    if (jvm->facts.version >= FIRST_WITHOUT_SWEEPER)
        return read_count(jvm, JVM_FULL_COLLECTIONS) + read_count(jvm, JVM_CONCURRENT_COLLECTIONS);
    return measure_code_room(jvm) < SWEEPERS_EASE ? read_count(jvm, JVM_COMPILATIONS) : 0;
}

/* It goes by collections of any kind, and by the newest class loader, where new classes appear. */
static uint64_t read_epoch_without_counters(const struct jvm *jvm)
{
    uint64_t heap = jvm_pointer(jvm, 0, JVM_JAVA_HEAP);
    uint64_t loader = jvm_pointer(jvm, 0, JVM_NEWEST_LOADER);
    uint64_t class = jvm_pointer(jvm, loader, JVM_LOADER_CLASSES);
    uint64_t name = jvm_pointer(jvm, class, JVM_CLASS_NAME);
    uint64_t newest =
        hash_mix(hash_mix(loader, name), jvm_member(jvm, uint32_t, name, JVM_SYMBOL_HASH));

    return hash_mix(newest, jvm_member(jvm, uint32_t, heap, JVM_COLLECTION_COUNT)) | 1;
}

uint64_t hotspot_read_epoch(struct jvm *jvm)
{
    find_counters(jvm);
    if (!jvm->counters[JVM_UNLOADED_CLASSES])
        return read_epoch_without_counters(jvm);
    return read_count(jvm, JVM_UNLOADED_CLASSES) + count_chances_to_reuse_code(jvm);
}
