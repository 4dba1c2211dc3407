#include "daemon/collector/pipeline/slice_events.h"

#include "daemon/collector/pipeline/slices.h"
#include "lib/profile/builder.h"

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

void timeline_add(struct slice *slice, struct trace_event event, const void *data, size_t size)
{
    if (slice && slice->timeline.is_taken)
        trace_chunk_offer(&slice->timeline.chunk, &slice->timeline.dropped, event, data, size);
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

void timeline_seal(struct slice *slice)
{
    trace_chunk_mark(&slice->timeline.chunk, slice->timeline.dropped, loss_text(LOSS_PROFILE_FULL));
}

void timeline_fold(struct slice *first, const struct slice *second)
{
    struct trace_overflow lost = {first->begin, first->end};

    vector_for_each(&first->timeline.chunk.events, event)
        lost.count += trace_chunk_events_in(event);
    vector_for_each(&second->timeline.chunk.events, event)
        lost.count += trace_chunk_events_in(event);

    trace_chunk_deinit(&first->timeline.chunk);
    trace_chunk_mark(&first->timeline.chunk, lost, loss_text(LOSS_FRONT_END_BEHIND));
}
