/*
 * Tells whether the CPU is serving an interrupt. No BPF helper reports that, so this reads the
 * kernel's preemption count. It finds the count at an offset from the run queue, because not every
 * kernel lists its variables in kallsyms.
 */
#pragma once

#include "bpf/targets.h"

#define SERVING_SOFTIRQ 0x100
/* This bit is ignored: it asks for a reschedule, or is not ours to read. */
#define COUNT_TOP_BIT 0x80000000U

enum interrupt_context {
    CONTEXT_TASK,
    CONTEXT_INTERRUPT,
    CONTEXT_UNKNOWN,
};

/* The count has been seen to be laid out in another way than the collector thought. */
bool doubts_preemption_count;

static __always_inline uint32_t preemption_count(struct task_struct *current)
{
    const char *place =
        (const char *)BPF_CORE_READ(current, se.cfs_rq, rq) + settings.preemption_count_offset;
    uint32_t count = 0;

    if (bpf_core_type_exists(struct pcpu_hot))
        count = BPF_CORE_READ((const struct pcpu_hot *)place, preempt_count);
    else
        bpf_probe_read_kernel(&count, sizeof(count), place);
    return count & ~COUNT_TOP_BIT;
}

static __always_inline bool has_preemption_count(struct task_struct *current)
{
    return settings.hard_interrupt_bit && bpf_core_field_exists(current->se.cfs_rq) &&
           !doubts_preemption_count;
}

static __always_inline enum interrupt_context interrupt_context(struct task_struct *current)
{
    if (!has_preemption_count(current))
        return CONTEXT_UNKNOWN;

    uint32_t count = preemption_count(current);
    return count >> settings.hard_interrupt_bit || (count & SERVING_SOFTIRQ) ? CONTEXT_INTERRUPT
                                                                             : CONTEXT_TASK;
}

/* Call from a hard interrupt. */
static __always_inline void check_interrupt_context(struct task_struct *current)
{
    if (has_preemption_count(current) &&
        preemption_count(current) >> settings.hard_interrupt_bit != 1)
        doubts_preemption_count = true;
}
