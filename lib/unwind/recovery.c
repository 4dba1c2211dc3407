#include "lib/unwind/recovery.h"

#include "lib/object/symbols.h"
#include "lib/unwind/emulator.h"
#include "lib/unwind/inference.h"

#define SCAN_WORD_LIMIT 8192
#define SCAN_CANDIDATE_LIMIT 16

/* The functions that a thread starts in have small frames. */
#define OUTERMOST_WORD_LIMIT 32

/* After this many doubtful stacks in one file, doubt is remembered like any other failure. */
#define DOUBT_LIMIT 64

/* The search for one frame's rule. */
struct attempt {
    const struct stack_snapshot *snapshot;
    const struct code_locator *locator;
    const struct unwind_state *state;
    struct unwind_source *source;
    /* The state's pc, as an ELF address. */
    uint64_t pc;

    /* A rule was proposed but this stack did not bear it out. Another stack may. */
    bool has_doubt;
    /* The stack or a file needed for judging was not at hand. */
    enum unwind_status lack;
};

/* A word of the stack, taken as a return address. */
struct caller {
    struct code_location location;
    /* ELF addresses: the word, and where the call before it goes, if that is known. */
    uint64_t address;
    uint64_t target;
};

static bool is_return_address(struct attempt *attempt, uint64_t word, struct caller *caller)
{
    const struct code_locator *locator = attempt->locator;
    struct code_location *location = &caller->location;

    *caller = (struct caller){0};
    locator->locate(locator->context, word - 1, location);

    /* Without the file there is only the fact that it is code. */
    if (!location->source || !location->source->object)
        return location->is_code;

    const struct object *object = location->source->object;
    if (!object_offset_to_address(object, location->offset, &caller->address))
        return false;

    caller->address++;
    return emulator_follows_call(object, caller->address, &caller->target) ||
           emulator_is_signal_trampoline(object, caller->address);
}

static bool is_borne_out(void *context, const struct unwind_rule *rule)
{
    struct attempt *attempt = context;
    struct unwind_state next = *attempt->state;
    struct unwind_frame frame;
    struct caller caller;
    enum unwind_status status = snapshot_step(attempt->snapshot, rule, &next, &frame);

    if (!status && is_return_address(attempt, next.pc, &caller))
        return true;

    attempt->has_doubt = true;
    if (status == UNWIND_BEYOND_COPY && rule->base == ARCH_SP)
        attempt->lack = status;
    return false;
}

static bool is_outermost(const struct caller *caller)
{
    const struct code_location *location = &caller->location;

    return location->rule.kind == RULE_OUTERMOST ||
           (location->rule.kind == RULE_NONE && caller->address &&
            inference_ends_thread(location->source, caller->address));
}

static struct unwind_rule rule_for_word(size_t index)
{
    struct unwind_rule rule = {RULE_OFFSET, RULE_INFERRED, ARCH_SP, .return_at = -1};

    rule.offset = (int32_t)((index + 1) * ARCH_WORD);
    for (size_t slot = 0; slot < ARCH_SAVED_COUNT; slot++)
        rule.saved[slot] = RULE_LOST;
    return rule;
}

/* Whether the call before a word leads here, with a frame that ends exactly at that word. */
static bool is_called_from(struct attempt *attempt, const struct caller *caller, uint64_t place,
                           struct unwind_rule *rule)
{
    struct unwind_state next = *attempt->state;
    struct unwind_frame frame;

    return caller->target && caller->location.source == attempt->source &&
           inference_from_prologue(attempt->source, caller->target, attempt->pc, rule) &&
           !snapshot_step(attempt->snapshot, rule, &next, &frame) &&
           next.registers[ARCH_SP] == place + ARCH_WORD;
}

/*
 * For a function that never returns. Stacks are littered with old return addresses, so a word
 * counts only if the call before it can be followed to here, or if it leads to a thread's entry
 * point.
 */
static bool scan_stack(struct attempt *attempt, struct unwind_rule *rule)
{
    bool may_be_outermost = true;
    size_t candidates = 0;

    for (size_t i = 0; i < SCAN_WORD_LIMIT && candidates < SCAN_CANDIDATE_LIMIT; i++) {
        uint64_t place = attempt->state->registers[ARCH_SP] + i * ARCH_WORD;
        uint64_t word;
        struct caller caller;

        if (snapshot_read(attempt->snapshot, place, &word) == UNWIND_BEYOND_COPY)
            break;
        if (!is_return_address(attempt, word, &caller))
            continue;
        if (is_called_from(attempt, &caller, place, rule))
            return true;

        if (may_be_outermost && i < OUTERMOST_WORD_LIMIT && is_outermost(&caller)) {
            *rule = rule_for_word(i);
            return true;
        }

        /* This one may be the true caller, and passing over it would hide a frame. */
        may_be_outermost &= caller.target != 0;
        candidates++;
    }
    return false;
}

static bool is_context_start(const struct attempt *attempt)
{
    struct cfi_function function;

    return emulator_is_context_start(attempt->source->object, attempt->pc) &&
           cfi_table_find(&attempt->source->eh_frame, attempt->pc, &function) == 0 &&
           function.begin == attempt->pc;
}

static bool read_prologue(struct attempt *attempt, bool follows_call, struct unwind_rule *rule)
{
    uint64_t start = symbols_find_start(attempt->source->object, attempt->pc - follows_call);

    return start && inference_from_prologue(attempt->source, start, attempt->pc, rule) &&
           is_borne_out(attempt, rule);
}

