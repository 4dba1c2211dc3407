/* Tells why a task waits from the innermost functions in its chain. */
#pragma once

#include <stdbool.h>

#include "lib/runtime/tasks.h"

/* A zeroed one has seen no frame. */
struct cause_search {
    enum wait_cause cause;
    bool is_over;
};

/*
 * Takes each frame, leaf first. Of the library functions that the chain ends with, the outermost
 * decides: Queue.join waits for a queue, although it does so through an Event.
 */
void cause_search_take(struct cause_search *search, const struct task_frame *frame);

/* Whether the frame is a method of asyncio's streams, which serve pipes as well as sockets. */
bool cause_is_stream_method(const struct task_frame *frame);
