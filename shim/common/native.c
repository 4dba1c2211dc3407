#include "shim/common/native.h"

#include <stdatomic.h>

#include "lib/base/hash/mix.h"
#include "lib/unwind/cfi_rule.h"
#include "lib/unwind/general_step.h"
#include "lib/unwind/jit_rule.h"
#include "shim/common/memory.h"

#define RULE_SLOT_BITS 15
#define FIRST_SLOT_BITS 11
#define RULE_WAY_COUNT 4
#define SLOT_BUSY 1

struct rule_slot {
    /* The address, salted. */
    _Alignas(32) _Atomic uint64_t tag;
    struct unwind_rule rule;
};

struct walker_host {
    struct native_walk *walk;
    const struct unwind_state *state;
    /* The part of the thread's own stack that is in use. Nothing else is sure to stay mapped. */
    uint64_t live_begin;
    uint64_t live_size;
    /* Whether anything else was read, and which page the walk has a copy of, or 0. */
    bool has_strayed;
    uint64_t copied_page;
};

/* Shared by all threads. */
static struct rule_slot slots[(1U << RULE_SLOT_BITS) + RULE_WAY_COUNT];
/* The first rules go here, so that a process with few touches few pages. */
static struct rule_slot first_slots[(1U << FIRST_SLOT_BITS) + RULE_WAY_COUNT];
static struct module own_code;
static struct module hidden_code;

void native_hide_library(const void *function)
{
    modules_find((uintptr_t)native_hide_library, &own_code);
    modules_find((uintptr_t)function, &hidden_code);
}

static enum unwind_status read_elsewhere(struct walker_host *host, uint64_t address,
                                         uint64_t *value)
{
    uint64_t page = address & -ARCH_PAGE_SIZE;
    uint64_t *copy = host->walk->page_copy;

    host->has_strayed = true;
    if (page != host->copied_page)
        host->copied_page = memory_fetch(copy, ARCH_PAGE_SIZE, page) ? page : 0;
    if (!host->copied_page)
        return UNWIND_UNREADABLE;

    *value = copy[(address - page) / ARCH_WORD];
    return UNWIND_CONTINUE;
}

static enum unwind_status walker_read(struct walker_host *host, uint64_t address, uint64_t *value)
{
    if (address % ARCH_WORD != 0)
        return UNWIND_UNREADABLE;
    if (address - host->live_begin >= host->live_size)
        return read_elsewhere(host, address, value);

    if (host->walk->memo)
        memo_note(host->walk->memo, address);
    *value = *(const uint64_t *)address;
    return UNWIND_CONTINUE;
}

static const struct module *find_module(struct native_walk *walk, uint64_t address)
{
    for (size_t i = 0; i < walk->module_count; i++) {
        const struct module *module = &walk->modules[i];

        /* It may have been unloaded under this salt, unless the caller watches for that. */
        if (address >= module->begin && address < module->end &&
            (walk->meet_module || (memory_is_readable(module->frames.header_address) &&
                                   memory_is_readable(module->frames.section.address))))
            return module;
    }

    walk->module_count %= NATIVE_MODULE_LIMIT;
    if (!modules_find(address, &walk->modules[walk->module_count]))
        return NULL;
    if (walk->meet_module)
        walk->meet_module(&walk->modules[walk->module_count]);
    return &walk->modules[walk->module_count++];
}

/* Leaves the walk's `function` and `rows` at an address. Returns -ENXIO if it is in no library. */
static int find_row(struct native_walk *walk, uint64_t address)
{
    const struct module *module = find_module(walk, address);

    if (!module)
        return -ENXIO;
    if (cfi_table_find(&module->frames, address, &walk->function))
        return -ENOENT;
    return cfi_rows_find(&walk->rows, &walk->function, address);
}

/* A rule to follow the frame pointer has no use for an offset, so that marks it. */
static bool is_for_generated_code(const struct unwind_rule *rule)
{
    return rule->kind == RULE_FRAME_POINTER && rule->offset;
}

static struct unwind_rule compile_rule(struct native_walk *walk, uint64_t address)
{
    int error = find_row(walk, address);
    struct unwind_rule root;

    if (error == -ENOENT && roots_find_rule(address + 1, &root))
        return root;
    if (error == -ENOENT || error == -ENXIO)
        return (struct unwind_rule){RULE_FRAME_POINTER, RULE_INFERRED, .offset = error == -ENXIO};
    if (error)
        return (struct unwind_rule){.kind = RULE_CORRUPT};
    return cfi_rule_from_row(&walk->function, &walk->rows.row, address);
}

/* A slot that another thread is writing is left to it. */
static struct unwind_rule learn_rule(struct native_walk *walk, uint64_t address,
                                     struct rule_slot *ways)
{
    static _Atomic unsigned turn;
    struct unwind_rule rule = compile_rule(walk, address);
    struct rule_slot *slot = &ways[hash_mix(address, turn++) % RULE_WAY_COUNT];

    for (size_t way = RULE_WAY_COUNT; way-- > 0;) {
        if (ways[way].tag == 0)
            slot = &ways[way];
    }

    if (atomic_exchange(&slot->tag, SLOT_BUSY) != SLOT_BUSY) {
        slot->rule = rule;
        slot->tag = address ^ walk->salt;
    }
    return rule;
}

