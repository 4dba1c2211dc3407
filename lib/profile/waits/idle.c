#include "lib/profile/waits/idle.h"

#include "lib/base/text.h"
#include "lib/profile/waits/idle_places.h"
#include "lib/profile/waits/pattern.h"

/* Causes, and then the state that stands for them in an older profile. */
#define IDLE_CAUSES "lock|channel|network|pipe|timer|poll|other|sleep"

enum idle_role {
    ROLE_UNKNOWN,
    ROLE_NONE,
    ROLE_STARTER,
    ROLE_JOB,
};

static uint8_t find_place(const struct profile *profile, const struct wait_call *call)
{
    const char *module = origin_is_managed(call->origin) ? wait_call_module(profile, call) : NULL;
    const char *file = module ? wait_call_file(profile, call) : wait_call_module(profile, call);

    for (size_t i = 0; i < ARRAY_SIZE(idle_places); i++) {
        const struct idle_place *place = &idle_places[i];
        bool is_of_runtime =
            module && place->module ? strcmp(module, place->module) == 0 : module == place->module;

        if (is_of_runtime &&
            pattern_matches_function(place->function, wait_call_name(profile, call)) &&
            (!place->file || pattern_matches(place->file, file)))
            return (uint8_t)(i + 1);
    }
    return 0;
}

static const struct wait_symbol *look_up(struct wait_reader *reader, const struct wait_call *call)
{
    struct wait_symbol *known = &reader->symbols[call->symbol];
    const char *name = wait_call_name(reader->profile, call);

    if (known->idle_role != ROLE_UNKNOWN)
        return known;

    known->idle_place = find_place(reader->profile, call);
    if (pattern_matches_function(JOB_FUNCTIONS, name))
        known->idle_role = ROLE_JOB;
    else if (pattern_matches_function(STARTER_FUNCTIONS, name) ||
             pattern_matches(STARTER_FILES, wait_call_file(reader->profile, call)))
        known->idle_role = ROLE_STARTER;
    else
        known->idle_role = ROLE_NONE;
    return known;
}

/* An interpreter's native frames lie between its managed ones, and are not their callees. */
static bool is_beside(const struct wait_call *call, const struct wait_call *other)
{
    return other->origin >= ORIGIN_SYSTEM &&
           origin_is_managed(call->origin) == origin_is_managed(other->origin);
}

/* Passes over code that has no name. */
static const struct wait_call *callee_of(const struct profile *profile,
                                         const struct wait_stack *stack,
                                         const struct wait_call *call)
{
    for (size_t i = (size_t)(call - stack->calls); i-- > 0;) {
        const struct wait_call *inner = &stack->calls[i];

        if (is_beside(call, inner) && wait_call_is_named(profile, inner))
            return inner;
    }
    return NULL;
}

static bool calls(const struct profile *profile, const struct wait_stack *stack,
                  const struct wait_call *call, const char *pattern)
{
    const struct wait_call *callee = callee_of(profile, stack, call);

    return pattern_matches_function(pattern, callee ? wait_call_name(profile, callee) : "");
}

/* The program's own code may be inside a place only if the place is a native server's own. */
static bool is_at_place(const struct profile *profile, const struct wait *wait,
                        const struct wait_call *call, const struct idle_place *place)
{
    const struct wait_stack *stack = &wait->waiter;
    const struct wait_call *callee = callee_of(profile, stack, call);

    if (place->cause && !pattern_matches(place->cause, profile_string(profile, wait->cause)))
        return false;
    if (origin_is_own(stack->best->origin) && stack->best < call) {
        bool is_within_server = call->origin == ORIGIN_NATIVE_OWN && callee &&
                                callee->origin == ORIGIN_NATIVE_OWN &&
                                strcmp(place->callee, "*") != 0;
        if (!is_within_server)
            return false;
    }
    return calls(profile, stack, call, place->callee);
}

