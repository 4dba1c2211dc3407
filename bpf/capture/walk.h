/*
 * Unwinds the current task's user stack in BPF, with the shared walker (lib/unwind/walker.h). The
 * walk stops at the first frame for which BPF has no mapping or no unwind rule.
 */
#pragma once

#include "bpf/capture/code_changes.h"
#include "bpf/runtime/stepping.h"
#include "bpf/targets.h"
#include "lib/base/hash/mix.h"
#include "lib/unwind/jit_rule.h"

#define MAPPING_SEARCH_STEPS 7
#define RECENT_RULE_BITS 9

/* How often a process may have its generated code examined: a steady rate, and a burst on top. */
#define EXAMINATION_INTERVAL 500000000ULL
#define EXAMINATION_BURST 1024
/* Only so much of the burst goes to frames whose stack already shows a frame pointer. */
#define EAGER_EXAMINATION_BURST 64
/* The same for waking the collector because a stepper has met new code. */
#define NEW_CODE_INTERVAL 50000000ULL
#define NEW_CODE_BURST 512
#define ALLOWANCE_SLOTS 1024

_Static_assert(WALK_MAPPING_LIMIT <= 1 << MAPPING_SEARCH_STEPS, "the search must reach them all");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, WALK_TABLE_LIMIT);
    __type(key, uint32_t);
    __type(value, struct walk_table);
} walk_tables SEC(".maps");

/* The collector sets the size of these two. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, struct chunk_key);
    __type(value, struct chunk_place);
} chunk_index SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} rule_pool SEC(".maps");

/*
 * The rules for return addresses that this CPU has met. A target's own work pushes the tables above
 * out of the processor's caches, and a search of them misses ten times where this misses once.
 */
struct recent_rules {
    struct recent_rule {
        /* Of the address and the version of its walk table. */
        uint64_t hash;
        struct unwind_rule rule;
    } entries[1 << RECENT_RULE_BITS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, CAPTURE_CONTEXT_COUNT);
    __type(key, uint32_t);
    __type(value, struct recent_rules);
} recent_rules SEC(".maps");

/* The times up to which those allowances have been spent. */
struct allowances {
    uint64_t examinations;
    uint64_t new_code;
};

/* By pid. Races only make it inexact. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, ALLOWANCE_SLOTS);
    __type(key, uint32_t);
    __type(value, struct allowances);
} allowances SEC(".maps");

/*
 * Everything that changes from step to step lives in map memory. The verifier does not track values
 * there, so it sees every step as the same one.
 */
struct walk_scratch {
    struct unwind_frame frames[UNWIND_FRAME_LIMIT];
    struct unwind_rule rule;
    struct unwind_rule jit_rule;

    /* The state before the last step by a rule for generated code, and the frame count after it. */
    struct unwind_state generated_state;
    uint32_t generated_count;
    /* The next word to search for a return address, and the word after the last. */
    uint64_t search_place;
    uint64_t search_end;

    /* What the last step used, which the next will often use again. */
    struct walk_mapping mapping;
    struct chunk_key chunk;
    struct chunk_place place;
    struct stack_block block;

    /* For an interpreter's walker: see struct loop_hints. */
    uint64_t position_register;
    bool seeks_position;

    uint32_t context;
    bool has_stepper;
};

struct walker_host {
    struct sample_record *record;
    struct walk_scratch *scratch;
    const struct walk_table *table;
    const uint32_t *pool;
    struct recent_rules *recent;
};

static __noinline enum unwind_status read_beyond_block(struct stack_block *block, uint64_t address,
                                                       uint64_t *value)
{
    return stack_block_fetch(block, address, value);
}

/* The common case makes no call, since calls are expensive on a kernel that guards every return. */
static __always_inline enum unwind_status walker_read(struct walker_host *host, uint64_t address,
                                                      uint64_t *value)
{
    struct stack_block *block = &host->scratch->block;

    return stack_block_has(block, address) ? stack_block_take(block, address, value)
                                           : read_beyond_block(block, address, value);
}

static __always_inline bool mapping_holds(const struct walk_mapping *mapping, uint64_t address)
{
    return address >= mapping->begin && address < mapping->end;
}

static __noinline bool find_mapping(struct walker_host *host, uint64_t address)
{
    const struct walk_table *table = host->table;
    uint64_t index = 0;

#pragma unroll
    for (uint64_t step = 1 << (MAPPING_SEARCH_STEPS - 1); step > 0; step /= 2) {
        uint64_t probe = index + step;

        UNWIND_OPAQUE(probe);
        if (probe < WALK_MAPPING_LIMIT && probe < table->count &&
            table->mappings[probe].begin <= address)
            index = probe;
    }

    UNWIND_OPAQUE(index);
    if (index >= WALK_MAPPING_LIMIT || index >= table->count)
        return false;

    host->scratch->mapping = table->mappings[index];
    return mapping_holds(&host->scratch->mapping, address);
}

