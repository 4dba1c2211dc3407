#include "lib/runtime/go/calls.h"

#include "lib/base/hash/mix.h"
#include "lib/base/text.h"

/*
 * The numbers of Go's wait reasons change with most versions, but the functions that give them do
 * not. Each name here is a prefix.
 */
static const struct {
    const char *name;
    enum wait_cause cause;
    uint8_t roles;
} known_functions[] = {
    {"runtime.gopark", CAUSE_OTHER, GO_ROLE_PARKS},
    {"runtime.coroswitch", CAUSE_OTHER, GO_ROLE_PARKS},
    {"runtime.chanrecv", CAUSE_CHANNEL},
    {"runtime.chansend", CAUSE_CHANNEL},
    {"runtime.selectgo", CAUSE_CHANNEL},
    {"runtime.block", CAUSE_CHANNEL},
    {"runtime.semacquire", CAUSE_LOCK},
    {"sync.runtime_notifyListWait", CAUSE_LOCK},
    {"time.Sleep", CAUSE_TIMER},
    {"runtime.netpollblock", CAUSE_NETWORK},
    {"runtime.gcAssistAlloc", CAUSE_GC},
    {"runtime.gcParkAssist", CAUSE_GC},
    {"runtime.gcParkStrongFromWeak", CAUSE_GC},
    {"runtime.gcWaitOnMark", CAUSE_GC},
    {"runtime.gcStart", CAUSE_GC},
    {"runtime.gcMarkDone", CAUSE_GC},
};

static void classify(const struct go_function *function, struct go_call *call)
{
    if (text_starts_with(function->name, "runtime."))
        call->roles |= GO_ROLE_RUNTIME;
    if (function->flags & GO_FLAG_TOP_FRAME)
        call->roles |= GO_ROLE_OUTERMOST;

    /* Not ReadFrom or WriteTo, in which io.Copy may be waiting for the other side. */
    if (strcmp(function->name, "os.(*File).Read") == 0 ||
        strcmp(function->name, "os.(*File).Write") == 0)
        call->roles |= GO_ROLE_FILE;

    for (size_t i = 0; i < ARRAY_SIZE(known_functions); i++) {
        if (text_starts_with(function->name, known_functions[i].name)) {
            call->cause = (uint8_t)known_functions[i].cause;
            call->roles |= known_functions[i].roles;
        }
    }
}

static bool describe(const struct go_table *table, uint64_t address, struct go_call *call)
{
    struct go_function function;

    if (!go_table_get(table, go_table_search(table, address), &function) ||
        address < function.begin || address >= function.end)
        return false;

    int32_t frame_size = go_table_value_at(table, &function, function.frame_sizes, address);
    if (frame_size < 0)
        return false;

    *call = (struct go_call){address, (uint32_t)frame_size};
    classify(&function, call);
    return true;
}

const struct go_call *go_calls_find(struct go_calls *calls, const struct go_table *table,
                                    uint64_t address)
{
    struct go_call *call = &calls->recent[(hash_mix(0, address) >> 32) % GO_RECENT_CALL_COUNT];

    return address && (call->address == address || describe(table, address, call)) ? call : NULL;
}

enum wait_cause go_calls_refine_cause(enum wait_cause cause, const struct go_call *call)
{
    if (cause == CAUSE_NETWORK && (call->roles & GO_ROLE_FILE))
        return CAUSE_PIPE;

    /* The collector waits for locks and channels of its own. */
    return cause == CAUSE_OTHER || call->cause == CAUSE_GC ? call->cause : cause;
}
