#include "lib/profile/waits/restack.h"

#include "lib/profile/builder.h"
#include "lib/profile/copier.h"

/* Returns the wait's stack in the copier's target. */
typedef uint32_t stack_maker(struct profile_copier *copier, const struct wait *wait, bool is_idle);

static struct profile *restack(const struct profile *profile, stack_maker *make_stack)
{
    struct profile *result = profile_create_like(profile);
    AUTO_WAIT_READER struct wait_reader reader;
    AUTO_COPIER struct profile_copier copier;

    wait_reader_init(&reader, profile);
    profile_copier_init(&copier, result, profile);
    profile_for_each(&profile->totals, original) {
        struct wait wait = wait_read(&reader, original);
        struct profile_total total = *original;

        total.stack = make_stack(&copier, &wait, wait_find_idle_call(&reader, &wait));
        total.labels = profile_copy_labels(&copier, total.labels);
        profile_add_total(result, total);
    }
    return profile_seal(result);
}

/* Adds the frames of the calls whose origin is at least `least`, and those of markers. */
static uint32_t add_frames(struct profile_copier *copier, uint32_t stack,
                           const struct wait_stack *calls, enum code_origin least)
{
    for (size_t i = calls->count; i-- > 0;) {
        const struct wait_call *call = &calls->calls[i];
        bool is_innermost = call->symbol == copier->source->frames.items[call->frame].symbol;

        if (is_innermost && (call->origin >= least || call->origin == ORIGIN_NOTE))
            stack =
                profile_add_stack(copier->target, stack, profile_copy_frame(copier, call->frame));
    }
    return stack;
}

static uint32_t add_culprit(struct profile_copier *copier, uint32_t stack, const struct wait *wait,
                            enum code_origin least)
{
    if (!wait->link)
        return stack;

    stack = profile_add_stack(copier->target, stack, profile_copy_frame(copier, wait->link->frame));
    return add_frames(copier, stack, &wait->culprit, least);
}

/* The call's frame, without the functions that are inlined into the call. */
static uint32_t add_call(struct profile_copier *copier, uint32_t stack,
                         const struct wait_call *call)
{
    const struct profile *source = copier->source;
    uint32_t copy = profile_copy_frame(copier, call->frame);
    struct profile_frame frame = copier->target->frames.items[copy];

    for (uint32_t symbol = source->frames.items[call->frame].symbol; symbol != call->symbol;
         symbol = source->symbols.items[symbol].caller)
        frame.symbol = copier->target->symbols.items[frame.symbol].caller;
    return profile_add_to_stack(copier->target, stack, frame);
}

static uint32_t blame_own_code(struct profile_copier *copier, const struct wait *wait, bool is_idle)
{
    if (is_idle)
        return profile_add_marker(copier->target, 0, NAME_WAITING_FOR_WORK);

    const struct wait_call *best = wait_blamed_call(wait);
    uint32_t stack = add_frames(copier, 0, &wait->waiter, ORIGIN_KERNEL);

    stack = add_culprit(copier, stack, wait, ORIGIN_SYSTEM);
    if (!best)
        return stack;
    return best->origin == ORIGIN_SCHEDULER
               ? profile_add_marker(copier->target, stack, NAME_UNKNOWN_KERNEL)
               : add_call(copier, stack, best);
}

struct profile *profile_blame_own_code(const struct profile *profile)
{
    return restack(profile, blame_own_code);
}

static uint32_t put_under_cause(struct profile_copier *copier, const struct wait *wait,
                                bool is_idle)
{
    const char *cause = is_idle ? WAITING_FOR_WORK : profile_string(copier->source, wait->cause);
    AUTO_FREE char *root = memory_format("[%s]", *cause ? cause : "waiting");
    uint32_t stack = profile_add_marker(copier->target, 0, root);

    stack = add_frames(copier, stack, &wait->waiter, ORIGIN_SCHEDULER);
    return add_culprit(copier, stack, wait, ORIGIN_SCHEDULER);
}

struct profile *profile_under_causes(const struct profile *profile)
{
    return restack(profile, put_under_cause);
}
