/* What the switch hook keeps for each CPU. */
#pragma once

#include "bpf/sched/counts.h"
#include "bpf/sched/rivals.h"
#include "bpf/sched/switch_clock.h"

struct wait_slot {
    /* The task that the last switch that we saw went to. The collector reads it, so it is first. */
    int running;
    /* Whether that is a target. Set only when no waits are taken. */
    bool runs_target;
    struct switch_clock clock;

    /* The CPU's CAPTURE_WAIT scratch holds a sample. Any switch ends that, so it is the current
     * task's. */
    bool is_begun;
    /* The doorbell was rung at the last switch. */
    bool has_rung;
    uint64_t run_delay;
    /* Of its user code, at the switch-in. */
    uint64_t pc;
    uint64_t sp;

    struct turn turn;
    struct rivals rivals;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct wait_slot);
} wait_slots SEC(".maps");
