/* What is found in libjvm's file. It is stored in the `detail` of that file's runtime_facts. */
#pragma once

#include "lib/runtime/hotspot/tables.h"
#include "lib/unwind/range.h"

#define HOTSPOT_PAUSE_FUNCTION_LIMIT 16

struct __attribute__((may_alias)) hotspot_facts {
    uint64_t version;
    /* Places, as in struct runtime_facts. */
    uint64_t exports[EXPORT_COUNT];
    /* The place of the sweeper's count of its rounds, or 0. */
    uint64_t sweep_count;
    /* The functions under which a thread sleeps through a collection. */
    struct code_range pause_functions[HOTSPOT_PAUSE_FUNCTION_LIMIT];
    /*
     * A bit for each of those that sleeps for nothing else. It may begin and end between two
     * pauses, as when ZGC or Shenandoah slows a thread down to keep up with it.
     */
    uint64_t collector_only_bits;
};
