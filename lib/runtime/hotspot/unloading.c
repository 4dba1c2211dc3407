#include "lib/runtime/hotspot/unloading.h"

#define COUNTER_LIMIT 1024
#define UNLOADED_CLASSES "java.cls.unloadedClasses"

/* These are the counters that jstat shows. */
uint64_t hotspot_find_unloaded_count(const struct jvm *jvm)
{
    uint64_t counters = jvm_pointer(jvm, 0, JVM_COUNTERS);
    uint64_t entry = counters + jvm_member(jvm, uint32_t, counters, JVM_COUNTERS_FIRST);
    uint32_t count = jvm_member(jvm, uint32_t, counters, JVM_COUNTERS_COUNT);
    char name[sizeof(UNLOADED_CLASSES) + 1];

    for (uint32_t i = 0; i < count && i < COUNTER_LIMIT; i++) {
        remote_read_string(jvm->remote, name, sizeof(name),
                           entry + jvm_member(jvm, uint32_t, entry, JVM_COUNTER_NAME));
        if (strcmp(name, UNLOADED_CLASSES) == 0)
            return entry + jvm_member(jvm, uint32_t, entry, JVM_COUNTER_VALUE);
        entry += jvm_member(jvm, uint32_t, entry, JVM_COUNTER_SIZE);
    }
    return 0;
}

/* Without the counter, it goes by the newest class loader, which is where such classes appear. */
uint64_t hotspot_read_epoch(const struct jvm *jvm)
{
    if (jvm->unloaded_count)
        return remote_word(jvm->remote, jvm->unloaded_count);

    uint64_t loader = jvm_pointer(jvm, 0, JVM_NEWEST_LOADER);
    uint64_t class = jvm_pointer(jvm, loader, JVM_LOADER_CLASSES);
    uint64_t name = jvm_pointer(jvm, class, JVM_CLASS_NAME);

    return hash_mix(hash_mix(loader, name), jvm_member(jvm, uint32_t, name, JVM_SYMBOL_HASH)) | 1;
}
