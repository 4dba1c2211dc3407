/*
 * Finds the shared lock (lib/runtime/watch.h) that the current thread waits for or holds. A lock is
 * known by the address at which it keeps its holder.
 */
#pragma once

#include "bpf/user_word.h"

#define INTERPRETER_LIMIT 1024

/* From a lock's holder to the variable that its waiters share, and to the lock's end. */
#define SHARED_LOCK_CONDITION 24
#define SHARED_LOCK_SWITCH_CONDITION 112
#define SHARED_LOCK_END 200

/*
 * musl's condition variable points to its newest waiter. A waiter is a record on its thread's
 * stack, which begins with a pointer to the next newer one, and has a futex of its own.
 */
#define MUSL_NEWEST_WAITER 8
#define MUSL_WAITER_FUTEX 20
#define MUSL_WAITER_VALUE 2
#define MUSL_WAITER_REACH 1024
/* How many may come between a thread's joining them and its going to sleep. */
#define MUSL_NEWER_LIMIT 8

/* How far above a thread's stack pointer to believe the anchor of a state that another made. */
#define BORROWED_ANCHOR_REACH (1U << 20)

struct lock_search {
    const struct shared_lock_watch *lock;
    uint64_t interpreter;
    /* The futex of a wait, and with musl its variable's newest waiter. Both are 0 for a holder. */
    uint64_t futex;
    uint64_t waiter;
    /* Of a holder. */
    uint64_t thread_pointer;
    uint64_t stack_pointer;
    uint64_t found;
};

static __always_inline bool is_awaited(const struct lock_search *search, uint64_t holder)
{
    uint64_t waiter = search->waiter;
    uint64_t newest = holder + MUSL_NEWEST_WAITER;

    if (!waiter)
        return search->futex - holder < SHARED_LOCK_END;
    return read_user_word(newest + SHARED_LOCK_CONDITION) == waiter ||
           read_user_word(newest + SHARED_LOCK_SWITCH_CONDITION) == waiter;
}

static __always_inline bool is_held(const struct lock_search *search, uint64_t holder)
{
    const struct shared_lock_watch *lock = search->lock;
    uint64_t state = (uint32_t)read_user_word(holder + ARCH_WORD) == 1 ? read_user_word(holder) : 0;
    if (!state)
        return false;

    bool is_own = read_user_word(state + lock->state_thread) == search->thread_pointer;
    uint64_t anchor = lock->state_anchor ? read_user_word(state + lock->state_anchor) : state;
    if (anchor - state < lock->state_size)
        return is_own;

    /* A thread's control block lies directly above its stack, except in the first thread. */
    uint64_t sp = search->stack_pointer;
    return anchor >= sp && (anchor < search->thread_pointer || search->thread_pointer < sp) &&
           (is_own || anchor - sp < BORROWED_ANCHOR_REACH);
}

static long try_lock(uint32_t index, struct lock_search *search)
{
    const struct shared_lock_watch *lock = search->lock;
    uint64_t holder = search->interpreter + lock->holder;

    if (search->futex ? is_awaited(search, holder) : is_held(search, holder)) {
        search->found = holder;
        return 1;
    }

    search->interpreter =
        lock->interpreters ? read_user_word(search->interpreter + lock->interpreter_next) : 0;
    return !search->interpreter;
}

static __always_inline uint64_t search_locks(struct lock_search *search)
{
    const struct shared_lock_watch *lock = search->lock;

    search->interpreter =
        lock->interpreters ? read_user_word(lock->interpreters) : lock->memory.begin;
    if (search->interpreter)
        bpf_loop(INTERPRETER_LIMIT, try_lock, search, 0);
    return search->found;
}

static __always_inline uint64_t user_stack_pointer(const arch_registers *registers)
{
    uint64_t sp = 0;

    bpf_probe_read_kernel(&sp, sizeof(sp), &registers->ARCH_SP_MEMBER);
    return sp;
}

/* For a thread that is in a futex wait. 0 if that is no such lock's. */
static __noinline uint64_t find_awaited_shared_lock(const struct shared_lock_watch *lock,
                                                    const arch_registers *registers)
{
    struct lock_search search = {lock, .futex = arch_system_call_argument(registers, 0)};

    if ((uint32_t)arch_system_call_argument(registers, 2) == MUSL_WAITER_VALUE &&
        search.futex - user_stack_pointer(registers) < MUSL_WAITER_REACH) {
        uint64_t newer = search.futex - MUSL_WAITER_FUTEX;

        for (int i = 0; newer && i <= MUSL_NEWER_LIMIT; i++) {
            search.waiter = newer;
            newer = read_user_word(newer);
        }
    }
    return search.futex ? search_locks(&search) : 0;
}

/* 0 if the current task holds none. */
static __noinline uint64_t find_held_shared_lock(const struct shared_lock_watch *lock,
                                                 struct task_struct *task)
{
    struct lock_search search = {
        lock,
        .thread_pointer = arch_thread_pointer(task),
        .stack_pointer = user_stack_pointer((const arch_registers *)bpf_task_pt_regs(task)),
    };

    return search_locks(&search);
}
