#include "daemon/collector/stacks/runtimes/chain_checks.h"

#include "daemon/collector/stacks/runtimes/chains.h"
#include "lib/runtime/chain/walkers.h"

static void add_if_unwalked(struct stacks *stacks, const struct process_runtime *own)
{
    vector_for_each(&stacks->chains, chain) {
        if (chains_find_runtime(stacks, chain) == own)
            return;
    }
    if (chains_is_loaded(stacks, own))
        vector_push(&stacks->chains, chains_empty(own));
}

/* Where the native walk ended early, only the runtime's walker can say that it is not beyond. */
static bool may_be_beyond(const struct stacks *stacks, const struct chain *chain)
{
    const struct process_runtime *own = chains_find_runtime(stacks, chain);

    return stacks_native_loss(stacks) && own && own->entered_at &&
           (!chain->was_walked || chain->status != RUNTIME_COMPLETE);
}

/* A runtime that is only loaded says nothing of the thread, even if it cannot be read. */
static void keep_those_running(struct stacks *stacks)
{
    for (size_t i = stacks->chains.count; i-- > 0;) {
        struct chain *chain = &stacks->chains.items[i];

        if (chain->frames.count > 0 || chain->status == RUNTIME_AMBIGUOUS)
            continue;
        if (chains_is_running(stacks, chain) || may_be_beyond(stacks, chain)) {
            chain->status = chain->status ?: RUNTIME_UNREADABLE;
        } else {
            vector_deinit(&chain->frames);
            vector_remove(&stacks->chains, i, 1);
        }
    }
}

/* With no anchor and no loop, nothing tells where a run lies among another chain's. */
static void cut_unplaced_runs(const struct stacks *stacks, struct chain *chain)
{
    vector_for_each(&chain->frames, frame) {
        if (frame->anchor)
            return;
    }

    size_t kept = 0;
    for (size_t loops = chains_count_loops(stacks, chain); loops > 0 && kept < chain->frames.count;)
        loops -= chain->frames.items[kept++].ends_run != 0;
    if (kept < chain->frames.count)
        chain->status = chain->status ?: RUNTIME_UNREADABLE;
    chain->frames.count = kept;
}

static void reconcile(struct stacks *stacks)
{
    keep_those_running(stacks);
    vector_for_each(&stacks->chains, chain) {
        if (chain->frames.count < stacks_count_runtime_frames(stacks))
            cut_unplaced_runs(stacks, chain);
    }
}

/* A given stack may stand for any number of events, so an incident would not show how many. */
static bool is_missing_for_good(const struct stacks *stacks, const struct chain *chain)
{
    return stacks->origin == STACKS_GIVEN && chain->frames.count == 0 &&
           !stacks_native_loss(stacks) && chains_count_loops(stacks, chain) > 0;
}

void chain_checks_apply(struct stacks *stacks)
{
    enum loss_reason loss = stacks->loss;

    vector_for_each(&stacks->process->runtimes, own)
        add_if_unwalked(stacks, own);

    vector_for_each(&stacks->chains, chain) {
        struct runtime_stacks view = chains_view(stacks, chain);

        /* A hosted walker's frames have no place among the native ones until they are checked. */
        if (view.attachment)
            chain->status = runtimes[chain->runtime]->check(&view);
        else if (chain_walker_of(chain->runtime))
            chain->frames.count = 0;
        if (chain->status == RUNTIME_AMBIGUOUS) {
            chain->frames.count = 0;
            loss = runtime_words[chain->runtime].ambiguous;
        } else if (is_missing_for_good(stacks, chain)) {
            loss = loss ?: runtime_words[chain->runtime].cut_short;
        }
    }

    stacks->loss = loss;
    if (stacks->chains.count > 1)
        reconcile(stacks);
}
