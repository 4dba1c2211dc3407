/* Reads the chain of awaits of one task, and confirms that it did not change meanwhile. */
#pragma once

#include "lib/runtime/python/asyncio/functions.h"
#include "lib/runtime/python/asyncio/loops.h"

/* One object in a chain. It has no padding, so that chains compare as bytes. */
struct chain_link {
    uint64_t object;
    /* For a coroutine of Cython's, its name. It is 0 for an object that has no frame to show. */
    uint64_t code;
    /* Both are 0 unless it is one of CPython's generators. */
    uint64_t frame;
    struct frame_place place;
};

/* Root first. */
struct chain {
    VECTOR_FIELDS(struct chain_link);
    /* The future that will wake the task, or 0. */
    uint64_t waiter;
};

/* What is kept between the readings of one process. */
struct chain_reader {
    /* Set these two before each reading. */
    struct heap *heap;
    const struct running_loops *loops;

    struct asyncio_functions functions;
    struct chain first, again;
    struct heap_key loop_key, coroutine_key, waiter_key, transport_key;

    /* The last reading in which a task changed while it was read. */
    uint64_t last_torn;
    /* The process has a task whose size is not that of this version's. */
    bool has_unknown_task;
};

void chain_reader_init(struct chain_reader *reader);
void chain_reader_deinit(struct chain_reader *reader);

/* A task_slot_reader. The context is a chain_reader, and the slot is the address of a task. */
enum task_state chain_read_task(void *context, struct task_reading *reading, uint64_t task,
                                enum wait_cause *cause);

/* The same, where the slot is the address of a weak reference to a task. */
enum task_state chain_read_referent(void *context, struct task_reading *reading, uint64_t reference,
                                    enum wait_cause *cause);
