#include "daemon/collector/pipeline/slice_events.h"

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

void timeline_add(struct slice *slice, const struct trace_event *event, const void *data,
                  size_t size)
{
    if (slice && slice->keeps_events)
        trace_chunk_offer(&slice->events, &slice->dropped_events, event, data, size);
}

void timeline_add_total(struct slice *slice, struct profile_total total, struct trace_event event,
                        const void *data, size_t size)
{
    event.total = slice ? profile_add_total(slice->profile, total) : 0;
    timeline_add(slice, &event, data, size);
}

void timeline_add_lost(struct slice *slice, struct trace_event event, enum loss_reason reason)
{
    event.kind = TRACE_LOST;
    timeline_add(slice, &event, loss_text(reason), strlen(loss_text(reason)) + 1);
}

/* Meanwhile an event's `total` leads to the one before it. */
void timeline_add_waiting(struct slice *slice, uint32_t *chain, struct trace_event event,
                          const void *data, size_t size)
{
    size_t count = slice->events.events.count;

    event.total = *chain;
    timeline_add(slice, &event, data, size);
    if (slice->events.events.count > count)
        *chain = (uint32_t)count + 1;
}

void timeline_give_total(struct slice *slice, uint32_t chain, uint32_t total)
{
    while (chain) {
        struct trace_event *event = &slice->events.events.items[chain - 1];

        chain = event->total;
        event->total = total;
    }
}
