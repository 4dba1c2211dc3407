/* PHP's entry in the table of runtimes. */
#include "lib/runtime/chain/placement.h"
#include "lib/runtime/chain/stopped.h"
#include "lib/runtime/php/state.h"

static void attach(const struct runtime_attachment *attachment, struct runtime_process *process)
{
    struct php_process placed = *(const struct php_process *)attachment->facts.detail;

    placed.globals += attachment->bias;
    memcpy(process->detail, &placed, sizeof(placed));
}

static void walk_stopped(struct runtime_stopped_walk *stopped)
{
    chain_walk_stopped(&php_walker, stopped);
}

/* The loop jumps into the JIT's code, which then runs in the loop's own native frame. */
static void find_roles(const struct runtime_stacks *stacks, uint8_t *roles)
{
    for (size_t i = 0; i < stacks->native_count; i++) {
        if (loop_hints_is_loop(&stacks->attachment->facts.hints, runtime_stacks_place(stacks, i)) ||
            runtime_stacks_is_jit(stacks, i))
            roles[i] = NATIVE_LOOP | NATIVE_REPLACED;
    }
}

static enum runtime_status check(const struct runtime_stacks *stacks)
{
    AUTO_FREE uint8_t *roles = memory_zeroed(stacks->native_count + 1, 1);
    bool is_in_loop = false;

    find_roles(stacks, roles);
    for (size_t i = 0; i < stacks->native_count; i++)
        is_in_loop |= roles[i] & NATIVE_LOOP;

    /* There is one chain for the whole process, and an extension's threads are not running it. */
    if (!is_in_loop && !stacks->is_first_thread) {
        stacks->frames->count = 0;
        return RUNTIME_COMPLETE;
    }
    return placement_anchor(stacks, roles);
}

const struct runtime php_runtime = {
    .supported_versions = "PHP 8.0 to 8.5 without ZTS",
    .library_prefix = "libphp",
    .attach = attach,
    .walk_stopped = walk_stopped,
    .find_roles = find_roles,
    .check = check,
};
