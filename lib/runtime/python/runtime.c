/* CPython's entry in the table of runtimes. */
#include "lib/runtime/python/checks.h"
#include "lib/runtime/python/eval_frames.h"
#include "lib/runtime/python/state.h"
#include "lib/runtime/python/stopped.h"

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

const struct runtime python_runtime = {
    .supported_versions = "CPython 3.8 to 3.15",
    .library_prefix = "libpython",
    .attach = attach,
    .walk_stopped = python_walk_stopped,
    .find_roles = eval_frames_find_roles,
    .check = python_checks_apply,
};
