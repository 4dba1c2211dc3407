/*
 * Makes the shim's rare work safe wherever the program allocates. A thread that has begun such work
 * takes no signal and is not sampled. One thread at a time may then enter, to change the tables.
 *
 * Nothing that runs inside calls the allocator or takes another lock, so no lock is held across a
 * fork. The kernel clears the gate in a child, however that was made.
 */
#pragma once

#include <signal.h>

#include "shim/heap/countdown.h"

#define GATE_WALKER_COUNT 64

/* Above 0 while the thread's allocations are not to be sampled. */
extern THREAD_LOCAL unsigned gate_muted;

struct interlude {
    sigset_t signals;
    int saved_errno;
};

/* Returns false if the thread is at such work already, or the shim cannot work in this process. */
bool gate_begin(struct interlude *interlude);
void gate_end(const struct interlude *interlude);

/* Call between those two. Returns false, without entering, if the process has no buffer. */
bool gate_enter(void);
void gate_leave(void);

/* Whether the buffer is this process's own, which it is not in the child of a vfork. */
bool gate_is_owner(void);

/* Also between those two. Returns the number of a walker that no other thread is using. */
unsigned gate_claim_walker(void);
void gate_release_walker(unsigned number);

/* Waits, for about a second at most, until the walks that are under way have finished. */
void gate_await_walkers(void);
