#include "lib/unwind/inference/recovery.h"

#include "lib/object/symbols.h"
#include "lib/unwind/follower.h"
#include "lib/unwind/inference/examination.h"

#define SCAN_WORD_LIMIT 8192
#define SCAN_CANDIDATE_LIMIT 16

/* The functions that a thread starts in have small frames. */
#define OUTERMOST_WORD_LIMIT 32

/* After this many doubtful stacks in one file, doubt is remembered like any other failure. */
#define DOUBT_LIMIT 64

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
        if (!attempt_is_return_address(attempt, word, &caller))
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

    return follower_is_context_start(attempt->source->object, attempt->pc) &&
           cfi_table_find(&attempt->source->eh_frame, attempt->pc, &function) == 0 &&
           function.begin == attempt->pc;
}

/*
 * A fiber's first function was not called. It is given a return address that only ends the program,
 * as by Boost.Context. After a guess, such an address would more likely be a function pointer.
 */
static bool is_fiber_start(const struct attempt *attempt)
{
    uint64_t target;

    return is_context_start(attempt) ||
           (!(attempt->state->flags & UNWIND_GUESSED) &&
            !follower_follows_call(attempt->source->object, attempt->pc, &target) &&
            inference_never_returns(attempt->source, attempt->pc));
}

static bool read_prologue(struct attempt *attempt, bool follows_call, struct unwind_rule *rule)
{
    uint64_t start = symbols_find_start(attempt->source->object, attempt->pc - follows_call);

    return start && inference_from_prologue(attempt->source, start, attempt->pc, rule) &&
           attempt_bears_out(attempt, rule);
}

static bool find_rule(struct attempt *attempt, struct unwind_rule *rule)
{
    bool follows_call = !(attempt->state->flags & UNWIND_INTERRUPTED);
    struct rule_judge judge = attempt_judge(attempt);

    *rule = (struct unwind_rule){.kind = RULE_SIGNAL};
    if (follower_is_signal_trampoline(attempt->source->object, attempt->pc))
        return true;

    *rule = (struct unwind_rule){RULE_OUTERMOST, RULE_NOT_CALLED};
    if (follows_call && is_fiber_start(attempt))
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

static enum unwind_status recover_in_file(struct attempt *attempt,
                                          const struct code_location *location,
                                          struct unwind_rule *rule)
{
    attempt->source = location->source;
    if (!location->source ||
        !object_offset_to_address(location->source->object, location->offset, &attempt->pc))
        return UNWIND_NO_INFO;
    attempt->pc += attempt->state->pc - unwind_state_address(attempt->state);

    if (!find_rule(attempt, rule)) {
        *rule = (struct unwind_rule){RULE_FRAME_POINTER, RULE_INFERRED};
        if (attempt->has_doubt && attempt->source->doubt_count++ < DOUBT_LIMIT)
            return attempt->lack;
    }

    remember(attempt, rule);
    return UNWIND_CONTINUE;
}

static enum unwind_status recover_frame(struct attempt *attempt, struct unwind_rule *rule)
{
    const struct code_locator *locator = attempt->locator;
    uint64_t address = unwind_state_address(attempt->state);
    struct code_location location = {0};

    locator->locate(locator->context, address, &location);
    enum unwind_status status = location.generated
                                    ? examination_find_rule(*attempt, &location, rule)
                                    : recover_in_file(attempt, &location, rule);

    /* Asking again has the locator compile any new rule, and pass it on. */
    locator->locate(locator->context, address, &location);
    return status;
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
        if (status == UNWIND_NEED_RULE)
            break;
        if (!status)
            status = snapshot_step(snapshot, &rule, state, &frame);
        vector_push(frames, frame);
        if (status)
            break;
    }
    return status;
}
