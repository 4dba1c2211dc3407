/* Recognises HotSpot's libjvm by its exports, and connects the parts of its reader. */
#include "lib/runtime/reader.h"

#include "lib/base/text.h"
#include "lib/object/symbols.h"
#include "lib/runtime/code.h"
#include "lib/runtime/hotspot/describe.h"
#include "lib/runtime/hotspot/reuse.h"
#include "lib/runtime/hotspot/survey.h"

/* As in "OpenJDK 64-Bit Server VM (25.472-b08) for linux-ARCH JRE (1.8.0_472-b08), built on". */
#define BANNER_MIDDLE ") for linux-"
#define BANNER_END "), built on"
#define BANNER_LIMIT 512

/* NMethodSweeper::_traversals, which is not exported. */
#define SWEEP_COUNT_SYMBOL "_ZN14NMethodSweeper11_traversalsE"

#define EXPORT_NAME(id, name) name,

/* The function shows where the code is. */
static const char *const export_names[] = {HOTSPOT_EXPORTS(EXPORT_NAME) "JNI_CreateJavaVM"};

_Static_assert(sizeof(struct hotspot_facts) <= RUNTIME_FACT_WORDS * sizeof(uint64_t),
               "it must fit");

/* Returns the feature version, such as 8 or 21, or 0. */
static unsigned long read_version(const struct object *object, char *version)
{
    struct cursor data = object_section_bytes(object, ".rodata", NULL);
    const char *middle =
        data.left > 0 ? memmem(data.next, data.left, BANNER_MIDDLE, strlen(BANNER_MIDDLE)) : NULL;
    char banner[BANNER_LIMIT] = "";

    if (middle)
        memcpy(banner, middle,
               MINIMUM(data.left - (size_t)(middle - (const char *)data.next), sizeof(banner) - 1));

    char *end = strstr(banner, BANNER_END);
    const char *begin = end ? memrchr(banner, '(', (size_t)(end - banner)) : NULL;
    const char *number = begin ? begin + 1 : "";
    int length = (int)strspn(number, "0123456789._");

    snprintf(version, RUNTIME_VERSION_SIZE, "%.*s", length, number);
    return strtoul(text_starts_with(version, "1.") ? version + 2 : version, NULL, 10);
}

/* They are not exported, and their parameters differ between versions. */
static void find_pause_functions(const struct object *object, uint64_t shift,
                                 struct hotspot_facts *facts)
{
    static const struct {
        const char *prefix;
        bool is_for_collector_only;
    } functions[] = {
        /* A thread is stopped at a safepoint, or has asked for one. */
        {"_ZN20SafepointSynchronize5blockE", false},
        {"_ZN8VMThread7executeE", false},
        /* It has called System.gc(), or needs an object that ZGC is moving. */
        {"JVM_GC", true},
        {"_ZN11ZForwarding11retain_pageE", true},
        {"_ZNK11ZForwarding18wait_page_releasedE", true},
        {"_ZN14ZRelocateQueue12add_and_waitE", true},
        /* It needs memory. All but the first are for Java 8. */
        {"_ZNK12MemAllocator8allocateE", true},
        {"_ZN15G1CollectedHeap23attempt_allocation_slowE", true},
        {"_ZN15G1CollectedHeap28attempt_allocation_humongousE", true},
        {"_ZN20ParallelScavengeHeap17mem_allocate_workE", true},
        {"_ZN18GenCollectorPolicy17mem_allocate_workE", true},
    };
    AUTO_VECTOR struct symbol_list symbols = {0};
    size_t count = 0;

    symbol_list_add(&symbols, object);
    vector_for_each(&symbols, symbol) {
        for (size_t i = 0; i < ARRAY_SIZE(functions) && count < HOTSPOT_PAUSE_FUNCTION_LIMIT; i++) {
            if (!text_starts_with(symbol->name, functions[i].prefix))
                continue;

            facts->collector_only_bits |= (uint64_t)functions[i].is_for_collector_only << count;
            facts->pause_functions[count++] = code_range_moved(code_of_symbol(symbol), shift);
        }
    }
}

static bool recognise(const struct unwind_source *source, struct runtime_facts *result)
{
    const struct object *object = source->object;
    struct symbol symbols[ARRAY_SIZE(export_names)] = {0};

    symbols_find_by_name(object, export_names, 1, symbols);
    if (!symbols[EXPORT_FIELDS].address)
        return false;

    struct hotspot_facts facts = {read_version(object, result->version)};
    symbols_find_by_name(object, export_names, ARRAY_SIZE(export_names), symbols);
    result->is_walkable =
        facts.version >= HOTSPOT_OLDEST_VERSION && facts.version <= HOTSPOT_NEWEST_VERSION &&
        object_address_to_offset(object, symbols[EXPORT_COUNT].address, &result->code_offset);

    uint64_t shift = result->code_offset - symbols[EXPORT_COUNT].address;
    for (size_t i = 0; i < EXPORT_COUNT; i++) {
        facts.exports[i] = symbols[i].address + shift;
        result->is_walkable &= symbols[i].address != 0;
    }

    uint64_t sweep_count;
    if (facts.version < HOTSPOT_FIRST_WITHOUT_SWEEPER &&
        symbols_find_only(object, SWEEP_COUNT_SYMBOL, &sweep_count))
        facts.sweep_count = sweep_count + shift;
    find_pause_functions(object, shift, &facts);
    memcpy(result->detail, &facts, sizeof(facts));
    return true;
}

static void *create_notes(const struct runtime_facts *facts, uint64_t bias)
{
    struct jvm *jvm = NEW(struct jvm);

    memcpy(&jvm->facts, facts->detail, sizeof(jvm->facts));
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        jvm->facts.exports[i] += bias;
    if (jvm->facts.sweep_count)
        jvm->facts.sweep_count += bias;
    return jvm;
}

static size_t measure_notes(const void *notes)
{
    return sizeof(*(const struct jvm *)notes);
}

static enum survey_result survey(void *notes, struct remote *remote,
                                 struct runtime_stepper *stepper, char *version)
{
    struct jvm *jvm = notes;

    (void)version;
    jvm->remote = remote;
    enum survey_result result = hotspot_survey(jvm);
    *stepper = jvm->stepper;
    return result;
}

static bool describe(void *notes, struct remote *remote, const struct stepped_frame *frame,
                     struct runtime_function *function)
{
    struct jvm *jvm = notes;

    jvm->remote = remote;
    return hotspot_describe(jvm, frame, function);
}

static uint64_t find_replacement(void *notes, struct remote *remote, struct thread_frames found)
{
    struct jvm *jvm = notes;

    jvm->remote = remote;
    return hotspot_find_replacement(jvm, found);
}

const struct runtime_reader hotspot_reader = {
    .recognise = recognise,
    .hidden_names = (const char *const[]){NULL},
    .stepper = &(const struct stepper_reader){create_notes, free, measure_notes, survey,
                                              hotspot_step_late, describe, find_replacement},
};
