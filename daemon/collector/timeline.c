#include "daemon/collector/timeline.h"

#include "daemon/collector/slices.h"
#include "lib/profile/builder.h"

/* Left free for the mark of what did not fit. */
#define SPARE_DATA 256

struct trace_event timeline_event_of(const struct sample_record *record, enum trace_kind kind)
{
    return (struct trace_event){
        .time = record->time,
        .value = record->value,
        .pid = record->task.pid,
        .tid = record->task.tid,
        .cpu = (uint16_t)record->cpu,
        .kind = (uint16_t)kind,
    };
}

static uint64_t events_in(const struct trace_event *event)
{
    return event->kind == TRACE_LOST ? event->value : 1;
}

void timeline_add(struct slice *slice, struct trace_event event, const void *data, size_t size)
{
    if (!slice || !slice->timeline.is_taken)
        return;

    struct trace_chunk *chunk = &slice->timeline.chunk;
    struct lost_events *dropped = &slice->timeline.dropped;
    if (chunk->events.count + 1 < TRACE_CHUNK_EVENT_LIMIT &&
        chunk->data.count + size + SPARE_DATA < TRACE_CHUNK_DATA_LIMIT) {
        trace_chunk_add(chunk, event, data, size);
        return;
    }

    dropped->first = dropped->count > 0 ? MINIMUM(dropped->first, event.time) : event.time;
    dropped->last = MAXIMUM(dropped->last, event.time);
    dropped->count += events_in(&event);
}

void timeline_add_total(struct slice *slice, struct profile_total total, struct trace_event event,
                        const void *data, size_t size)
{
    event.total = slice ? profile_add_total(slice->profile, total) : 0;
    timeline_add(slice, event, data, size);
}

void timeline_add_lost(struct slice *slice, struct trace_event event, enum loss_reason reason)
{
    event.kind = TRACE_LOST;
    timeline_add(slice, event, loss_text(reason), strlen(loss_text(reason)) + 1);
}

/* Meanwhile an event's `total` leads to the one before it. */
void timeline_add_waiting(struct slice *slice, uint32_t *chain, struct trace_event event,
                          const void *data, size_t size)
{
    size_t count = slice->timeline.chunk.events.count;

    event.total = *chain;
    timeline_add(slice, event, data, size);
    if (slice->timeline.chunk.events.count > count)
        *chain = (uint32_t)count + 1;
}

void timeline_give_total(struct slice *slice, uint32_t chain, uint32_t total)
{
    while (chain) {
        struct trace_event *event = &slice->timeline.chunk.events.items[chain - 1];

        chain = event->total;
        event->total = total;
    }
}

static void mark(struct slice *slice, struct lost_events lost, enum loss_reason reason)
{
    struct trace_event event = {lost.first, lost.last - lost.first, lost.count, .cpu = TRACE_NO_CPU,
                                .kind = TRACE_LOST};

    if (lost.count > 0)
        trace_chunk_add(&slice->timeline.chunk, event, loss_text(reason),
                        strlen(loss_text(reason)) + 1);
}

void timeline_seal(struct slice *slice)
{
    mark(slice, slice->timeline.dropped, LOSS_PROFILE_FULL);
}

void timeline_fold(struct slice *first, const struct slice *second)
{
    struct lost_events lost = {first->begin, first->end};

    vector_for_each(&first->timeline.chunk.events, event)
        lost.count += events_in(event);
    vector_for_each(&second->timeline.chunk.events, event)
        lost.count += events_in(event);

    trace_chunk_deinit(&first->timeline.chunk);
    mark(first, lost, LOSS_FRONT_END_BEHIND);
}
