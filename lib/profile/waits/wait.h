/*
 * Reads a total as a wait: why it waited, in which functions, and who ended it. A reader borrows a
 * profile that does not change, and belongs to one thread.
 */
#pragma once

#include "lib/profile/waits/origin.h"

/* One function on a stack. A frame with inlined functions gives several. */
struct wait_call {
    uint32_t frame;
    uint32_t symbol;
    enum code_origin origin;
};

/* One thread's or task's calls, innermost first. */
struct wait_stack {
    const struct wait_call *calls;
    size_t count;
    /* The first call of the most telling origin, with a name if any has one. NULL if it is empty.
     */
    const struct wait_call *best;
};

struct wait {
    const struct profile_total *total;
    /* As from wait_cause_of. */
    uint32_t cause;
    struct wait_stack waiter;
    /* The marker before the waker or the lock's holder, or NULL if there is none. */
    const struct wait_call *link;
    struct wait_stack culprit;
    bool is_held;
};

struct wait_reader {
    const struct profile *profile;
    VECTOR(struct wait_call) calls;
    /* By module, its origin + 1, or 0 until it is needed. */
    uint8_t *module_origins;
    /* By symbol, the same as it was last seen, and what idle.c has found out about it. */
    struct wait_symbol {
        uint32_t module;
        uint8_t kind;
        uint8_t origin;
        uint8_t idle_place;
        uint8_t idle_role;
    } * symbols;
};

#define AUTO_WAIT_READER CLEANUP(wait_reader_deinit)

void wait_reader_init(struct wait_reader *reader, const struct profile *profile);
void wait_reader_deinit(struct wait_reader *reader);

/* A string. Without the label `cause`, as in older profiles and while running, it is the state. */
uint32_t wait_cause_of(const struct profile *profile, const struct profile_total *total);

/* The result is valid until the next call. */
struct wait wait_read(struct wait_reader *reader, const struct profile_total *total);

/* The call that gets its self time: the holder's best, if there is one, or the waiter's. Or NULL.
 */
const struct wait_call *wait_blamed_call(const struct wait *wait);

/* Whether the code was interrupted, so that what it was calling does not explain the wait. */
bool wait_is_involuntary(const struct profile *profile, const struct wait *wait);

static inline const char *wait_call_name(const struct profile *profile,
                                         const struct wait_call *call)
{
    return profile_string(profile, profile->symbols.items[call->symbol].name);
}

/* Code without a symbol is called "FILE+0xOFFSET". */
static inline bool wait_call_is_named(const struct profile *profile, const struct wait_call *call)
{
    return !strstr(wait_call_name(profile, call), "+0x");
}

static inline const char *wait_call_file(const struct profile *profile,
                                         const struct wait_call *call)
{
    return profile_string(profile, profile->symbols.items[call->symbol].file);
}

static inline const char *wait_call_module(const struct profile *profile,
                                           const struct wait_call *call)
{
    return profile_string(profile,
                          profile->modules.items[profile->frames.items[call->frame].module].path);
}
