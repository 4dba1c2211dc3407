/* Names the frames of suspended coroutines, and keeps one process's decoded code objects. */
#pragma once

#include "lib/runtime/python/asyncio/heap.h"
#include "lib/runtime/tasks.h"

/* Members of a _PyInterpreterFrame, which the layout calls frame_position and frame_copy_index. */
struct frame_place {
    uint64_t position;
    uint64_t copy_index;
};

/* A zeroed one is empty. */
struct asyncio_functions {
    /* By the code object's address. */
    struct map known;
    size_t bytes;
    uint64_t reading_number;
    struct python_walk *walk;
    struct buffer compiled_name, compiled_module;
};

void asyncio_functions_deinit(struct asyncio_functions *functions);

/* Call it before each reading. */
void asyncio_functions_begin(struct asyncio_functions *functions, const struct heap *heap);

/* The result's strings last until the next call. Returns false if that is no code object. */
bool asyncio_functions_describe(struct asyncio_functions *functions, uint64_t code,
                                struct frame_place place, struct task_frame *result);

/* For a coroutine of Cython's, which has no frame. The module stands in for the file. */
bool asyncio_functions_describe_compiled(struct asyncio_functions *functions, uint64_t names,
                                         struct task_frame *result);
