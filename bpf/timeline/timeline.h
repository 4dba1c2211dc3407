/* Sends timeline events to the collector, and counts the events that do not fit in the ring. */
#pragma once

#include "bpf/shared.h"
#include "bpf/targets.h"

/* Each wake-up of the collector costs an interrupt. */
#define WAKEUP_INTERVAL 1000000

/* By CPU, since the collector last looked. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, uint32_t);
    __type(value, struct lost_events);
} lost_events SEC(".maps");

uint64_t next_wakeup;

/* Global, so that the verifier checks it once. */
__noinline int timeline_count_lost(uint64_t time)
{
    uint32_t cpu = bpf_get_smp_processor_id();
    struct lost_events *lost = bpf_map_lookup_elem(&lost_events, &cpu);

    if (!lost) {
        bpf_map_update_elem(&lost_events, &cpu, &(struct lost_events){time, time}, BPF_NOEXIST);
        lost = bpf_map_lookup_elem(&lost_events, &cpu);
    }
    if (lost) {
        lost->last = time > lost->last ? time : lost->last;
        __sync_fetch_and_add(&lost->count, 1);
    }
    __sync_fetch_and_add(&counters.events_lost, 1);
    return 0;
}

static __always_inline uint64_t timeline_wakeup_flag(uint64_t time)
{
    if (time < next_wakeup || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < settings.ring_size / 8)
        return BPF_RB_NO_WAKEUP;

    next_wakeup = time + WAKEUP_INTERVAL;
    return BPF_RB_FORCE_WAKEUP;
}

/* `size` includes the event's data, which follows the record. */
static __always_inline void timeline_send(struct event_record *record, uint64_t size)
{
    record->type = RECORD_EVENT;
    record->event.cpu = (uint16_t)bpf_get_smp_processor_id();
    if (bpf_ringbuf_output(&ring, record, size, timeline_wakeup_flag(record->event.time)))
        timeline_count_lost(record->event.time);
}
