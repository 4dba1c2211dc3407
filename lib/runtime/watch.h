/*
 * What BPF must know of one process to explain the waits that its runtimes cause: those for an
 * interpreter's global lock, and those for a garbage collector. Plain data, for BPF and the
 * collector. A runtime fills in the parts that apply to it.
 */
#pragma once

#include "lib/runtime/thread_local.h"
#include "lib/unwind/range.h"

/*
 * A lock whose waiters share one condition variable. Just before that variable, it has its holder:
 * a pointer to the state of the thread that took it last, and then whether it is still taken.
 */
struct shared_lock_watch {
    /* Every futex in this memory is a lock's. */
    struct code_range memory;
    /* The address of the head of a list of interpreters that each have a lock, or 0. */
    uint64_t interpreters;
    uint16_t interpreter_next;
    /* Its offset in an interpreter, or with no list, in the memory. */
    uint16_t holder;
    /* The offset of pthread_self() in a state. That is of the thread that made the state. */
    uint16_t state_thread;
    /*
     * Of a pointer into the stack of the thread that is running the state, or 0. In an idle state
     * it points into the state's first `state_size` bytes.
     */
    uint16_t state_anchor;
    uint16_t state_size;
};

/*
 * A lock whose waiters link themselves into a list. Shortly before the list's head, it has a
 * pointer to the thread that holds it. Each group of threads has a lock of its own. Where in a
 * group that lies moves between patch releases, so BPF searches for it.
 */
struct queued_lock_watch {
    struct thread_local_place context;
    /* Offsets: of the thread in its context, and of the rest in the thread. */
    uint16_t context_thread;
    uint16_t thread_link;
    uint16_t thread_group;
    /* Of a word that is 0 while the thread has no native thread to wait in. */
    uint16_t thread_native;
    /*
     * Both are 0 unless a thread may be put in the list while it is asleep. They are the offsets of
     * pthread_self() in what that word points to, and of a group's 32-bit serial number.
     */
    uint16_t native_self;
    uint16_t group_number;
};

struct collector_watch {
    /* The addresses of a byte that is set during a pause, and of a 32-bit count of collections. */
    uint64_t pause_flag;
    uint64_t count;
};

struct runtime_watch {
    struct shared_lock_watch shared_lock;
    struct queued_lock_watch queued_lock;
    struct collector_watch collector;
};
