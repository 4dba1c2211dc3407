/*
 * Samples time off the CPU. A switch-out only notes the time. The switch-in knows how long the wait
 * was, decides, and takes the kernel stack. The user stack is added once the task has resumed,
 * since only then is its memory there to read.
 */
#pragma once

#include "bpf/capture.h"
#include "bpf/counts.h"
#include "bpf/thinning.h"

/* Of the sample in a CPU's CAPTURE_WAIT scratch. Any switch ends BEGUN, so it is the current
 * task's. */
enum wait_stage {
    STAGE_EMPTY,
    STAGE_BEGUN,
    STAGE_FINISHING,
};

struct wait_slot {
    uint64_t stage;
    uint64_t run_delay;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct wait_slot);
} wait_slots SEC(".maps");

/* The scheduler adds to a task's time on run queues only after the switch's tracepoint. */
static __always_inline struct sample_record *complete_span(const struct wait_slot *slot)
{
    uint32_t context = CAPTURE_WAIT;
    struct capture_scratch *scratch = bpf_map_lookup_elem(&scratch_space, &context);
    struct task_struct *task = bpf_get_current_task_btf();
    if (!scratch)
        return NULL;

    scratch->record.wait.runnable_time = task->sched_info.run_delay - slot->run_delay;
    return &scratch->record;
}

static __noinline void send_without_user_stack(struct sample_record *record, uint32_t context)
{
    if (!(record->flags & SAMPLE_KERNEL_THREAD))
        record->flags |= SAMPLE_MISSED_USER_STACK;
    send_sample(context);
}

static __noinline void sample_wait(struct wait_slot *slot, struct task_struct *task,
                                   struct thread_notes *notes, uint64_t since, uint64_t value)
{
    /* Older kernels have a hook only where schedule() returns, which these never come to. */
    bool will_resume = slot->stage == STAGE_EMPTY && !has_never_run(task) &&
                       (settings.sees_every_resumption || !notes->bypasses_schedule);
    uint32_t context = will_resume ? CAPTURE_WAIT : CAPTURE_SCHEDULER;
    struct capture_scratch *scratch = capture_begin(context, task, notes->pid, SOURCE_WAIT, value);
    if (!scratch)
        return;

    struct sample_record *record = &scratch->record;
    record->wait = (struct wait_span){notes->began,     since,       0, notes->wakeup_value,
                                      record->task.tid, notes->state};
    __sync_fetch_and_add(&counters.waits_taken, 1);
    if (has_never_run(task)) {
        record->flags |= SAMPLE_NEW_THREAD;
        send_sample(context);
        return;
    }

    capture_sleeping_stack(scratch, task);
    if (will_resume)
        *slot = (struct wait_slot){STAGE_BEGUN, notes->run_delay};
    else
        send_without_user_stack(record, context);
}

static __always_inline void switch_in(struct wait_slot *slot, struct task_struct *task,
                                      uint64_t now)
{
    struct thread_notes *notes = find_notes(task);
    if (!notes)
        return;
    if (notes->since == SINCE_UNKNOWN)
        adopt(notes, task, has_never_run(task));

    uint64_t since = __sync_lock_test_and_set(&notes->since, SINCE_RUNNING);
    if (since <= SINCE_RUNNING || since >= now)
        return;

    uint64_t value = thin(&notes->phase, now - since, controls.wait_threshold);
    if (value || notes->wakeup_value)
        sample_wait(slot, task, notes, since, value);
}

static __always_inline uint32_t reason_for(uint32_t state)
{
    if (state == WAIT_RUNNABLE)
        return SWITCH_PREEMPTED;
    return state == WAIT_IO ? SWITCH_IO : SWITCH_VOLUNTARY;
}

static __always_inline void switch_out(struct task_struct *task, uint64_t now, bool is_preempted,
                                       uint32_t task_state)
{
    struct thread_notes *notes =
        is_cpu_excluded(bpf_get_smp_processor_id()) ? NULL : find_notes(task);
    if (!notes) {
        if (settings.takes_counts)
            count_turn(0, now, SWITCH_VOLUNTARY, 0);
        return;
    }

    uint64_t run_delay = task->sched_info.run_delay;
    uint32_t state = wait_state_of(task, is_preempted || task_state == TASK_RUNNING);
    if (settings.takes_counts)
        count_turn(notes->pid, now, reason_for(state), run_delay - notes->run_delay);

    notes->began = now;
    notes->run_delay = run_delay;
    notes->wakeup_value = 0;
    notes->state = state;
    notes->bypasses_schedule = is_preempted;
    __asm__ volatile("" ::: "memory");
    notes->since = task_state & TASK_DEAD ? SINCE_RUNNING : now;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(follow_switch, bool is_preempted, struct task_struct *previous,
             struct task_struct *next, unsigned int previous_state)
{
    uint32_t zero = 0;
    struct wait_slot *slot = bpf_map_lookup_elem(&wait_slots, &zero);
    if (!slot || !controls.known_until)
        return 0;

    uint64_t now = bpf_ktime_get_ns();
    if (slot->stage == STAGE_BEGUN) {
        struct sample_record *record = complete_span(slot);
        if (record)
            send_without_user_stack(record, CAPTURE_WAIT);
        slot->stage = STAGE_EMPTY;
    }

    switch_out(previous, now, is_preempted, previous_state);
    if (settings.takes_waits)
        switch_in(slot, next, now);
    return 0;
}

static __always_inline int finish_wait(void)
{
    uint32_t zero = 0;
    struct wait_slot *slot = bpf_map_lookup_elem(&wait_slots, &zero);

    if (!slot || slot->stage != STAGE_BEGUN ||
        __sync_val_compare_and_swap(&slot->stage, STAGE_BEGUN, STAGE_FINISHING) != STAGE_BEGUN)
        return 0;

    complete_span(slot);
    capture_finish(CAPTURE_WAIT);
    slot->stage = STAGE_EMPTY;
    return 0;
}

/* The collector loads whichever of these two the kernel has. */
SEC("tp_btf/sched_exit_tp")
int follow_resumption(void *context)
{
    return finish_wait();
}

SEC("fexit/schedule")
int follow_schedule(void *context)
{
    return finish_wait();
}

SEC("tp_btf/sched_waking")
int BPF_PROG(follow_waking, struct task_struct *task)
{
    struct thread_notes *notes = bpf_task_storage_get(&threads, task, NULL, 0);
    if (!notes || notes->since <= SINCE_RUNNING || notes->state == WAIT_RUNNABLE ||
        notes->wakeup_value)
        return 0;

    struct task_struct *waker = bpf_get_current_task_btf();
    uint64_t value =
        thin(&notes->waker_phase, bpf_ktime_get_ns() - notes->began, controls.wait_threshold);
    uint32_t pid = value ? target_pid(waker) : 0;
    struct capture_scratch *scratch =
        value ? capture_begin(CAPTURE_SCHEDULER, waker, pid, SOURCE_WAKER, 0) : NULL;
    if (!scratch)
        return 0;

    notes->wakeup_value = value;
    scratch->record.wait = (struct wait_span){.id = notes->began, .tid = visible_id(task)};
    __sync_fetch_and_add(&counters.waits_taken, 1);
    capture_kernel_stack(scratch, ctx);
    if (pid)
        capture_finish(CAPTURE_SCHEDULER);
    else
        send_sample(CAPTURE_SCHEDULER);
    return 0;
}