/* Takes one from an allowance that is spent up to a time, if there is one left. */
static __always_inline bool take_allowance(uint64_t *spent_until, uint64_t now, uint64_t interval,
                                           uint64_t burst)
{
    if (*spent_until > now + burst * interval)
        return false;

    *spent_until = (*spent_until > now ? *spent_until : now) + interval;
    return true;
}

static __always_inline struct allowances *find_allowances(const struct sample_record *record)
{
    uint32_t slot = record->task.pid % ALLOWANCE_SLOTS;

    return bpf_map_lookup_elem(&allowances, &slot);
}

static __noinline bool may_examine(const struct sample_record *record, uint64_t burst)
{
    struct allowances *own = find_allowances(record);

    return own && take_allowance(&own->examinations, record->time, EXAMINATION_INTERVAL, burst);
}

static __noinline bool may_report_new_code(const struct sample_record *record)
{
    struct allowances *own = find_allowances(record);

    return own && take_allowance(&own->new_code, record->time, NEW_CODE_INTERVAL, NEW_CODE_BURST);
}

static __noinline enum unwind_status search_rules(struct walker_host *host, uint64_t address,
                                                  struct unwind_rule *rule)
{
    struct walk_scratch *scratch = host->scratch;

    if (!mapping_holds(&scratch->mapping, address) && !find_mapping(host, address))
        return UNWIND_NEED_MAPPING;

    uint64_t offset = address - scratch->mapping.bias;
    struct chunk_key key = {scratch->mapping.file, (uint32_t)(offset >> CHUNK_SHIFT)};
    if (key.file != scratch->chunk.file || key.number != scratch->chunk.number) {
        const struct chunk_place *place = bpf_map_lookup_elem(&chunk_index, &key);

        if (!place) {
            rule->kind = RULE_NONE;
            return UNWIND_CONTINUE;
        }
        scratch->chunk = key;
        scratch->place = *place;
    }

    *rule = *chunk_find_rule(host->pool, settings.rule_words - 1, scratch->place.first_word,
                             scratch->place.row_count, offset);
    return UNWIND_CONTINUE;
}

static __always_inline bool may_be_code(const struct code_outline *outline, uint64_t address)
{
    uint64_t index = 0;

#pragma unroll
    for (uint64_t step = OUTLINE_RANGE_LIMIT / 2; step > 0; step /= 2) {
        uint64_t probe = at_most(index + step, OUTLINE_RANGE_LIMIT - 1);

        if (probe < outline->count && outline->ranges[probe].begin <= address)
            index = probe;
    }

    const struct outline_range *range = &outline->ranges[at_most(index, OUTLINE_RANGE_LIMIT - 1)];
    return address >= range->begin && address <= range->end;
}

static long search_one_word(uint32_t iteration, struct walker_host *host)
{
    struct walk_scratch *scratch = host->scratch;
    uint64_t word = 0;

    if (scratch->search_place >= scratch->search_end ||
        walker_read(host, scratch->search_place, &word) || may_be_code(&host->table->outline, word))
        return 1;

    scratch->search_place += ARCH_WORD;
    return 0;
}

/*
 * A frame that keeps no frame pointer has its return address below the frame pointer's place. So if
 * no word up to there is an address of code, a step by the frame pointer passes over nothing.
 */
static __noinline bool stack_shows_frame_pointer(struct walker_host *host)
{
    struct walk_scratch *scratch = host->scratch;
    const struct unwind_state *state = &host->record->state;

    scratch->search_place = state->registers[ARCH_SP];
    if (walker_get_register(host, state, ARCH_FP, &scratch->search_end))
        return false;

    scratch->search_end += ARCH_WORD;
    if (scratch->search_end - scratch->search_place > SEARCHED_FRAME_WORD_LIMIT * ARCH_WORD)
        return false;

    bpf_loop(SEARCHED_FRAME_WORD_LIMIT, search_one_word, host, 0);
    if (scratch->search_place != scratch->search_end)
        return false;

    host->record->flags |= SAMPLE_USED_OUTLINE;
    return true;
}

static long try_jit_rule(uint32_t number, struct walker_host *host)
{
    return !jit_rule_try(host, &host->record->state, &host->table->hints, number,
                         &host->scratch->jit_rule);
}

static __always_inline bool find_jit_rule(struct walker_host *host)
{
    host->scratch->jit_rule.kind = RULE_NONE;
    if (host->table->hints.jit_tries > 0)
        bpf_loop(JIT_TRY_LIMIT, try_jit_rule, host, 0);
    return *(volatile uint8_t *)&host->scratch->jit_rule.kind != RULE_NONE;
}

