#include "lib/event/generic.h"

#include <stdio.h>
#include <strings.h>

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct {
    const char *name;
    const char *alias;
    uint32_t type;
    uint32_t config;
} plain_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", NULL, HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", NULL, HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
};

/* Each in the kernel's order. An operation is named for its accesses, then for its misses. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const operations[] = {"loads",        "load-misses", "stores",
                                         "store-misses", "prefetches",  "prefetch-misses"};

#define CACHE_EVENT_COUNT (ARRAY_SIZE(caches) * ARRAY_SIZE(operations))

/* Returns its configuration. */
static uint64_t name_cache_event(size_t number, char name[EVENT_NAME_SIZE])
{
    size_t cache = number / ARRAY_SIZE(operations);
    size_t operation = number % ARRAY_SIZE(operations);

    snprintf(name, EVENT_NAME_SIZE, "%s-%s", caches[cache], operations[operation]);
    return cache | operation / 2 << 8 | operation % 2 << 16;
}

bool generic_find(const char *name, struct event *event)
{
    char known[EVENT_NAME_SIZE];

    for (size_t i = 0; i < ARRAY_SIZE(plain_events); i++) {
        event->type = plain_events[i].type;
        event->config[0] = plain_events[i].config;
        if (strcasecmp(name, plain_events[i].name) == 0 ||
            (plain_events[i].alias && strcasecmp(name, plain_events[i].alias) == 0))
            return true;
    }

    event->type = PERF_TYPE_HW_CACHE;
    for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
        event->config[0] = name_cache_event(i, known);
        if (strcasecmp(name, known) == 0)
            return true;
    }
    return false;
}

void generic_list(struct buffer *names)
{
    char name[EVENT_NAME_SIZE];

    for (size_t i = 0; i < ARRAY_SIZE(plain_events); i++)
        buffer_append_string(names, plain_events[i].name);
    for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
        name_cache_event(i, name);
        buffer_append_string(names, name);
    }
}
