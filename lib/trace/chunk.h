/* The events of a stretch of time. One thread owns it. A zeroed one is empty. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/trace/event.h"

#define TRACE_CHUNK_EVENT_LIMIT (1U << 20)
#define TRACE_CHUNK_DATA_LIMIT (32U << 20)

struct trace_chunk {
    VECTOR(struct trace_event) events;
    struct buffer data;
};

void trace_chunk_deinit(struct trace_chunk *chunk);

/* Empties it, and keeps its memory. */
void trace_chunk_clear(struct trace_chunk *chunk);

/* Sets the event's `data`. Returns false if a limit leaves no room. */
bool trace_chunk_add(struct trace_chunk *chunk, struct trace_event event, const void *data,
                     size_t size);

/* Empty if the event has none. */
struct cursor trace_chunk_data(const struct trace_chunk *chunk, const struct trace_event *event);

/* By time. Events of one time keep their order. */
void trace_chunk_sort(struct trace_chunk *chunk);
