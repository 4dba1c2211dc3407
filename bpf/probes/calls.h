/*
 * Distinguishes the real calls and returns of a probed user function from jumps that look like
 * them. It never replaces a return address, so exceptions, Go's stack moves and unwinding all work
 * as they do without the probe.
 */
#pragma once

#include "bpf/probes/arguments.h"

#define MARK_LIMIT 16384

/* In the mark of a call whose end has been put off. */
#define MARK_LANDING (1ULL << 63)

#define USER_REGISTER(words, name) context_word(words, __builtin_offsetof(arch_registers, name))

/* At a function's entry and at its return, the stack pointer is the same. */
struct call {
    uint64_t goroutine;
    uint64_t depth;
    uint32_t pid;
    uint16_t probe;
    uint16_t end;
};

/* The value is the return address, which tells a call from a later one after an exception. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MARK_LIMIT);
    __type(key, struct call);
    __type(value, uint64_t);
} call_marks SEC(".maps");

/* A goroutine changes threads, and its stack moves. Its structure begins with the bounds. */
static __noinline void find_call(uint64_t words, const struct probe_site *site, struct call *call)
{
    bool has_returned = site->trigger.action == PROBE_FIRE_IF_LANDED;
    uint64_t sp = USER_REGISTER(words, ARCH_SP_MEMBER) - (has_returned ? ARCH_CALL_PUSH_SIZE : 0);
    uint64_t goroutine = site->is_go ? USER_REGISTER(words, ARCH_GOROUTINE_MEMBER) : 0;
    uint64_t bounds[2] = {0};

    if (goroutine)
        bpf_probe_read_user(bounds, sizeof(bounds), (void *)goroutine);

    bool is_on_its_stack = sp >= bounds[0] && sp < bounds[1];
    call->goroutine = is_on_its_stack ? goroutine : 0;
    call->depth = (is_on_its_stack ? bounds[1] : ARCH_USER_ADDRESS_LIMIT) - sp;
    call->probe = site->probe;
    call->end = site->end;
}

static __always_inline bool is_taken(uint64_t words, const struct probe_trigger *trigger)
{
    uint64_t target = 0;

    if (trigger->condition != PROBE_IF_LEAVING)
        return trigger->condition == PROBE_ALWAYS ||
               arch_meets_condition(USER_REGISTER(words, ARCH_FLAGS_MEMBER), trigger->condition);

    return !read_operand(words, &trigger->jump, &target) ||
           target - (USER_REGISTER(words, ARCH_PC_MEMBER) - trigger->before) >=
               (uint64_t)trigger->before + trigger->after;
}

/* Returns whether the caller has a breakpoint at which the call can end. */
static __always_inline bool put_off_end(const struct call *call, uint64_t returns_to)
{
    uint64_t mark = returns_to | MARK_LANDING;

    return arch_has_breakpoint(returns_to) &&
           !bpf_map_update_elem(&call_marks, call, &mark, BPF_ANY);
}

/*
 * Global, so that the verifier checks it once. Returns whether the site is to fire. A trial changes
 * no mark, and counts an end that would be put off as firing.
 */
__noinline int follow_call(uint64_t words, uint32_t site_index, uint32_t pid, uint32_t is_trial)
{
    const struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &site_index);
    struct call call = {.pid = pid};

    if (!site || !is_taken(words, &site->trigger))
        return 0;
    if (site->trigger.action == PROBE_FIRE)
        return 1;

    find_call(words, site, &call);

    uint64_t returns_to = arch_return_address((const arch_registers *)words);
    if (site->trigger.action == PROBE_MARK) {
        if (!is_trial)
            bpf_map_update_elem(&call_marks, &call, &returns_to, BPF_ANY);
        return 0;
    }

    /* Whatever ours jumped to may come through our sites at this depth, before it returns. */
    bool has_returned = site->trigger.action == PROBE_FIRE_IF_LANDED;
    const uint64_t *mark = bpf_map_lookup_elem(&call_marks, &call);
    if (has_returned)
        returns_to = USER_REGISTER(words, ARCH_PC_MEMBER) | MARK_LANDING;

    bool is_marked = mark && *mark == returns_to;
    if (mark && !is_trial &&
        (site->trigger.action != PROBE_FIRE_IF_MARKED || !(*mark & MARK_LANDING)))
        bpf_map_delete_elem(&call_marks, &call);

    if (site->trigger.action == PROBE_FIRE_UNLESS_MARKED)
        return !is_marked;
    if (!is_marked && site->trigger.action != PROBE_FIRE_AND_UNMARK)
        return 0;
    return is_trial || !site->trigger.may_land || !put_off_end(&call, returns_to);
}