/* Whether a library called the program's own code to do a job, on the way to `inner`. */
static bool is_in_job(struct wait_reader *reader, const struct wait_stack *stack,
                      const struct wait_call *inner)
{
    bool is_outside_own = false;

    for (const struct wait_call *call = inner; call < stack->calls + stack->count; call++) {
        if (call->origin < ORIGIN_SYSTEM)
            continue;

        enum idle_role role = look_up(reader, call)->idle_role;
        if (role == ROLE_JOB)
            return true;
        if (call->origin == ORIGIN_SYSTEM || !is_beside(stack->best, call))
            continue;
        if (origin_is_own(call->origin))
            is_outside_own = true;
        else if (is_outside_own && role != ROLE_STARTER)
            return true;
    }
    return false;
}

static const struct wait_call *find_known_place(struct wait_reader *reader, const struct wait *wait)
{
    const struct wait_stack *stack = &wait->waiter;

    for (const struct wait_call *call = stack->calls; call < stack->calls + stack->count; call++) {
        uint8_t place = call->origin >= ORIGIN_SYSTEM ? look_up(reader, call)->idle_place : 0;

        if (place && is_at_place(reader->profile, wait, call, &idle_places[place - 1]))
            return call;
    }
    return NULL;
}

/*
 * No other wait in a program's own code is known to be idle. A worker that waits on a queue may
 * want its next job, a connection or a reply, and one with a backlog waits only for the latter two.
 */
static const struct wait_call *find_joining_main(const struct profile *profile,
                                                 const struct wait_stack *stack)
{
    const struct wait_call *own = stack->best;

    if (!origin_is_own(own->origin) || (own > stack->calls && own[-1].origin == own->origin))
        return NULL;
    return pattern_matches_function(MAIN_FUNCTIONS, wait_call_name(profile, own)) &&
                   calls(profile, stack, own, JOINING_FUNCTIONS)
               ? own
               : NULL;
}

static bool is_helper(const struct profile *profile, const struct wait_stack *stack)
{
    for (const struct wait_call *call = stack->calls; call < stack->calls + stack->count; call++) {
        if (call->origin > ORIGIN_SYSTEM &&
            !pattern_matches(HELPER_MODULES, text_base_name(wait_call_module(profile, call))))
            return false;
    }
    return stack->best->origin > ORIGIN_SYSTEM;
}

/* In `wakeup`, the total's loss may be the waker's. */
static bool is_whole(const struct profile *profile, const struct wait_stack *stack)
{
    const struct wait_call *root = &stack->calls[stack->count - 1];

    return root->origin != ORIGIN_NOTE ||
           !pattern_matches("[truncated*|[lost*", wait_call_name(profile, root));
}

static bool may_be_idle(const struct profile *profile, const struct profile_total *total)
{
    uint32_t state = profile_find_text(profile, total->labels, "state");

    return pattern_matches(IDLE_CAUSES, profile_string(profile, wait_cause_of(profile, total))) &&
           pattern_matches("sleep|", profile_string(profile, state));
}

const struct wait_call *wait_find_idle_call(struct wait_reader *reader, const struct wait *wait)
{
    const struct profile *profile = reader->profile;
    const struct wait_stack *stack = &wait->waiter;

    if (!stack->best || !may_be_idle(profile, wait->total) || !is_whole(profile, stack))
        return NULL;
    if (is_helper(profile, stack))
        return stack->best;

    const struct wait_call *call =
        find_known_place(reader, wait) ?: find_joining_main(profile, stack);
    return call && !is_in_job(reader, stack, call) ? call : NULL;
}

bool wait_total_is_idle(struct wait_reader *reader, const struct profile_total *total)
{
    if (!may_be_idle(reader->profile, total))
        return false;

    struct wait wait = wait_read(reader, total);
    return wait_find_idle_call(reader, &wait);
}

bool wait_runs_tasks(const struct profile *profile, const struct wait *wait,
                     const struct wait_call *idle_call)
{
    const struct wait_stack *stack = &wait->waiter;

    if (pattern_matches_function(TASK_SCHEDULERS, wait_call_name(profile, idle_call)))
        return true;

    for (const struct wait_call *call = idle_call; call < stack->calls + stack->count; call++) {
        if (pattern_matches(TASK_SCHEDULER_MODULES, wait_call_module(profile, call)))
            return true;
    }
    return false;
}
