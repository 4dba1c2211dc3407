#include "lib/unwind/inference/attempt.h"

#include "lib/unwind/follower.h"

bool attempt_is_return_address(const struct attempt *attempt, uint64_t word, struct caller *caller)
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
    return follower_follows_call(object, caller->address, &caller->target) ||
           follower_is_signal_trampoline(object, caller->address);
}

bool attempt_bears_out(struct attempt *attempt, const struct unwind_rule *rule)
{
    struct unwind_state next = *attempt->state;
    struct unwind_frame frame;
    struct caller caller;
    enum unwind_status status = snapshot_step(attempt->snapshot, rule, &next, &frame);

    if (!status && attempt_is_return_address(attempt, next.pc, &caller))
        return true;

    attempt->has_doubt = true;
    if (status == UNWIND_BEYOND_COPY && rule->base == ARCH_SP)
        attempt->lack = status;
    return false;
}

static bool accepts(void *attempt, const struct unwind_rule *rule)
{
    return attempt_bears_out(attempt, rule);
}

struct rule_judge attempt_judge(struct attempt *attempt)
{
    const struct unwind_state *state = attempt->state;
    struct rule_judge judge = {.accepts = accepts, .context = attempt};

    for (uint32_t number = 0; number < ARCH_REGISTER_COUNT; number++) {
        uint64_t *value = &judge.registers[number];

        *value = state->known >> number & 1 ? state->registers[number] : 0;
        if (state->spilled >> number & 1)
            snapshot_read(attempt->snapshot, *value, value);
    }
    return judge;
}
