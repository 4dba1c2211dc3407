/*
 * A chunk holds the timeline events of one period, and their data. One thread owns it. A zeroed
 * chunk is empty.
 */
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

/* The events that found no room in a chunk. A zeroed one has none. */
struct trace_overflow {
    uint64_t first;
    uint64_t last;
    uint64_t count;
};

void trace_chunk_deinit(struct trace_chunk *chunk);

/* Empties it, and keeps its memory. */
void trace_chunk_clear(struct trace_chunk *chunk);

/* Sets the event's `data`. Returns false if a limit leaves no room. */
bool trace_chunk_add(struct trace_chunk *chunk, struct trace_event event, const void *data,
                     size_t size);

/* The same, but it keeps room for a mark of what does not fit, and counts that in `overflow`. */
void trace_chunk_offer(struct trace_chunk *chunk, struct trace_overflow *overflow,
                       const struct trace_event *event, const void *data, size_t size);

/* How many are lost with this one. */
static inline uint64_t trace_chunk_events_in(const struct trace_event *event)
{
    return event->kind == TRACE_LOST ? event->value : 1;
}

/* Appends one TRACE_LOST for them all, if there are any. */
void trace_chunk_mark(struct trace_chunk *chunk, struct trace_overflow overflow,
                      const char *reason);

/* Empty if the event has none. */
struct cursor trace_chunk_data(const struct trace_chunk *chunk, const struct trace_event *event);

/* By time. Events of one time keep their order. */
void trace_chunk_sort(struct trace_chunk *chunk);