static void read_registers(const struct attempt *attempt, uint64_t *values)
{
    const struct unwind_state *state = attempt->state;

    for (uint32_t number = 0; number < ARCH_REGISTER_COUNT; number++) {
        values[number] = state->known >> number & 1 ? state->registers[number] : 0;
        if (state->spilled >> number & 1)
            snapshot_read(attempt->snapshot, values[number], &values[number]);
    }
}

static bool find_rule(struct attempt *attempt, struct unwind_rule *rule)
{
    bool follows_call = !(attempt->state->flags & UNWIND_INTERRUPTED);
    struct rule_judge judge = {.accepts = is_borne_out, .context = attempt};

    read_registers(attempt, judge.registers);

    *rule = (struct unwind_rule){.kind = RULE_SIGNAL};
    if (emulator_is_signal_trampoline(attempt->source->object, attempt->pc))
        return true;

    *rule = (struct unwind_rule){RULE_OUTERMOST, RULE_NOT_CALLED};
    if (follows_call && is_context_start(attempt))
        return true;

    *rule = (struct unwind_rule){.kind = RULE_OUTERMOST};
    if (follows_call && inference_ends_thread(attempt->source, attempt->pc))
        return true;

    return inference_from_epilogue(attempt->source, attempt->pc, follows_call, &judge, rule) ||
           read_prologue(attempt, follows_call, rule) ||
           (!attempt->lack && scan_stack(attempt, rule));
}

static void remember(const struct attempt *attempt, const struct unwind_rule *rule)
{
    if (!(attempt->state->flags & UNWIND_INTERRUPTED))
        unwind_source_learn(attempt->source, attempt->pc - 1, attempt->pc, rule);
    else if (rule->kind == RULE_SIGNAL)
        unwind_source_learn(attempt->source, attempt->pc, attempt->pc + 1, rule);
    else
        inference_spread(attempt->source, attempt->pc, rule);
}

static enum unwind_status recover_frame(struct attempt *attempt, struct unwind_rule *rule)
{
    const struct code_locator *locator = attempt->locator;
    uint64_t address = unwind_state_address(attempt->state);
    struct code_location location = {0};

    locator->locate(locator->context, address, &location);
    attempt->source = location.source;
    if (!location.source ||
        !object_offset_to_address(location.source->object, location.offset, &attempt->pc))
        return UNWIND_NO_INFO;
    attempt->pc += attempt->state->pc - address;

    if (!find_rule(attempt, rule)) {
        *rule = (struct unwind_rule){RULE_FRAME_POINTER, RULE_INFERRED};
        if (attempt->has_doubt && attempt->source->doubt_count++ < DOUBT_LIMIT)
            return attempt->lack;
    }

    /* Asking again has the locator compile the new rule, and pass it on. */
    remember(attempt, rule);
    locator->locate(locator->context, address, &location);
    return UNWIND_CONTINUE;
}

enum unwind_status recovery_walk(const struct stack_snapshot *snapshot,
                                 const struct code_locator *locator, struct unwind_state *state,
                                 size_t frame_limit, struct frame_list *frames)
{
    enum unwind_status status;

    while ((status = snapshot_walk(snapshot, locator, state, frame_limit, frames)) ==
           UNWIND_NEED_RULE) {
        struct attempt attempt = {snapshot, locator, state};
        struct unwind_frame frame = {unwind_state_address(state), state->registers[ARCH_SP]};
        struct unwind_rule rule;

        status = recover_frame(&attempt, &rule);
        if (!status)
            status = snapshot_step(snapshot, &rule, state, &frame);
        vector_push(frames, frame);
        if (status)
            break;
    }
    return status;
}

/* Whether the frame pointer leads to more anonymous code, as it does in a runtime that keeps them.
 */
static bool is_in_runtime(struct attempt *attempt)
{
    struct unwind_rule by_frame_pointer = {RULE_FRAME_POINTER};
    struct unwind_state next = *attempt->state;
    struct unwind_frame frame;
    struct caller caller;

    return !snapshot_step(attempt->snapshot, &by_frame_pointer, &next, &frame) &&
           is_return_address(attempt, next.pc, &caller) && !caller.location.source &&
           caller.location.rule.kind == RULE_FRAME_POINTER;
}

static struct unwind_rule infer_for_jit(struct attempt *attempt)
{
    struct rule_judge judge = {.accepts = is_borne_out, .context = attempt};
    struct unwind_rule rule = {RULE_FRAME_POINTER};

    read_registers(attempt, judge.registers);
    if (!is_in_runtime(attempt) &&
        !inference_from_epilogue(attempt->source, attempt->pc, false, &judge, &rule))
        rule = (struct unwind_rule){RULE_FRAME_POINTER, RULE_INFERRED};
    return rule;
}

enum unwind_status recovery_step_jit(const struct stack_snapshot *snapshot,
                                     const struct code_locator *locator,
                                     const struct code_snapshot *code, struct unwind_source *memory,
                                     struct unwind_state *state, struct frame_list *frames)
{
    struct object_segment segment = {code->address, 0, code->bytes.left, true};
    struct object object = {.image = code->bytes, .segments = {&segment, 1}};
    struct unwind_source source = {.object = &object};
    struct attempt attempt = {snapshot, locator, state, &source, state->pc};
    struct unwind_rule rule = infer_for_jit(&attempt);
    struct unwind_frame frame;
    struct code_location location = {0};

    inference_spread(&source, state->pc, &rule);
    vector_for_each(&source.learned, learned)
        unwind_source_learn(memory, learned->begin, learned->end, &learned->rule);
    vector_deinit(&source.learned);
    locator->locate(locator->context, state->pc, &location);

    enum unwind_status status = snapshot_step(snapshot, &rule, state, &frame);
    vector_push(frames, frame);
    return status;
}
