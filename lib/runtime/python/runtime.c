/* CPython's entry in the table of runtimes. */
#include "lib/runtime/python/checks.h"
#include "lib/runtime/python/eval_frames.h"
#include "lib/runtime/python/state.h"
#include "lib/runtime/python/stopped.h"

#define FIRST_MINOR_WITH_MANY_GILS 12

/* BPF masks every offset in a layout, so false facts can cost only this process's frames. */
static void attach(const struct runtime_attachment *attachment, struct runtime_process *process)
{
    const struct python_facts *facts = python_facts_of(&attachment->facts);
    uint64_t bias = attachment->bias;
    struct python_process placed = {
        .runtime = facts->runtime + bias,
        .code_type = facts->code_type + bias,
        .loop = {facts->loop.begin + bias, facts->loop.end + bias},
        .cold_loop = {facts->cold_loop.begin + bias, facts->cold_loop.end + bias},
        .layout = facts->layout,
    };

    memcpy(process->detail, &placed, sizeof(placed));
}

/* CPython allocates its other locks, or has their waiters sleep on their own stacks. */
static void watch(const struct runtime_facts *facts, const uint64_t *detail,
                  struct runtime_watch *watch)
{
    const struct python_facts *own = python_facts_of(facts);
    const struct python_layout *layout = &own->layout;
    struct python_process placed;

    memcpy(&placed, detail, sizeof(placed));
    watch->shared_lock = (struct shared_lock_watch){
        .memory = {placed.runtime, placed.runtime + own->runtime_size},
        .interpreter_next = layout->interpreter_next,
        .holder = layout->gil_holder,
        .state_thread = layout->thread_id,
        .state_anchor = layout->thread_cframe,
        .state_size = PYTHON_IDLE_ANCHOR_LIMIT,
    };
    if (layout->minor_version >= FIRST_MINOR_WITH_MANY_GILS)
        watch->shared_lock.interpreters = placed.runtime + layout->runtime_interpreters;
}

const struct runtime python_runtime = {
    .supported_versions = "CPython 3.8 to 3.15",
    .library_prefix = "libpython",
    .watch = watch,
    .attach = attach,
    .walk_stopped = python_walk_stopped,
    .find_roles = eval_frames_find_roles,
    .check = python_checks_apply,
};
