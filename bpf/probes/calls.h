/*
 * Tells a user function's calls and returns from the jumps that look like them. No return address
 * is ever replaced, so exceptions, Go's stack moves and unwinding all go on as they would.
 */
#pragma once

#include "bpf/capture/breakpoints.h"
#include "bpf/probes/arguments.h"

#define MARK_LIMIT 16384
#define ABOVE_ALL_STACKS (1ULL << 56)

/* In the mark of a call whose end has been put off. */
#define MARK_LANDING (1ULL << 63)

#define USER_REGISTER(words, name) context_word(words, __builtin_offsetof(struct pt_regs, name))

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
    uint64_t sp = USER_REGISTER(words, rsp) - (has_returned ? ARCH_WORD : 0);
    uint64_t goroutine = site->is_go ? USER_REGISTER(words, r14) : 0;
    uint64_t bounds[2] = {0};

    if (goroutine)
        bpf_probe_read_user(bounds, sizeof(bounds), (void *)goroutine);

    bool is_on_its_stack = sp >= bounds[0] && sp < bounds[1];
    call->goroutine = is_on_its_stack ? goroutine : 0;
    call->depth = (is_on_its_stack ? bounds[1] : ABOVE_ALL_STACKS) - sp;
    call->probe = site->probe;
    call->end = site->end;
}

/* The codes come in pairs, of which the second is the opposite of the first. */
static __always_inline bool meets_condition(uint64_t flags, uint32_t code)
{
    uint32_t carry = flags & 1;
    uint32_t parity = flags >> 2 & 1;
    uint32_t zero = flags >> 6 & 1;
    uint32_t sign = flags >> 7 & 1;
    uint32_t overflow = flags >> 11 & 1;
    uint32_t less = sign ^ overflow;
    uint32_t met = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                   parity << 5 | less << 6 | (less | zero) << 7;

    return (met >> (code / 2 & 7) ^ code) & 1;
}

static __always_inline bool is_taken(uint64_t words, const struct probe_trigger *trigger)
{
    uint64_t target = 0;

    if (trigger->condition != PROBE_IF_LEAVING)
        return trigger->condition == PROBE_ALWAYS ||
               meets_condition(USER_REGISTER(words, eflags), trigger->condition);

    return !read_operand(words, &trigger->jump, &target) ||
           target - (USER_REGISTER(words, rip) - trigger->before) >=
               (uint64_t)trigger->before + trigger->after;
}

/* Returns whether the caller has a breakpoint at which the call can end. */
static __always_inline bool put_off_end(const struct call *call, uint64_t returns_to)
{
    uint64_t mark = returns_to | MARK_LANDING;
    uint8_t opcode = 0;

    bpf_probe_read_user(&opcode, sizeof(opcode), (void *)returns_to);
    return opcode == BREAKPOINT_INSTRUCTION &&
           !bpf_map_update_elem(&call_marks, call, &mark, BPF_ANY);
}

/* Global, so that the verifier checks it once. Returns whether the site is to fire. */
__noinline int follow_call(uint64_t words, uint32_t site_index, uint32_t pid)
{
    const struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &site_index);
    struct call call = {.pid = pid};
    uint64_t returns_to = 0;

    if (!site || !is_taken(words, &site->trigger))
        return 0;
    if (site->trigger.action == PROBE_FIRE)
        return 1;

    find_call(words, site, &call);
    bpf_probe_read_user(&returns_to, sizeof(returns_to), (void *)USER_REGISTER(words, rsp));
    if (site->trigger.action == PROBE_MARK) {
        bpf_map_update_elem(&call_marks, &call, &returns_to, BPF_ANY);
        return 0;
    }

    /* Whatever ours jumped to may come through our sites at this depth, before it returns. */
    bool has_returned = site->trigger.action == PROBE_FIRE_IF_LANDED;
    const uint64_t *mark = bpf_map_lookup_elem(&call_marks, &call);
    if (has_returned)
        returns_to = USER_REGISTER(words, rip) | MARK_LANDING;

    bool is_marked = mark && *mark == returns_to;
    if (mark && (site->trigger.action != PROBE_FIRE_IF_MARKED || !(*mark & MARK_LANDING)))
        bpf_map_delete_elem(&call_marks, &call);

    if (site->trigger.action == PROBE_FIRE_UNLESS_MARKED)
        return !is_marked;
    if (!is_marked && site->trigger.action != PROBE_FIRE_AND_UNMARK)
        return 0;
    return !site->trigger.may_land || !put_off_end(&call, returns_to);
}
