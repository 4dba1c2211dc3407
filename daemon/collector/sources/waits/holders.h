/*
 * Keeps recent samples of the threads that held an interpreter's lock, for the waits that they
 * caused. bpf/sched/watches.h is the BPF half. Main thread only.
 */
#pragma once

#include "daemon/collector/stacks/stacks.h"
#include "lib/base/shares/holdings.h"

/* A zeroed one is empty. */
struct holders {
    /* By pid, a list of samples, oldest first. */
    struct map by_process;
    /* Their bytes, by tenant. */
    struct holdings sizes;
    uint64_t random;
};

/* Takes the stacks, which have SIGN_HOLDER and have not been to the pipeline. */
void holders_keep(struct holders *holders, struct stacks *holder);

/*
 * Returns a copy of one of the samples from during a wait, chosen by its value, or NULL. It lowers
 * the wait's `wakeup_value` by whatever that sample stands for before the lock was wanted.
 */
struct stacks *holders_choose(struct holders *holders, struct sample_record *wait);

void holders_sweep(struct holders *holders, uint64_t now);
