/* What V8's reader keeps about one process. */
#pragma once

#include "lib/runtime/reader.h"
#include "lib/runtime/v8/layout.h"
#include "lib/runtime/v8/scripts.h"

#define V8_THREAD_LIMIT 64

/* The number of a script, and how many older ones have been collected. */
struct v8_stock {
    uint64_t newest;
    uint64_t gone_count;
};

/* Each thread has its own isolate, which numbers its own scripts. */
struct v8_thread {
    uint32_t tid;
    /* The root register, and the address of the root that lists the scripts. 0 until found. */
    uint64_t roots;
    uint64_t script_list;
    struct v8_stock stock;
};

struct v8_process {
    /* Its addresses are the process's. */
    struct v8_facts facts;
    struct v8_scripts scripts;

    struct v8_thread threads[V8_THREAD_LIMIT];
    /* How many have had a place. The oldest gives up its place to a new one. */
    size_t thread_count;
    uint64_t replaced_until;
};

/* As in struct stepper_reader. */
uint64_t v8_find_replacement(void *notes, struct remote *remote, struct thread_frames found);
bool v8_describe(void *notes, struct remote *remote, const struct stepped_frame *frame,
                 struct runtime_function *function);
