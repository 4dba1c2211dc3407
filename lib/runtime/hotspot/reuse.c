#include "lib/runtime/hotspot/reuse.h"

#include "lib/base/clock.h"
#include "lib/runtime/hotspot/objects.h"
#include "lib/runtime/late_step.h"

#define COUNTER_LIMIT 1024
#define COUNTER_NAME_SIZE 40

/* The sweeper begins this many rounds between code's last run and freeing it. */
#define SWEEPS_TO_FREE 2

/* That a method is waiting for a compiler, or is being compiled. */
#define QUEUED_ACCESS_FLAG (1U << 24)
#define QUEUED_METHOD_FLAG (1U << 7)
#define FIRST_WITH_METHOD_FLAGS 21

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

/* Returns the latest time at which the count may have changed. */
static uint64_t watch(struct jvm_watched_count *count, uint64_t value)
{
    if (value != count->value)
        *count = (struct jvm_watched_count){value, clock_now()};
    return count->changed_at;
}

/* Without counters, it goes by any collection, and by the loader where new classes appear. */
static uint64_t count_chances_to_free_classes(const struct jvm *jvm)
{
    if (jvm->counters[JVM_UNLOADED_CLASSES])
        return read_count(jvm, JVM_UNLOADED_CLASSES);

    uint64_t heap = jvm_pointer(jvm, 0, JVM_JAVA_HEAP);
    uint64_t loader = jvm_pointer(jvm, 0, JVM_NEWEST_LOADER);
    uint64_t class = jvm_pointer(jvm, loader, JVM_LOADER_CLASSES);
    uint64_t name = jvm_pointer(jvm, class, JVM_CLASS_NAME);
    uint64_t newest =
        hash_mix(hash_mix(loader, name), jvm_member(jvm, uint32_t, name, JVM_SYMBOL_HASH));

    return hash_mix(newest, jvm_member(jvm, uint32_t, heap, JVM_COLLECTION_COUNT)) | 1;
}

/*
 * HotSpot does not count the compiled methods that it frees. A sweeper whose count cannot be found
 * may run at any time.
 */
static uint64_t count_chances_to_free_code(const struct jvm *jvm)
{
    if (jvm->facts.version >= HOTSPOT_FIRST_WITHOUT_SWEEPER)
        return read_count(jvm, JVM_FULL_COLLECTIONS) + read_count(jvm, JVM_CONCURRENT_COLLECTIONS);
    if (jvm->facts.sweep_count)
        return remote_word(jvm->remote, jvm->facts.sweep_count) / SWEEPS_TO_FREE;
    return jvm->code_freed.value + 1;
}

/* The tables leave out a method's own flags, which come just before its intrinsic's number. */
static bool is_queued(const struct jvm *jvm, uint64_t method)
{
    if (jvm->facts.version < FIRST_WITH_METHOD_FLAGS)
        return jvm_member(jvm, uint32_t, method, JVM_METHOD_ACCESS) & QUEUED_ACCESS_FLAG;
    return jvm_member(jvm, uint32_t, method - sizeof(uint32_t), JVM_METHOD_INTRINSIC) &
           QUEUED_METHOD_FLAG;
}

/*
 * A native method's wrapper is made with no compilation. HotSpot installs any other nmethod, then
 * counts it, and only then stops marking its method as queued.
 */
static bool is_counted(const struct jvm *jvm, struct step *step, uint64_t nmethod)
{
    return hotspot_find_blob(step, nmethod) && !hotspot_room(step)->blob.is_wrapper &&
           !is_queued(jvm, jvm_pointer(jvm, nmethod, JVM_NMETHOD_METHOD));
}

static bool is_all_code_counted(const struct jvm *jvm, struct thread_frames found)
{
    struct late_step late = {{jvm->stepper}, .remote = jvm->remote};

    vector_for_each(&found, frame) {
        if (frame->stamp == HOTSPOT_STUB ||
            (frame->stamp == HOTSPOT_COMPILED && !is_counted(jvm, &late.step, frame->address)))
            return false;
    }
    return jvm->counters[JVM_COMPILATIONS] != 0;
}

static uint64_t watch_compilations(struct jvm *jvm)
{
    return watch(&jvm->code_made, read_count(jvm, JVM_COMPILATIONS));
}

uint64_t hotspot_find_replacement(struct jvm *jvm, struct thread_frames found)
{
    find_counters(jvm);

    uint64_t class_time = watch(&jvm->classes_freed, count_chances_to_free_classes(jvm));
    uint64_t code_time = watch(&jvm->code_freed, count_chances_to_free_code(jvm));

    /* Freed code is replaced only once more has been made. The count is read after the flags. */
    if (watch_compilations(jvm) < code_time && is_all_code_counted(jvm, found)) {
        remote_forget(jvm->remote);
        code_time = MINIMUM(code_time, watch_compilations(jvm));
    }
    return MAXIMUM(class_time, code_time);
}
