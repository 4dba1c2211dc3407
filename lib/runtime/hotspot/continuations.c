#include "lib/runtime/hotspot/continuations.h"

#include "lib/runtime/hotspot/collectors.h"

#define CORE_CLASS_LIMIT 256
#define FIELDS_SIZE_LIMIT 4096

/* Each of these flags of a field adds a number to its entry. */
#define OPTIONAL_FIELD_PARTS (1U << 0 | 1U << 2 | 1U << 4)

/* The JVM loads the classes that it depends on in order, into one array. */
static uint64_t find_core_class(const struct jvm *jvm, const char *wanted)
{
    for (uint64_t i = 0; i < CORE_CLASS_LIMIT; i++) {
        uint64_t class = jvm_pointer(jvm, i * ARCH_WORD, JVM_CORE_CLASSES);
        AUTO_BUFFER struct buffer name = {0};

        if (jvm_append_symbol(jvm, jvm_pointer(jvm, class, JVM_CLASS_NAME), &name) &&
            strcmp(buffer_text(&name), wanted) == 0)
            return class;
    }
    return 0;
}

/* Returns the field's offset in an instance, or 0. */
static uint16_t find_field(const struct jvm *jvm, uint64_t class, const char *wanted)
{
    uint64_t array = jvm_pointer(jvm, class, JVM_CLASS_FIELDS);
    uint32_t size =
        MINIMUM(remote_value(jvm->remote, uint32_t, array), (uint32_t)FIELDS_SIZE_LIMIT);
    AUTO_BUFFER struct buffer stream = {0};

    remote_append(jvm->remote, &stream, size, array + jvm->tables.values[JVM_BYTE_ARRAY_ITEMS]);
    struct cursor bytes = cursor_over(stream.items, stream.count);
    uint32_t declared_count = jvm_take_number(jvm, &bytes);

    /* The fields that the JVM adds come after those. */
    jvm_take_number(jvm, &bytes);
    for (uint32_t i = 0; i < declared_count && !bytes.failed; i++) {
        enum {
            NAME,
            SIGNATURE,
            OFFSET,
            ACCESS,
            FLAGS,
            PART_COUNT
        };
        uint32_t parts[PART_COUNT];
        AUTO_BUFFER struct buffer name = {0};

        for (size_t part = 0; part < PART_COUNT; part++)
            parts[part] = jvm_take_number(jvm, &bytes);
        for (int extra = __builtin_popcount(parts[FLAGS] & OPTIONAL_FIELD_PARTS); extra > 0;
             extra--)
            jvm_take_number(jvm, &bytes);

        if (jvm_append_constant(jvm, jvm_pointer(jvm, class, JVM_CLASS_POOL), parts[NAME], &name) &&
            strcmp(buffer_text(&name), wanted) == 0)
            return (uint16_t)parts[OFFSET];
    }
    return 0;
}

bool hotspot_find_continuations(const struct jvm *jvm, struct hotspot_process *process)
{
    if (!jvm->tables.has[JVM_CLASS_FIELDS] || !jvm->tables.has[JVM_CORE_CLASSES])
        return true;

    uint64_t continuation = find_core_class(jvm, "jdk/internal/vm/Continuation");
    uint64_t chunk = find_core_class(jvm, "jdk/internal/vm/StackChunk");
    if (!continuation || !chunk)
        return false;

    const uint64_t *values = jvm->tables.values;
    process->thread_last_sp = (uint16_t)(values[JVM_THREAD_ANCHOR] + values[JVM_ANCHOR_SP]);
    process->thread_object = (uint16_t)values[JVM_THREAD_OBJECT];
    process->thread_continuation =
        find_field(jvm, find_core_class(jvm, "java/lang/Thread"), "cont");
    process->continuation_tail = find_field(jvm, continuation, "tail");
    process->chunk_parent = find_field(jvm, chunk, "parent");
    process->chunk_size = find_field(jvm, chunk, "size");
    process->chunk_sp = find_field(jvm, chunk, "sp");
    process->chunk_bottom = find_field(jvm, chunk, "bottom");
    process->has_argument_size = !process->chunk_bottom;
    if (process->has_argument_size)
        process->chunk_bottom = find_field(jvm, chunk, "argsize");

    process->objects = hotspot_survey_collector(jvm);

    /* The frames follow the fields. The lowest bits of an instance's size are flags. */
    if (process->continuation_tail && process->chunk_parent && process->chunk_size &&
        process->chunk_sp && process->chunk_bottom)
        process->chunk_stack =
            jvm_member(jvm, uint16_t, chunk, JVM_CLASS_LAYOUT) & ~(ARCH_WORD - 1);
    return true;
}
