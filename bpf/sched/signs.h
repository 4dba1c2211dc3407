/* Collects the signs of a wait's cause, from which the collector works that out. */
#pragma once

#include "bpf/sched/slots.h"
#include "bpf/sched/throttling.h"
#include "bpf/sched/watches.h"

/* Call for every wait as it begins, once its state is known. Returns as watch_switch_out. */
static __always_inline uint32_t signs_begin(struct task_struct *task, struct thread_notes *notes,
                                            uint64_t now)
{
    if (notes->state == WAIT_RUNNABLE) {
        notes->signs = SIGN_PREEMPTED;
        notes->cpu = task->thread_info.cpu;
        throttling_note(task, notes);
    } else {
        notes->signs = 0;
    }
    return may_be_watched(notes) ? watch_switch_out(task, notes, now) : 0;
}

/* For a task that is still in the call in which it waited. */
static __noinline void signs_add_call(struct wait_span *span, struct task_struct *task,
                                      const struct thread_notes *notes)
{
    const arch_registers *registers = call_registers(task);
    if (notes->signs & SIGN_PREEMPTED)
        return;

    if (arch_is_in_futex(registers)) {
        span->signs |= SIGN_FUTEX;
        if (!(span->signs & (SIGN_HOLDER_SAMPLED | SIGN_MADE_READY)))
            span->futex = arch_system_call_argument(registers, 0);
    } else if (arch_is_in_empty_poll(registers)) {
        span->signs |= SIGN_EMPTY_POLL;
    }
}

/* Says what kept a task from the CPU that it is being given. */
static __noinline void signs_add_rival(struct wait_span *span, struct task_struct *task,
                                       const struct thread_notes *notes, uint64_t now)
{
    bool was_preempted = notes->signs & SIGN_PREEMPTED;
    uint32_t cpu = was_preempted ? notes->cpu : bpf_get_smp_processor_id();
    uint32_t zero = 0;
    const struct wait_slot *slot = bpf_map_lookup_percpu_elem(&wait_slots, &zero, cpu);
    if (!slot)
        return;

    span->throttled_until = was_preempted ? span->id + throttled_since_note(task, notes)
                                          : end_of_last_throttling(task, now);

    uint64_t since = was_preempted ? span->id : now - time_on_run_queue(task);
    if (since < span->throttled_until)
        since = span->throttled_until;

    uint64_t moment =
        since < now ? since + ((now - since) >> 8) * (bpf_get_prandom_u32() & 255) : now;
    span->rival =
        rivals_find(&slot->rivals, moment,
                    cpu == bpf_get_smp_processor_id() ? slot->rivals.last : slot->rivals.current);
}

/* The same for a task that is still waiting for a CPU. */
static __noinline void signs_add_present_rival(struct wait_span *span, struct task_struct *task,
                                               const struct thread_notes *notes)
{
    uint32_t zero = 0;
    const struct wait_slot *slot =
        bpf_map_lookup_percpu_elem(&wait_slots, &zero, task->thread_info.cpu);

    span->rival = slot ? slot->rivals.current : RIVAL_NONE;
    if (is_throttled_now(task))
        span->throttled_until = UINT64_MAX;
    else if (notes->signs & SIGN_PREEMPTED)
        span->throttled_until = span->id + throttled_since_note(task, notes);
}
