/* Every reason why a profile can be incomplete: lost stacks, truncated stacks and incidents. */
#pragma once

#include <stdbool.h>

#include "lib/runtime/terms.h"

enum loss_class {
    /* The time is kept, without a stack, under "[lost: REASON]". */
    LOSS_CLASS_LOST,
    /* The inner part of the stack is kept under "[truncated: REASON]". */
    LOSS_CLASS_TRUNCATED,
    /* Something went wrong that no single sample shows. */
    LOSS_CLASS_INCIDENT,
};

/* The texts appear in frames, /status and /metrics, so users' scripts depend on them. */
#define LOSS_REASONS(X) \
    X(RING_FULL, LOST, "ring full") \
    X(PROFILE_FULL, LOST, "profile full") \
    X(FRONT_END_BEHIND, LOST, "front end behind") \
    X(WAIT_UNREAD, LOST, "stack not read in time") \
    X(GPU_UNMATCHED, LOST, "GPU launch not seen") \
    X(GPU_BUFFER_FULL, LOST, "GPU buffer full") \
    X(GPU_GAP_TOO_LONG, LOST, "GPU idle for too long") \
    X(SWITCH_UNSEEN, LOST, "switch not seen") \
    X(NO_UNWIND_INFO, TRUNCATED, "no unwind info") \
    X(BAD_UNWIND_INFO, TRUNCATED, "bad unwind info") \
    X(TOO_DEEP, TRUNCATED, "too deep") \
    X(KERNEL_TOO_DEEP, TRUNCATED, "kernel stack too deep") \
    X(UNREADABLE_STACK, TRUNCATED, "unreadable stack") \
    X(COPY_LIMIT, TRUNCATED, "stack copy limit") \
    X(UNKNOWN_MAPPING, TRUNCATED, "unknown mapping") \
    X(MAPPING_CHANGED, TRUNCATED, "mapping changed") \
    X(FILE_UNAVAILABLE, TRUNCATED, "file unavailable") \
    X(UNWINDER_BUSY, TRUNCATED, "unwinder busy") \
    X(COMPAT_PROGRAM, TRUNCATED, "32-bit program") \
    X(USER_STACK_MISSED, TRUNCATED, "user stack missed") \
    X(WAKER_UNKNOWN, TRUNCATED, "unknown waker") \
    X(OVER_SHARE, TRUNCATED, "over its share") \
    RUNTIME_CHAIN_LOSSES(X) \
    RUNTIME_OTHER_LOSSES(X) \
    X(LABELS_CUT, INCIDENT, "labels cut to a share") \
    X(MAPPING_RING_FULL, INCIDENT, "mapping ring full") \
    X(MAPPING_TABLE_FULL, INCIDENT, "mapping table full") \
    X(TARGET_TABLE_FULL, INCIDENT, "target table full") \
    X(PROCESS_TABLE_FULL, INCIDENT, "process table full") \
    X(FILE_TABLE_FULL, INCIDENT, "file table full") \
    X(THROTTLED, INCIDENT, "throttled by the kernel") \
    X(SWITCH_MISSED, INCIDENT, "switch not counted") \
    X(FILE_UNNAMED, INCIDENT, "file not read for names") \
    X(DWARF_SKIPPED, INCIDENT, "file named without its DWARF") \
    X(GPU_UNTIMED, INCIDENT, "GPU work without times") \
    X(GPU_DROPPED, INCIDENT, "GPU record dropped by CUPTI") \
    X(GPU_UNREPORTED, INCIDENT, "GPU work not reported") \
    X(GPU_SHARED, INCIDENT, "GPU shared with an unrecorded process") \
    X(GPU_CORRUPT, INCIDENT, "GPU records unreadable") \
    X(INSPECTOR_RESTARTED, INCIDENT, "inspector restarted") \
    X(RING_BUSY, LOST, "ring busy") \
    X(PROBES_CROWDED, LOST, "too many probes at once") \
    X(PROBE_MISSED, INCIDENT, "probe passed over by the kernel") \
    X(TASK_TORN, LOST, "task changed while read") \
    X(TASKS_UNREAD, INCIDENT, "tasks not read") \
    X(TASKS_UNSUPPORTED, INCIDENT, "tasks of an unsupported build") \
    X(AWAIT_OVERFLOW, INCIDENT, "await time beyond the limit") \
    X(RESIDENT_UNREAD, INCIDENT, "resident memory not read") \
    X(HEAP_BUFFER_FULL, LOST, "heap buffer full") \
    X(HEAP_CORRUPT, LOST, "heap buffer unreadable") \
    X(BYTES_OVERFLOW, INCIDENT, "bytes beyond the limit") \
    X(HEAP_UNREAD, INCIDENT, "heap not read") \
    X(HEAP_BYPASSED, INCIDENT, "malloc bypasses the heap shim")

#define LOSS_ENUMERATOR(name, class, text) LOSS_##name,

enum loss_reason {
    LOSS_NONE,
    LOSS_REASONS(LOSS_ENUMERATOR) LOSS_COUNT,
};

enum loss_class loss_class(enum loss_reason reason);
const char *loss_text(enum loss_reason reason);

/* Whether it is of LOSS_CLASS_LOST. False for LOSS_NONE, which has no class. */
bool loss_drops_stack(enum loss_reason reason);

struct loss_marker {
    char text[64];
};

/* "[lost: REASON]" or "[truncated: REASON]", and back. Any other name gives LOSS_NONE. */
struct loss_marker loss_marker(enum loss_reason reason);
enum loss_reason loss_from_marker(const char *name);