/*
 * Code with no rule is examined. V8 and HotSpot have too many call sites for that, so most of the
 * allowance is kept for frames that the stack leaves in doubt. Past it, their steps are marked.
 */
static __noinline void enter_generated(struct walker_host *host, struct unwind_rule *rule)
{
    struct walk_scratch *scratch = host->scratch;
    const struct sample_record *record = host->record;

    if (find_jit_rule(host)) {
        *rule = scratch->jit_rule;
        return;
    }

    if (rule->kind == RULE_NONE || rule->kind == RULE_GENERAL) {
        if (may_examine(record, EAGER_EXAMINATION_BURST))
            return;
        if (stack_shows_frame_pointer(host))
            *rule = (struct unwind_rule){RULE_FRAME_POINTER};
        else if (may_examine(record, EXAMINATION_BURST))
            return;
        else
            *rule = (struct unwind_rule){RULE_FRAME_POINTER, RULE_INFERRED};
    }

    if (rule->kind != RULE_FRAME_POINTER || !(rule->flags & RULE_INFERRED)) {
        scratch->generated_state = record->state;
        scratch->generated_count = record->user_frame_count + 1;
    }
}

/* The kernel reuses a replaced table's memory at once, even under a walk on another CPU. */
static __always_inline bool is_table_replaced(const struct walker_host *host)
{
    return *(const volatile uint64_t *)&host->table->generation != host->record->generation;
}

static __always_inline enum unwind_status
walker_find_rule(struct walker_host *host, uint64_t address, struct unwind_rule *rule)
{
    struct walk_scratch *scratch = host->scratch;
    uint64_t hash = hash_mix(host->record->generation * HASH_MULTIPLIER, address);
    struct recent_rule *recent = &host->recent->entries[hash >> (64 - RECENT_RULE_BITS)];

    if (recent->hash == hash) {
        *rule = recent->rule;
        return UNWIND_CONTINUE;
    }

    enum unwind_status status = search_rules(host, address, rule);
    if (status)
        return status;

    /* A leaf's address seldom comes again, and these other rules may yet be revised. */
    if (scratch->mapping.is_anonymous)
        enter_generated(host, rule);
    else if (host->record->user_frame_count > 0 && rule->kind != RULE_NONE &&
             rule->kind != RULE_CORRUPT && !(rule->flags & RULE_INFERRED) &&
             !is_table_replaced(host))
        *recent = (struct recent_rule){hash, *rule};
    return UNWIND_CONTINUE;
}

/* The collector has to read new code's names before that code goes, or the process does. */
static __always_inline void add_stepped_frame(struct sample_record *record,
                                              struct stepping_space *space)
{
    const struct step *step = &space->step;

    space->frames[record->stepped_frame_count++ & (UNWIND_FRAME_LIMIT - 1)] = step->frame;
    if (!step->frame.address || (record->flags & SAMPLE_HAS_NEW_CODE))
        return;

    space->key = stepped_frame_key(&step->frame, step->stepper.mark);
    if (!bpf_map_lookup_elem(&sent_functions, &space->key))
        record->flags |= SAMPLE_HAS_NEW_CODE;
}

/* Returns UNWIND_NEED_RULE unless the frame is the stepper's. */
static __always_inline enum unwind_status offer_to_stepper(struct walker_host *host,
                                                           struct unwind_frame *frame)
{
    struct sample_record *record = host->record;
    struct walk_scratch *scratch = host->scratch;
    const struct walk_mapping *mapping = &scratch->mapping;
    uint64_t address = unwind_state_address(&record->state);

    struct stepping_space *space = bpf_map_lookup_elem(&runtime_space, &scratch->context);
    if (!space || (!mapping_holds(mapping, address) && !find_mapping(host, address)) ||
        !step_begin(&space->step, &record->state, mapping->is_anonymous, mapping->file,
                    mapping->bias))
        return UNWIND_NEED_RULE;

    enum unwind_status status = take_runtime_step(&space->step);
    if (status == UNWIND_NEED_RULE)
        return status;

    step_end(&space->step, &record->state, frame);
    if (space->step.is_stepped)
        add_stepped_frame(record, space);
    return status;
}

/* Generated code further in may be running a later frame, and need not keep the register. */
static __noinline void seek_position(struct walker_host *host)
{
    struct walk_scratch *scratch = host->scratch;
    const struct loop_hints *hints = &host->table->hints;
    const struct unwind_state *state = &host->record->state;
    uint64_t address = unwind_state_address(state);

    if (loop_hints_is_loop(hints, address)) {
        if (walker_get_register(host, state, hints->position_register, &scratch->position_register))
            scratch->position_register = 0;
        scratch->seeks_position = false;
    } else if (loop_hints_calls_jit(hints, address, 0)) {
        scratch->seeks_position = false;
    }
}

