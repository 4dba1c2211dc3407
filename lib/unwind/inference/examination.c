#include "lib/unwind/inference/examination.h"

#include "lib/unwind/follower.h"
#include "lib/unwind/inference/generated.h"
#include "lib/unwind/inference/replacement.h"

#define PROLOGUE_TRY_LIMIT 2

/* Code is a twin if this much before it is the same, and all from there to a return this near. */
#define TWIN_LEAD 16
#define TWIN_TAIL_LIMIT 32

static const struct unwind_rule by_frame_pointer = {RULE_FRAME_POINTER};
static const struct unwind_rule guess = {RULE_FRAME_POINTER, RULE_INFERRED};

static bool follows_call(const struct attempt *attempt)
{
    return !(attempt->state->flags & UNWIND_INTERRUPTED);
}

/* The caller's stack pointer by a rule, or 0. */
static uint64_t find_cfa(const struct attempt *attempt, const struct unwind_rule *rule)
{
    struct unwind_state next = *attempt->state;
    struct unwind_frame frame;

    return snapshot_step(attempt->snapshot, rule, &next, &frame) ? 0 : next.registers[ARCH_SP];
}

/*
 * The frame's return address lies somewhere above its stack pointer. If the first one there is the
 * one beside the frame pointer, a step by that passes over nothing.
 */
static bool stack_shows_frame_pointer(struct attempt *attempt)
{
    uint64_t sp = attempt->state->registers[ARCH_SP];
    uint64_t cfa = find_cfa(attempt, &by_frame_pointer);

    if (!cfa || cfa - sp > SEARCHED_FRAME_WORD_LIMIT * ARCH_WORD)
        return false;

    for (uint64_t place = sp; place < cfa; place += ARCH_WORD) {
        struct caller caller;
        uint64_t word;

        if (snapshot_read(attempt->snapshot, place, &word))
            return false;
        if (attempt_is_return_address(attempt, word, &caller))
            return place + ARCH_WORD == cfa;
    }
    return false;
}

static bool agrees_with_frame_pointer(const struct attempt *attempt, const struct unwind_rule *rule)
{
    uint64_t cfa = find_cfa(attempt, rule);

    return cfa && cfa == find_cfa(attempt, &by_frame_pointer) && rule->saved[ARCH_FP_SLOT] == -2;
}

/*
 * A step by frame pointer does not always restore the stack pointer: HotSpot's interpreter extends
 * its caller's frame. A rule that counts from there may then hit an old return address.
 */
static bool may_have_wrong_stack_pointer(const struct attempt *attempt)
{
    return attempt->state->flags & UNWIND_GUESSED;
}

static uint64_t read_frame_pointer(struct attempt attempt, const struct unwind_state *state)
{
    attempt.state = state;
    return attempt_judge(&attempt).registers[ARCH_FP];
}

/* A frame pointer that leads to a caller is either this frame's own, or is handed on unchanged. */
static bool accepts_epilogue(void *context, const struct unwind_rule *rule)
{
    struct attempt *attempt = context;
    struct unwind_state next = *attempt->state;
    struct unwind_frame frame;

    if (!attempt_bears_out(attempt, rule))
        return false;
    if (!may_have_wrong_stack_pointer(attempt) || agrees_with_frame_pointer(attempt, rule) ||
        !attempt_bears_out(attempt, &by_frame_pointer))
        return true;

    snapshot_step(attempt->snapshot, rule, &next, &frame);
    return read_frame_pointer(*attempt, &next) == read_frame_pointer(*attempt, attempt->state);
}

/* What looks like a prologue may be another function's, so the frame's size has to fit as well. */
static bool prologue_shows_frame_pointer(struct attempt *attempt)
{
    uint64_t entry = attempt->pc;
    struct unwind_rule rule;

    for (int i = 0;
         i < PROLOGUE_TRY_LIMIT && follower_find_prologue(attempt->source->object, entry, &entry);
         i++) {
        if (inference_sets_frame_pointer(attempt->source, entry, attempt->pc))
            return may_have_wrong_stack_pointer(attempt) ||
                   (inference_from_prologue(attempt->source, entry, attempt->pc, &rule) &&
                    agrees_with_frame_pointer(attempt, &rule));
    }
    return false;
}

static bool read_epilogue(struct attempt *attempt, struct unwind_rule *rule)
{
    struct rule_judge judge = attempt_judge(attempt);

    judge.accepts = accepts_epilogue;
    if (!inference_from_epilogue(attempt->source, attempt->pc, follows_call(attempt), &judge, rule))
        return false;

    /* An epilogue may count from the stack pointer even though there is a frame pointer. */
    if (agrees_with_frame_pointer(attempt, rule)) {
        rule->kind = RULE_OFFSET;
        rule->flags &= ~RULE_INFERRED;
        rule->base = ARCH_FP;
        rule->offset = 2 * ARCH_WORD;
        rule->addend = 0;
    }
    return true;
}

