/* What V8's reader keeps about one process. */
#pragma once

#include "lib/runtime/reader.h"
#include "lib/runtime/v8/layout.h"
#include "lib/runtime/v8/scripts.h"

#define V8_THREAD_LIMIT 64

/* The newest script that a thread has been seen in. Each thread's isolate numbers its own. */
struct v8_thread {
    uint32_t tid;
    uint64_t newest_script;
};

struct v8_process {
    /* Its addresses are the process's. */
    struct v8_facts facts;
    struct v8_scripts scripts;

    struct v8_thread threads[V8_THREAD_LIMIT];
    /* How many have had a place. The oldest gives up its place to a new one. */
    size_t thread_count;
    uint64_t epoch;
};

/* As in struct stepper_reader. */
uint64_t v8_read_epoch(void *notes, struct remote *remote, struct thread_frames found);
bool v8_describe(void *notes, struct remote *remote, const struct stepped_frame *frame,
                 struct runtime_function *function);
