/* Where a thread-local variable is, in any thread. Plain data, for BPF and the host. */
#pragma once

#include <stdint.h>

enum thread_local_model {
    /* It lies `offset` from the thread pointer. */
    THREAD_LOCAL_FIXED,
    /* The same, after adding the word at `entry`, which the loader has set. */
    THREAD_LOCAL_INDIRECT,
    /* `entry` has a module's number, and then an offset in the thread's block for that module. */
    THREAD_LOCAL_MODULE,
};

struct thread_local_place {
    uint32_t model;
    /* For a module: the size of an entry in the C library's vector of a thread's blocks. */
    uint32_t vector_stride;
    uint64_t entry;
    uint64_t offset;
};

/* The variable's address in the thread with that thread pointer. `read` reads a word. */
#define THREAD_LOCAL_ADDRESS(place, thread_pointer, read) \
    ((place)->offset + \
     ((place)->model == THREAD_LOCAL_MODULE \
          ? read(read((thread_pointer) + ARCH_THREAD_VECTOR) + \
                 read((place)->entry) * (place)->vector_stride) + \
                read((place)->entry + ARCH_WORD) \
          : (thread_pointer) + \
                ((place)->model == THREAD_LOCAL_INDIRECT ? read((place)->entry) : 0)))