static long walk_one_frame(uint32_t iteration, struct walker_host *host)
{
    struct sample_record *record = host->record;
    struct unwind_frame *frame =
        &host->scratch->frames[record->user_frame_count & (UNWIND_FRAME_LIMIT - 1)];

    if (host->scratch->seeks_position)
        seek_position(host);

    record->status = settings.steppers && host->scratch->has_stepper ? offer_to_stepper(host, frame)
                                                                     : UNWIND_NEED_RULE;
    if (*(volatile uint32_t *)&record->status == UNWIND_NEED_RULE)
        record->status = walker_step(host, &record->state, &host->scratch->rule, frame);
    if (!unwind_can_resume(record->status))
        record->user_frame_count++;
    return record->status != UNWIND_CONTINUE;
}

static __always_inline void start_walk(struct sample_record *record,
                                       const arch_registers *registers)
{
    unwind_state_start(&record->state, arch_load_registers(registers, record->state.registers));
    record->status = UNWIND_NEED_MAPPING;
    record->user_frame_count = 0;
    record->stepped_frame_count = 0;
    record->generation = 0;
}

/* The table for this very run of the process, or NULL. */
static __always_inline const struct walk_table *find_walk_table(const struct sample_record *record)
{
    const struct walk_table *table = bpf_map_lookup_elem(&walk_tables, &record->task.pid);

    if (!table || table->stamp.start_time != record->task.stamp.start_time ||
        table->stamp.exec_count != record->task.stamp.exec_count)
        return NULL;
    return table;
}

static long settle_register(uint32_t number, struct walker_host *host)
{
    walker_settle(host, &host->record->state, number);
    return 0;
}

/* Undoes a step through generated code that led nowhere, since that code may have been replaced. */
static __noinline void review_generated_step(struct walker_host *host)
{
    struct sample_record *record = host->record;
    const struct walk_scratch *scratch = host->scratch;

    if (scratch->generated_count == 0 || scratch->generated_count != record->user_frame_count ||
        record->status == UNWIND_NEED_RULE || record->status == UNWIND_WHOLE ||
        record->status == UNWIND_TOO_DEEP || !may_examine(record, EXAMINATION_BURST))
        return;

    record->state = scratch->generated_state;
    record->user_frame_count--;
    record->status = UNWIND_NEED_RULE;
}

static __always_inline void walk_user_stack(struct sample_record *record,
                                            struct walk_scratch *scratch,
                                            const arch_registers *registers, uint32_t context)
{
    uint32_t zero = 0;
    struct walker_host host = {
        .record = record,
        .scratch = scratch,
        .table = find_walk_table(record),
        .pool = bpf_map_lookup_elem(&rule_pool, &zero),
        .recent = bpf_map_lookup_elem(&recent_rules, &context),
    };

    start_walk(record, registers);
    scratch->position_register = 0;
    if (!host.table || !host.pool || !host.recent || (record->flags & SAMPLE_32_BIT))
        return;

    record->generation = host.table->generation;
    if (is_table_outdated(host.table)) {
        record->generation = 0;
        record->flags |= SAMPLE_TABLE_OUTDATED;
        return;
    }

    /* It shares these instructions with its parent, whose rule would be wrong for it. */
    if (arch_is_leaving_clone(registers, record->task.tid != record->task.pid)) {
        scratch->frames[0] =
            (struct unwind_frame){registers->ARCH_PC_MEMBER, registers->ARCH_SP_MEMBER};
        record->user_frame_count = 1;
        record->status = UNWIND_WHOLE;
        return;
    }

    scratch->context = context;
    scratch->has_stepper = host.table->stepper_mark != 0;
    if (scratch->has_stepper &&
        !(settings.steppers && begin_stepping(context, &host.table->stepper_mark)))
        return;

    scratch->mapping.end = 0;
    scratch->chunk.file = 0;
    scratch->generated_count = 0;
    scratch->seeks_position = host.table->hints.has_position_register != 0;
    stack_block_clear(&scratch->block);

    bpf_loop(UNWIND_FRAME_LIMIT, walk_one_frame, &host, 0);
    if (record->status == UNWIND_CONTINUE)
        record->status = UNWIND_TOO_DEEP;
    review_generated_step(&host);
    if (unwind_can_resume(record->status))
        bpf_loop(ARCH_REGISTER_COUNT, settle_register, &host, 0);

    if (is_table_replaced(&host))
        start_walk(record, registers);
}