/* The bytes from here to a return, if the way there is short and straight. Otherwise 0. */
static size_t measure_tail(const struct attempt *attempt)
{
    struct emulator emulator;
    struct path path;
    enum flow flow = FLOW_NEXT;

    emulator_init(&emulator, attempt->source->object);
    path_init(&path, attempt->pc);
    while (flow <= FLOW_CALL && path.pc < attempt->pc + TWIN_TAIL_LIMIT)
        flow = follower_step(&emulator, &path).flow;
    emulator_deinit(&emulator);
    return flow == FLOW_RETURN ? path.pc - attempt->pc : 0;
}

/* CPython makes thousands of copies of one trampoline, which are too many to meet one by one. */
static void spread_to_twins(const struct attempt *attempt, const struct unwind_rule *rule)
{
    const struct object *object = attempt->source->object;
    struct cursor pattern = object_bytes_at(object, attempt->pc - TWIN_LEAD);
    size_t length = TWIN_LEAD + measure_tail(attempt);
    if (length == TWIN_LEAD || pattern.left < length)
        return;

    const uint8_t *end = object->image.next + object->image.left;
    for (const uint8_t *twin = object->image.next;
         (twin = memmem(twin, (size_t)(end - twin), pattern.next, length)); twin++) {
        uint64_t address = unwind_state_address(attempt->state) + (uint64_t)(twin - pattern.next);

        unwind_source_learn(attempt->source, address, address + 1, rule);
    }
}

static void remember(const struct attempt *attempt, struct generated_code *generated,
                     const struct unwind_rule *rule)
{
    struct unwind_source *source = attempt->source;
    uint64_t address = unwind_state_address(attempt->state);

    unwind_source_learn(source, address, address + 1, rule);
    if (!follows_call(attempt))
        inference_spread(source, attempt->pc, rule);
    if (rule->kind != RULE_FRAME_POINTER)
        spread_to_twins(attempt, rule);

    generated_learn(generated, source->learned.items, source->learned.count);
    vector_deinit(&source->learned);
}

/* Code may have been replaced since its rule was learned. */
static bool still_holds(struct attempt *attempt, const struct unwind_rule *rule)
{
    if (rule->kind == RULE_NONE || rule->kind == RULE_GENERAL)
        return false;
    return memcmp(rule, &guess, sizeof(guess)) == 0 || attempt_bears_out(attempt, rule) ||
           attempt->lack;
}

static bool shows_frame_pointer(struct attempt *attempt, bool is_last_try)
{
    if (!attempt_bears_out(attempt, &by_frame_pointer))
        return false;
    if (prologue_shows_frame_pointer(attempt))
        return true;

    /* A leaf waits for its code, without which the rule could not spread to its neighbours. */
    if (!follows_call(attempt))
        return is_last_try && stack_shows_frame_pointer(attempt);

    /* Unlike a caller, a leaf may be a stub that works in the frame of the code that called it. */
    return stack_shows_frame_pointer(attempt) ||
           inference_uses_frame_pointer(attempt->source, attempt->pc);
}

static bool find_rule(struct attempt *attempt, bool is_last_try, struct unwind_rule *rule)
{
    const struct object *object = attempt->source->object;

    if (follows_call(attempt) && follower_is_replacement_point(object, attempt->pc))
        return replacement_find_rule(attempt, rule);

    /* An epilogue comes first where it can be trusted, since it also restores other registers. */
    if (!may_have_wrong_stack_pointer(attempt) && read_epilogue(attempt, rule))
        return true;

    *rule = by_frame_pointer;
    return shows_frame_pointer(attempt, is_last_try) ||
           (may_have_wrong_stack_pointer(attempt) && read_epilogue(attempt, rule));
}

/* A rule for such a call holds for this stack, but may not for the next. Only the code can tell. */
static bool may_be_replacement_point(const struct attempt *attempt)
{
    return follows_call(attempt) && !may_have_wrong_stack_pointer(attempt) &&
           object_bytes_at(attempt->source->object, attempt->pc).left == 0;
}

enum unwind_status examination_find_rule(struct attempt attempt,
                                         const struct code_location *location,
                                         struct unwind_rule *rule)
{
    const struct code_snapshot *code = location->code;
    uint64_t address = unwind_state_address(attempt.state);
    bool is_last_try = !code->may_ask || code->asked_for == address;

    struct object_segment segment = {code->address, 0, code->bytes.left, true};
    struct object object = {.image = code->bytes, .segments = {&segment, 1}};
    struct unwind_source source = {.object = &object};
    attempt.source = &source;
    attempt.pc = attempt.state->pc;

    *rule = generated_rule_at(location->generated, address);
    if (still_holds(&attempt, rule))
        return UNWIND_CONTINUE;

    if (!find_rule(&attempt, is_last_try, rule)) {
        if (!is_last_try)
            return UNWIND_NEED_RULE;

        *rule = guess;
        if (code->asked_for != address || !generated_count_failure(location->generated, address))
            return attempt.lack;
    } else if (may_be_replacement_point(&attempt)) {
        return UNWIND_CONTINUE;
    }

    remember(&attempt, location->generated, rule);
    return UNWIND_CONTINUE;
}
