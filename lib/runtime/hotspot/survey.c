#include "lib/runtime/hotspot/survey.h"

#include "lib/runtime/hotspot/collectors.h"
#include "lib/runtime/hotspot/continuations.h"

static struct hotspot_heap read_heap(const struct jvm *jvm, uint64_t heap)
{
    uint64_t memory = heap + jvm->tables.values[JVM_HEAP_MEMORY];
    uint64_t map = heap + jvm->tables.values[JVM_HEAP_SEGMENT_MAP];

    return (struct hotspot_heap){jvm_pointer(jvm, memory, JVM_SPACE_BEGIN),
                                 jvm_pointer(jvm, memory, JVM_SPACE_END),
                                 jvm_pointer(jvm, map, JVM_SPACE_BEGIN)};
}

/* Java 8 has one heap, and later versions have a list. The heaps lie side by side. */
static bool find_heaps(const struct jvm *jvm, struct hotspot_process *process,
                       struct stepper_range *all)
{
    uint64_t places = jvm->tables.values[JVM_ONLY_HEAP];
    uint32_t count = 1;

    if (jvm->tables.has[JVM_HEAPS]) {
        uint64_t list = jvm_pointer(jvm, 0, JVM_HEAPS);

        count = jvm_member(jvm, uint32_t, list, JVM_ARRAY_LENGTH);
        places = jvm_pointer(jvm, list, JVM_ARRAY_ITEMS);
    }

    *all = (struct stepper_range){UINT64_MAX, 0};
    for (uint32_t i = 0; i < count && count <= HOTSPOT_HEAP_LIMIT; i++) {
        uint64_t heap = remote_word(jvm->remote, places + (uint64_t)i * ARCH_WORD);

        process->heaps[i] = read_heap(jvm, heap);
        process->segment_shift = jvm_member(jvm, uint8_t, heap, JVM_HEAP_SEGMENT_SHIFT);
        all->begin = MINIMUM(all->begin, process->heaps[i].begin);
        all->end = MAXIMUM(all->end, process->heaps[i].end);
    }
    return all->begin < all->end;
}

static void copy_layout(const struct hotspot_tables *tables, struct hotspot_process *process)
{
#define COPY(member, entry) process->member = (uint16_t)tables->values[JVM_##entry]
    COPY(block_header_size, BLOCK_SIZE);
    COPY(blob_name, BLOB_NAME);
    COPY(blob_size, BLOB_SIZE);
    COPY(blob_header_size, BLOB_HEADER_SIZE);
    COPY(blob_code, BLOB_CODE);
    COPY(blob_frame_complete, BLOB_FRAME_COMPLETE);
    COPY(blob_frame_size, BLOB_FRAME_SIZE);
    COPY(nmethod_size, NMETHOD_SIZE);
    COPY(nmethod_compile_id, NMETHOD_COMPILE_ID);
    COPY(nmethod_exception_handler, NMETHOD_EXCEPTION_HANDLER);
    COPY(nmethod_stubs, NMETHOD_STUBS);
    COPY(nmethod_original_pc, NMETHOD_ORIGINAL_PC);
    COPY(method_constant_part, METHOD_CONSTANT_PART);
    COPY(constant_part_size, CONSTANT_PART_SIZE);
    COPY(constant_part_pool, CONSTANT_PART_POOL);
    COPY(constant_part_code_size, CONSTANT_PART_CODE_SIZE);
    COPY(constant_part_name, CONSTANT_PART_NAME);
    COPY(pool_size, POOL_SIZE);
    COPY(pool_class, POOL_CLASS);
    COPY(class_name, CLASS_NAME);
    COPY(symbol_hash, SYMBOL_HASH);
#undef COPY

    /* The count is in the lower half. */
    if (tables->has[JVM_SYMBOL_HASH_AND_COUNT])
        process->symbol_hash += sizeof(uint16_t);
    process->has_code_address = tables->has[JVM_BLOB_CODE_ADDRESS];
}

/* Each of these things has one entry or another, according to the version. */
static bool has_alternatives(const struct hotspot_tables *tables)
{
    const bool *has = tables->has;

    return (has[JVM_ONLY_HEAP] ||
            (has[JVM_HEAPS] && has[JVM_ARRAY_LENGTH] && has[JVM_ARRAY_ITEMS])) &&
           (has[JVM_POOL_FILE] || has[JVM_CLASS_FILE]) &&
           (has[JVM_NMETHOD_DEPENDENCIES] || has[JVM_NMETHOD_IMMUTABLE_DATA]) &&
           (has[JVM_NMETHOD_METADATA] ||
            (has[JVM_BLOB_MUTABLE_DATA] && has[JVM_BLOB_RELOCATION_SIZE]));
}

static bool read_tables(struct jvm *jvm)
{
    return hotspot_tables_read(jvm->remote, jvm->facts.exports, &jvm->tables) &&
           has_alternatives(&jvm->tables);
}

enum survey_result hotspot_survey(struct jvm *jvm)
{
    struct hotspot_process process = {.version = (uint8_t)jvm->facts.version};

    /* The tables are complete long before the JVM generates its first stub. */
    if (!jvm->tables.has[JVM_CALL_STUB_RETURN])
        read_tables(jvm);
    process.call_stub_return = jvm_pointer(jvm, 0, JVM_CALL_STUB_RETURN);
    if (!process.call_stub_return)
        return SURVEY_TOO_EARLY;

    remote_forget(jvm->remote);
    if (!read_tables(jvm) || !find_heaps(jvm, &process, &jvm->stepper.generated))
        return jvm_pointer(jvm, 0, JVM_CALL_STUB_RETURN) ? SURVEY_UNSUPPORTED : SURVEY_TOO_EARLY;

    uint64_t queue = jvm_pointer(jvm, 0, JVM_INTERPRETER);
    process.interpreter = jvm_pointer(jvm, queue, JVM_QUEUE_BUFFER);
    process.interpreter_size_address = queue + jvm->tables.values[JVM_QUEUE_LIMIT];
    if (!process.interpreter || !hotspot_find_continuations(jvm, &process))
        return SURVEY_TOO_EARLY;

    process.records_everything = jvm_read_flag(jvm, "DebugNonSafepoints", false);
    copy_layout(&jvm->tables, &process);
    hotspot_survey_pauses(jvm, &process);
    memcpy(jvm->stepper.detail, &process, sizeof(process));
    return SURVEY_DONE;
}
