/*
 * What BPF must know of one process to explain the waits that its runtimes cause: those for an
 * interpreter's global lock, and those for a garbage collector. Plain data, for BPF and the
 * collector. A runtime fills in the parts that apply to it.
 *
 * Neither kind of lock says where it keeps its holder, since that moves between patch releases. BPF
 * finds the place when a thread first waits.
 */
#pragma once

#include "lib/runtime/thread_local.h"
#include "lib/unwind/range.h"

/*
 * A lock whose waiters share one condition variable. Just before that variable, it has a pointer
 * to the state of the thread that took it last, and then whether it is still taken.
 */
struct shared_lock_watch {
    /* Every futex in this memory is the lock's. */
    struct code_range memory;
    /* The offset of pthread_self() in a thread's state. */
    uint64_t state_thread;
};

/*
 * A lock whose waiters link themselves into a list. Shortly before the list's head, it has a
 * pointer to the thread that holds it. Each group of threads has a lock of its own.
 */
struct queued_lock_watch {
    struct thread_local_place context;
    /* Offsets: of the thread in its context, and of the rest in the thread. */
    uint16_t context_thread;
    uint16_t thread_link;
    uint16_t thread_group;
    /* Of a word that is 0 while the thread has no native thread to wait in. */
    uint16_t thread_native;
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
