/* Describes the calls on a parked goroutine's stack, from Go's own tables. */
#pragma once

#include "lib/object/go_table.h"
#include "lib/profile/causes.h"

#define GO_RECENT_CALL_COUNT 256

enum go_role {
    /* It is a function of the package runtime. */
    GO_ROLE_RUNTIME = 1,
    /* A goroutine that stops here is waiting, and has not just been preempted. */
    GO_ROLE_PARKS = 2,
    GO_ROLE_OUTERMOST = 4,
    /* It reads or writes an os.File, which the network's poller may serve. */
    GO_ROLE_FILE = 8,
};

struct go_call {
    /* An ELF address within the call. */
    uint64_t address;
    /* Up to the return address. */
    uint32_t frame_size;
    /* An enum wait_cause. CAUSE_OTHER if this function does not tell. */
    uint8_t cause;
    uint8_t roles;
};

/* A zeroed one is empty. */
struct go_calls {
    struct go_call recent[GO_RECENT_CALL_COUNT];
};

/* NULL if the address is not in Go code. The result is valid until the next call. */
const struct go_call *go_calls_find(struct go_calls *calls, const struct go_table *table,
                                    uint64_t address);

/* Takes the frames from the leaf outwards, starting with CAUSE_OTHER. */
enum wait_cause go_calls_refine_cause(enum wait_cause cause, const struct go_call *call);