static bool has_empty_way(const struct rule_slot *ways)
{
    for (size_t way = 0; way < RULE_WAY_COUNT; way++) {
        if (ways[way].tag == 0)
            return true;
    }
    return false;
}

static inline bool find_rule(const struct rule_slot *ways, uint64_t tag, struct unwind_rule *rule)
{
    for (const struct rule_slot *slot = ways; slot < ways + RULE_WAY_COUNT; slot++) {
        if (atomic_load_explicit(&slot->tag, memory_order_acquire) != tag)
            continue;

        *rule = slot->rule;
        atomic_thread_fence(memory_order_acquire);
        if (atomic_load_explicit(&slot->tag, memory_order_relaxed) == tag)
            return true;
    }
    return false;
}

static struct unwind_rule recall_rule(struct native_walk *walk, uint64_t address)
{
    uint64_t tag = address ^ walk->salt;
    uint64_t hash = address * HASH_MULTIPLIER;
    struct rule_slot *ways = &first_slots[hash >> (64 - FIRST_SLOT_BITS)];
    struct unwind_rule rule;

    if (find_rule(ways, tag, &rule))
        return rule;
    if (has_empty_way(ways))
        return learn_rule(walk, address, ways);

    ways = &slots[hash >> (64 - RULE_SLOT_BITS)];
    return find_rule(ways, tag, &rule) ? rule : learn_rule(walk, address, ways);
}

static enum unwind_status walker_find_rule(struct walker_host *host, uint64_t address,
                                           struct unwind_rule *rule)
{
    const struct native_walk *walk = host->walk;

    *rule = recall_rule(host->walk, address);
    for (uint32_t i = 0; i < walk->hint_count && is_for_generated_code(rule); i++) {
        for (uint32_t number = 0; number < JIT_TRY_LIMIT &&
                                  jit_rule_try(host, host->state, &walk->hints[i], number, rule);)
            number++;
    }
    return UNWIND_CONTINUE;
}

static enum unwind_status take_general_step(struct walker_host *host, struct unwind_state *state)
{
    struct native_walk *walk = host->walk;

    if (find_row(walk, unwind_state_address(state)))
        return UNWIND_NO_INFO;

    enum unwind_status status = general_step(host, state, &walk->function, &walk->rows.row);
    return unwind_can_resume(status) ? UNWIND_NO_INFO : status;
}

static bool is_hidden(uint64_t address, bool is_leaf)
{
    return address - own_code.begin < own_code.end - own_code.begin ||
           (is_leaf && address - hidden_code.begin < hidden_code.end - hidden_code.begin);
}

static uint32_t find_entered(const struct native_walk *walk)
{
    uint32_t entered = 0;

    for (uint32_t i = 0; i < walk->hint_count; i++) {
        bool is_entered = walk->status != UNWIND_WHOLE;

        for (uint32_t j = 0; j < walk->count && !is_entered; j++)
            is_entered =
                loop_hints_is_loop(&walk->hints[i], walk->frames[j].address) ||
                loop_hints_calls_jit(&walk->hints[i], walk->frames[j].address, JIT_TRY_LIMIT);
        entered |= (uint32_t)is_entered << i;
    }
    return entered;
}

static __attribute__((noinline)) uint64_t walk_from(struct native_walk *walk, uint64_t salt,
                                                    struct unwind_state *state)
{
    uint64_t sp = state->registers[ARCH_SP];
    struct walker_host host = {walk, state, sp, stack_measure_live(walk->stack, sp)};
    enum unwind_status status = UNWIND_CONTINUE;
    uint64_t key = salt;

    if (walk->salt != salt)
        walk->module_count = 0;
    walk->salt = salt;
    walk->count = 0;
    walk->is_in_handler = false;

    for (uint32_t steps = 0; !status && steps < UNWIND_FRAME_LIMIT; steps++) {
        struct unwind_rule rule;
        struct unwind_frame frame;

        status = walker_step(&host, state, &rule, &frame);
        walk->is_in_handler |= rule.kind == RULE_SIGNAL;
        if (status == UNWIND_NEED_RULE)
            status = take_general_step(&host, state);
        if (!status && host.live_size == 0 && roots_is_fiber_start(&walk->fiber, state, &frame))
            status = UNWIND_WHOLE;

        if (!is_hidden(frame.address, walk->count == 0)) {
            walk->frames[walk->count++] = frame;
            key = hash_mix(key, frame.address);
        }
    }

    walk->status = status ? status : UNWIND_TOO_DEEP;
    walk->entered = find_entered(walk);
    key = hash_mix(key, walk->status);
    if (walk->memo && status != UNWIND_UNREADABLE && !host.has_strayed)
        memo_keep(walk->memo, (struct memo_result){key, walk->entered});
    return key;
}

uint64_t native_walk(struct native_walk *walk, uint64_t salt, bool needs_frames)
{
    struct unwind_state state;
    struct memo_result known;

    /* With all of its caller's registers on the stack, a walk depends on memory alone. */
    __builtin_unwind_init();
    state.pc = arch_take_own_registers(&state.registers);
    if (walk->memo && memo_replay(walk->memo, salt, state.registers[ARCH_SP], &known) &&
        !needs_frames) {
        walk->entered = (uint32_t)known.detail;
        return known.key;
    }

    state.known = ARCH_SAVED_MASK | 1U << ARCH_SP;
    state.spilled = 0;
    state.flags = UNWIND_INTERRUPTED;
    return walk_from(walk, salt, &state);
}
