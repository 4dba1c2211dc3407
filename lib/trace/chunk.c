#include "lib/trace/chunk.h"

/* Left free for the reason in a mark. */
#define SPARE_DATA 256

void trace_chunk_deinit(struct trace_chunk *chunk)
{
    vector_deinit(&chunk->events);
    vector_deinit(&chunk->data);
}

void trace_chunk_clear(struct trace_chunk *chunk)
{
    chunk->events.count = 0;
    chunk->data.count = 0;
}

/* An event's `data` is the offset of its bytes, whose number stands just before them. */
static inline void append(struct trace_chunk *chunk, const struct trace_event *event,
                          const void *data, size_t size)
{
    uint32_t stored_size = (uint32_t)size;

    vector_push(&chunk->events, *event);
    struct trace_event *added = &chunk->events.items[chunk->events.count - 1];

    added->data = 0;
    if (size > 0) {
        buffer_append_value(&chunk->data, stored_size);
        added->data = (uint32_t)chunk->data.count;
        buffer_append(&chunk->data, data, size);
    }
}

bool trace_chunk_add(struct trace_chunk *chunk, struct trace_event event, const void *data,
                     size_t size)
{
    if (chunk->events.count >= TRACE_CHUNK_EVENT_LIMIT ||
        (size > 0 && chunk->data.count + size > TRACE_CHUNK_DATA_LIMIT))
        return false;

    append(chunk, &event, data, size);
    return true;
}

void trace_chunk_offer(struct trace_chunk *chunk, struct trace_overflow *overflow,
                       const struct trace_event *event, const void *data, size_t size)
{
    if (chunk->events.count + 1 < TRACE_CHUNK_EVENT_LIMIT &&
        (size == 0 || chunk->data.count + size + SPARE_DATA < TRACE_CHUNK_DATA_LIMIT)) {
        append(chunk, event, data, size);
        return;
    }

    overflow->first = overflow->count > 0 ? MINIMUM(overflow->first, event->time) : event->time;
    overflow->last = MAXIMUM(overflow->last, event->time);
    overflow->count += trace_chunk_events_in(event);
}

void trace_chunk_mark(struct trace_chunk *chunk, struct trace_overflow overflow, const char *reason)
{
    struct trace_event event = {overflow.first, overflow.last - overflow.first, overflow.count,
                                .cpu = TRACE_NO_CPU, .kind = TRACE_LOST};

    if (overflow.count > 0)
        trace_chunk_add(chunk, event, reason, strlen(reason) + 1);
}

struct cursor trace_chunk_data(const struct trace_chunk *chunk, const struct trace_event *event)
{
    if (event->data == 0)
        return cursor_over(NULL, 0);

    struct cursor data = cursor_at(cursor_over(chunk->data.items, chunk->data.count),
                                   event->data - sizeof(uint32_t));
    uint32_t size = cursor_u32(&data);
    return cursor_split(&data, size);
}

/* Merges two sorted runs that adjoin. They mostly overlap little, and only that part is moved. */
static void merge(struct trace_event *events, size_t middle, size_t end, struct trace_event *spare)
{
    size_t place = middle;

    while (place > 0 && events[place - 1].time > events[middle].time)
        place--;

    size_t left_count = middle - place;
    if (left_count == 0)
        return;

    memcpy(spare, events + place, left_count * sizeof(*events));
    for (size_t left = 0, right = middle; left < left_count; place++) {
        bool takes_right = right < end && events[right].time < spare[left].time;

        events[place] = takes_right ? events[right++] : spare[left++];
    }
}

/* qsort need not be stable, and gains nothing from events that are nearly in order. */
void trace_chunk_sort(struct trace_chunk *chunk)
{
    size_t count = chunk->events.count;
    AUTO_FREE struct trace_event *spare = memory_resize(NULL, count + 1, sizeof(*spare));

    for (size_t width = 1; width < count; width *= 2) {
        for (size_t first = 0; first + width < count; first += 2 * width)
            merge(chunk->events.items + first, width, MINIMUM(2 * width, count - first), spare);
    }
}
