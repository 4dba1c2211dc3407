/* HotSpot's entry in the table of runtimes. */
#include "lib/runtime/runtime.h"

#include "lib/runtime/hotspot/facts.h"
#include "lib/runtime/hotspot/process.h"

static void watch(const struct runtime_facts *facts, const uint64_t *detail,
                  struct runtime_watch *watch)
{
    struct hotspot_process process;

    (void)facts;
    memcpy(&process, detail, sizeof(process));

    uint64_t flag = process.objects.pause_flag_address;
    if (process.collection_count)
        watch->collector =
            (struct collector_watch){flag, flag + (uint64_t)process.collection_count};
}

static bool awaits_collector(const struct runtime_facts *facts, uint64_t place, bool has_collected)
{
    const struct hotspot_facts *own = (const struct hotspot_facts *)facts->detail;

    for (size_t i = 0; i < HOTSPOT_PAUSE_FUNCTION_LIMIT; i++) {
        if (code_range_holds(&own->pause_functions[i], place) &&
            (has_collected || (own->collector_only_bits >> i & 1)))
            return true;
    }
    return false;
}

/* The native method of Thread.sleep, which sleeps on a futex, under each name that it has had. */
static const struct known_wait known_waits[] = {
    {"java.lang.Thread.sleep", CAUSE_TIMER},
    {"java.lang.Thread.sleep0", CAUSE_TIMER},
    {"java.lang.Thread.sleepNanos0", CAUSE_TIMER},
    {0},
};

const struct runtime hotspot_runtime = {
    .supported_versions = "Java 8 to 25",
    .library_prefix = "libjvm.so",
    .program_name = "java",
    .known_waits = known_waits,
    .watch = watch,
    .awaits_collector = awaits_collector,
};
