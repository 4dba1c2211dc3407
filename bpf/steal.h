/*
 * Detects stolen time, during which the hypervisor was not running this virtual CPU. The kernel
 * charges no task for that time, so smolder does not either.
 *
 * A timer that expires during stolen time fires as soon as the CPU runs again. Its sample is
 * therefore late, and KVM's count of stolen time has risen by about the same amount. Both signs are
 * required, because a sample is also late when the kernel has had interrupts disabled.
 */
#pragma once

#include "bpf/targets.h"

/* A timer that is on time still takes some tens of microseconds to reach us in a virtual machine.
 */
#define LEAST_STOLEN_DELAY 50000

/* KVM's count, as of this CPU's last timer sample. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, uint64_t);
} steal_readings SEC(".maps");

/* 0 unless the scheduler leaves stolen time out of tasks' CPU time. */
static __always_inline uint64_t read_steal(struct task_struct *current)
{
    struct rq *queue = NULL;

    if (!settings.steal_offset || !bpf_core_field_exists(current->se.cfs_rq) ||
        !bpf_core_field_exists(queue->prev_steal_time_rq))
        return 0;

    /* The scheduler's own copy is as old as the last tick. */
    queue = BPF_CORE_READ(current, se.cfs_rq, rq);
    const struct kvm_steal_time *fresh = (const void *)((char *)queue + settings.steal_offset);
    return BPF_CORE_READ(queue, prev_steal_time_rq) ? BPF_CORE_READ(fresh, steal) : 0;
}

/* How late the sample is, if the hypervisor made it so, and otherwise 0. Call it for every one. */
static __always_inline uint64_t stolen_delay(struct bpf_perf_event_data *event,
                                             struct task_struct *current)
{
    uint32_t zero = 0;
    uint64_t *last = bpf_map_lookup_elem(&steal_readings, &zero);
    uint64_t steal = read_steal(current);
    if (!last || steal - *last < LEAST_STOLEN_DELAY / 2)
        return 0;

    uint64_t stolen = steal - *last;
    *last = steal;

    const struct bpf_perf_event_data_kern *inner = (const void *)event;
    if (!bpf_core_field_exists(struct hrtimer, _softexpires))
        return 0;

    uint64_t due = BPF_CORE_READ(inner, event, hw.hrtimer._softexpires);
    uint64_t delay = bpf_ktime_get_ns() - due;
    return due && delay >= LEAST_STOLEN_DELAY && delay / 2 <= stolen ? delay : 0;
}
