#include "daemon/collector/stacks/runtimes/chains.h"

static bool is_in_file_of(const struct stacks *stacks, const struct process_runtime *own,
                          uint64_t address)
{
    const struct mapping *mapping = stacks_mapping(stacks, address);

    return mapping && mapping->file && mapping->file->inode == own->inode &&
           mapping->bias == own->attachment.bias;
}

bool chains_is_loaded(const struct stacks *stacks, const struct process_runtime *own)
{
    /* A lone one is taken on trust, so that it serves a process whose mappings were shed. */
    return stacks->process->runtimes.count == 1 || is_in_file_of(stacks, own, own->address);
}

/* How many native frames there are up to the outermost one in the runtime's file. */
static size_t find_depth(const struct stacks *stacks, const struct process_runtime *own)
{
    size_t depth = stacks->user_frames.count;

    while (depth > 0 && !is_in_file_of(stacks, own, stacks->user_frames.items[depth - 1].address))
        depth--;
    return depth;
}

struct process_runtime *chains_find_runtime(const struct stacks *stacks, const struct chain *chain)
{
    struct process_runtime *found = NULL;

    vector_for_each(&stacks->process->runtimes, own) {
        if (own->attachment.facts.runtime == chain->runtime &&
            (!chain->mark || chain->mark == own->mark) && chains_is_loaded(stacks, own) &&
            (!found || find_depth(stacks, own) > find_depth(stacks, found)))
            found = own;
    }
    return found;
}

struct runtime_stacks chains_view(const struct stacks *stacks, const struct chain *chain)
{
    struct process_runtime *own = chains_find_runtime(stacks, chain);

    return (struct runtime_stacks){
        .attachment = own && own->attachment.facts.is_walkable ? &own->attachment : NULL,
        .space = stacks->process->space,
        .time = stacks->walked_at ?: stacks->record.time,
        .native = stacks->user_frames.items,
        .native_count = stacks->user_frames.count,
        .frames = (struct runtime_frames *)&chain->frames,
        .status = chain->status,
        .is_whole = !stacks_native_loss(stacks) &&
                    (chain->frames.count == 0 || chain->status == RUNTIME_COMPLETE),
        .is_native_whole = !stacks_native_loss(stacks),
        .is_first_thread = stacks->record.task.tid == stacks->record.task.pid,
        .was_walked = chain->was_walked || stacks->origin == STACKS_GIVEN,
        .is_asleep = stacks->is_asleep,
        .has_perf_map = stacks->process->perf_map,
    };
}

uint8_t *chains_find_roles(const struct stacks *stacks, const struct chain *chain)
{
    struct runtime_stacks view = chains_view(stacks, chain);
    uint8_t *roles = memory_zeroed(view.native_count + 1, 1);

    if (view.attachment)
        runtimes[chain->runtime]->find_roles(&view, roles);
    return roles;
}

size_t chains_count_loops(const struct stacks *stacks, const struct chain *chain)
{
    AUTO_FREE uint8_t *roles = chains_find_roles(stacks, chain);
    size_t loops = 0;

    for (size_t i = 0; i < stacks->user_frames.count; i++)
        loops += (roles[i] & NATIVE_LOOP) != 0;
    return loops;
}

bool chains_is_running(const struct stacks *stacks, const struct chain *chain)
{
    const struct process_runtime *own = chains_find_runtime(stacks, chain);

    /* The loop of a version that cannot be walked is not known. */
    if (own && !own->attachment.facts.is_walkable)
        return find_depth(stacks, own) > 0;
    return chains_count_loops(stacks, chain) > 0;
}
