#include "lib/profile/waits/wait.h"

#include "lib/profile/causes.h"
#include "lib/profile/waits/pattern.h"

/* Causes, and then states. */
#define INVOLUNTARY "gil|gc|page fault|throttled|preempted|stolen|runnable|running"

void wait_reader_init(struct wait_reader *reader, const struct profile *profile)
{
    *reader = (struct wait_reader){
        .profile = profile,
        .module_origins = NEW_ARRAY(uint8_t, profile->modules.count),
        .symbols = NEW_ARRAY(struct wait_symbol, profile->symbols.count),
    };
}

void wait_reader_deinit(struct wait_reader *reader)
{
    vector_deinit(&reader->calls);
    free(reader->module_origins);
    free(reader->symbols);
}

static enum code_origin find_origin(struct wait_reader *reader, const struct wait_call *call)
{
    const struct profile *profile = reader->profile;
    const struct profile_frame *frame = &profile->frames.items[call->frame];
    const char *module = wait_call_module(profile, call);
    const char *name = wait_call_name(profile, call);
    uint8_t *of_module = &reader->module_origins[frame->module];

    if (frame->kind == FRAME_KERNEL)
        return origin_of_kernel_function(name);
    if (frame->kind == FRAME_MANAGED)
        return origin_of_managed_function(module, name, wait_call_file(profile, call));
    if (frame->kind != FRAME_NATIVE && frame->kind != FRAME_JIT)
        return ORIGIN_NOTE;

    if (!*of_module)
        *of_module = (uint8_t)(origin_of_module(module) + 1);

    enum code_origin limit = (enum code_origin)(*of_module - 1);
    if (limit == ORIGIN_SYSTEM)
        return limit;

    enum code_origin origin = origin_of_native_function(name, wait_call_file(profile, call));
    return MINIMUM(origin, limit);
}

static void add_call(struct wait_reader *reader, struct wait_call call)
{
    const struct profile_frame *frame = &reader->profile->frames.items[call.frame];
    struct wait_symbol *known = &reader->symbols[call.symbol];

    if (!known->origin || known->module != frame->module || known->kind != frame->kind)
        *known = (struct wait_symbol){frame->module, (uint8_t)frame->kind,
                                      (uint8_t)(find_origin(reader, &call) + 1)};

    call.origin = (enum code_origin)(known->origin - 1);
    vector_push(&reader->calls, call);
}

static struct wait_stack make_stack(const struct profile *profile, const struct wait_call *calls,
                                    size_t count)
{
    struct wait_stack stack = {calls, count};

    for (size_t i = 0; i < count; i++) {
        if (!stack.best || calls[i].origin > stack.best->origin)
            stack.best = &calls[i];
    }

    for (const struct wait_call *call = stack.best; call && call < calls + count; call++) {
        if (call->origin == stack.best->origin && wait_call_is_named(profile, call))
            return (struct wait_stack){calls, count, call};
    }
    return stack;
}

uint32_t wait_cause_of(const struct profile *profile, const struct profile_total *total)
{
    return profile_find_text(profile, total->labels, PROFILE_CAUSE_KEY)
               ?: profile_find_text(profile, total->labels, "state");
}

struct wait wait_read(struct wait_reader *reader, const struct profile_total *total)
{
    const struct profile *profile = reader->profile;
    struct wait wait = {total, wait_cause_of(profile, total)};

    reader->calls.count = 0;
    for (uint32_t stack = total->stack; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t frame = profile->stacks.items[stack].frame;

        for (uint32_t symbol = profile->frames.items[frame].symbol; symbol;
             symbol = profile->symbols.items[symbol].caller)
            add_call(reader, (struct wait_call){frame, symbol});
    }

    size_t first = 0;
    for (size_t i = 0; i < reader->calls.count; i++) {
        const struct wait_call *call = &reader->calls.items[i];

        if (call->origin == ORIGIN_NOTE &&
            pattern_matches(PROFILE_WOKEN_BY "|" PROFILE_HELD_BY, wait_call_name(profile, call))) {
            wait.link = call;
            wait.is_held = strcmp(wait_call_name(profile, call), PROFILE_HELD_BY) == 0;
            first = i + 1;
        }
    }

    if (wait.link)
        wait.culprit = make_stack(profile, reader->calls.items, first - 1);
    if (reader->calls.count > 0)
        wait.waiter = make_stack(profile, reader->calls.items + first, reader->calls.count - first);
    return wait;
}

const struct wait_call *wait_blamed_call(const struct wait *wait)
{
    const struct wait_call *holder = wait->is_held ? wait->culprit.best : NULL;

    return holder && holder->origin >= ORIGIN_SYSTEM ? holder : wait->waiter.best;
}

bool wait_is_involuntary(const struct profile *profile, const struct wait *wait)
{
    return pattern_matches(INVOLUNTARY, profile_string(profile, wait->cause));
}
