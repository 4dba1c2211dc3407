/*
 * Samples off-CPU time. A switch-out only records the time. The switch-in knows how long the wait
 * was, decides whether to sample it, and takes the kernel stack.
 *
 * The user stack can be read only after the task has resumed. A hook at that point would run at
 * every switch, and older kernels have no suitable one. So the switch-in raises an interrupt on its
 * own CPU, which is called ringing the doorbell. The interrupt arrives as soon as the scheduler
 * enables interrupts again, in the task that it has switched to.
 *
 * Under PREEMPT_RT that interrupt also wakes a kernel thread, which preempts the task at once. If
 * each of the resulting waits rang the doorbell again, the task would never run.
 */
#pragma once

#include "bpf/capture/capture.h"
#include "bpf/sched/signs.h"
#include "bpf/sched/thread_events.h"
#include "bpf/thinning.h"

/*
 * No interpreter starts up in less CPU time than this, and many other programs have ended by then.
 */
#define INTRODUCTION_RUN_TIME 2000000

#define BELL_PREEMPTION_LIMIT 2

/* For each CPU, an event that answers any output with an irq_work. Nothing reads what is written.
 */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} doorbells SEC(".maps");

/* The scheduler adds to a task's time on run queues only after the switch's tracepoint. */
static __always_inline void finish_wait(struct wait_slot *slot, bool has_same_stack)
{
    uint32_t context = CAPTURE_WAIT;
    struct capture_scratch *scratch = bpf_map_lookup_elem(&scratch_space, &context);
    struct task_struct *task = bpf_get_current_task_btf();

    slot->is_begun = false;
    if (!scratch)
        return;

    scratch->record.wait.runnable_time = task->sched_info.run_delay - slot->run_delay;
    if (scratch->record.wait.signs >= SIGN_WATCHED)
        check_for_collection(&scratch->record.wait, task, scratch->record.task.pid, true);
    else if (controls.watch_count && (scratch->record.wait.signs & SIGN_FUTEX))
        check_unwatched_wait(&scratch->record.wait, task, scratch->record.task.pid);
    if (has_same_stack) {
        capture_finish(CAPTURE_WAIT);
        if (controls.watch_count)
            watch_sample(CAPTURE_WAIT);
        return;
    }
    if (!(scratch->record.flags & SAMPLE_KERNEL_THREAD))
        scratch->record.flags |= SAMPLE_MISSED_USER_STACK;
    send_sample(CAPTURE_WAIT);
}

static __always_inline void read_position(struct task_struct *task, uint64_t *pc, uint64_t *sp)
{
    const arch_registers *registers = (const arch_registers *)bpf_task_pt_regs(task);

    bpf_probe_read_kernel(pc, sizeof(*pc), &registers->ARCH_PC_MEMBER);
    bpf_probe_read_kernel(sp, sizeof(*sp), &registers->ARCH_SP_MEMBER);
}

/* Whether the collector has a sample of a holder or of an earlier waker for a wait. */
static __always_inline bool has_culprit_waiting(const struct thread_notes *notes)
{
    return (notes->signs & SIGN_MADE_READY) && (notes->lock.held_value || notes->lock.waker);
}

/* Takes what is left of a thread's wait. Returns a sample that has been begun, if it is to have
 * one. */
static __always_inline struct capture_scratch *
end_wait(struct task_struct *task, struct thread_notes *notes, uint64_t end, uint64_t resuming_time)
{
    uint64_t since = notes->since;

    /* An atomic exchange is expensive, and the iterator claims only waits that it has listed. */
    if (notes->listed)
        since = __sync_lock_test_and_set(&notes->since, SINCE_RUNNING);
    else
        notes->since = SINCE_RUNNING;
    if (since <= SINCE_RUNNING || since >= end) {
        if (!resuming_time)
            return NULL;
        since = end;
    }

    if (may_be_watched(notes) || (notes->signs & SIGN_HOLDER_SAMPLED))
        watch_wait_end(task, notes, end);

    uint64_t value = thin(&notes->phase, end - since, controls.wait_threshold);
    struct capture_scratch *scratch =
        value || notes->wakeup_value || resuming_time || has_culprit_waiting(notes)
            ? capture_begin(CAPTURE_WAIT, task, notes->pid, SOURCE_WAIT, value)
            : NULL;
    if (!scratch)
        return NULL;

    struct sample_record *record = &scratch->record;
    record->time = end;
    record->wait.id = notes->began;
    record->wait.begin = since;
    record->wait.wakeup_value = notes->wakeup_value;
    record->wait.tid = record->task.tid;
    record->wait.state = notes->state;
    record->wait.signs = notes->signs;
    record->wait.wanted_since = notes->lock.wanted_since;
    record->wait.lock = (uint32_t)notes->lock.key;
    if (notes->signs & SIGN_MADE_READY) {
        record->wait.held_value = notes->lock.held_value;
        record->wait.waker = notes->lock.waker;
    }
    record->resuming_time = resuming_time;
    __sync_fetch_and_add(&counters.waits_taken,
                         value || notes->wakeup_value || record->wait.held_value);
    return scratch;
}

static __always_inline void switch_in(struct wait_slot *slot, struct task_struct *task,
                                      uint64_t now)
{
    struct thread_notes *notes = find_notes(task);

    slot->rivals.current = rival_of(task, notes);
    if (!notes)
        return;
    if (settings.takes_timeline && !is_cpu_excluded(bpf_get_smp_processor_id()))
        timeline_switch_in(task, notes, now);
    if (notes->since == SINCE_UNKNOWN)
        adopt(notes, task, has_never_run(task));

    bool is_timed = settings.takes_cpu && notes->state != WAIT_RUNNABLE &&
                    !(settings.excludes_cpus && is_cpu_excluded(bpf_get_smp_processor_id()));
    uint64_t resuming_time =
        is_timed ? turn_starts_resume(&notes->starts, now, controls.cpu_period) : 0;
    struct capture_scratch *scratch = end_wait(task, notes, now, resuming_time);
    if (!scratch)
        return;

    signs_add_rival(&scratch->record.wait, task, notes, now);
    if (has_never_run(task)) {
        scratch->record.flags |= SAMPLE_NEW_THREAD;
        send_sample(CAPTURE_WAIT);
        return;
    }

    signs_add_call(&scratch->record.wait, task, notes);
    capture_sleeping_stack(scratch, task);
    if (notes->bell_preemptions >= BELL_PREEMPTION_LIMIT) {
        scratch->record.flags |= SAMPLE_MISSED_USER_STACK;
        send_sample(CAPTURE_WAIT);
        return;
    }

    read_position(task, &slot->pc, &slot->sp);
    slot->run_delay = notes->run_delay;
    slot->is_begun = true;
}

/* A kernel may skip the hook, as some do for their own tasks. The wait's time is still known. */
static __noinline void end_unseen_wait(struct task_struct *task, struct thread_notes *notes,
                                       uint64_t end)
{
    struct capture_scratch *scratch = end_wait(task, notes, end, 0);
    if (!scratch)
        return;

    /* The hook is skipped only when the kernel switches away from a task of its own. */
    scratch->record.flags |= SAMPLE_UNSEEN;
    scratch->record.wait.rival = RIVAL_OUTSIDE;
    if (notes->signs & SIGN_PREEMPTED)
        scratch->record.wait.throttled_until = notes->began + throttled_since_note(task, notes);
    scratch->record.wait.runnable_time = task->sched_info.run_delay - notes->run_delay;
    send_sample(CAPTURE_WAIT);
}

/*
 * A process's first sample is how its runtime is detected, so that sample has none of the runtime's
 * frames. It must not be the sample of a long wait, so a zero-weight one is sent first.
 */
static __always_inline void introduce(struct task_struct *task, struct thread_notes *notes)
{
    struct capture_scratch *scratch = capture_begin(CAPTURE_WAIT, task, notes->pid, SOURCE_WAIT, 0);

    notes->introduced_as = (uint32_t)task->self_exec_id + 1;
    if (!scratch || (scratch->record.flags & SAMPLE_KERNEL_THREAD) ||
        find_walk_table(&scratch->record))
        return;

    scratch->record.flags |= SAMPLE_INTRODUCTION;
    scratch->record.wait.id = scratch->record.wait.begin = scratch->record.time;
    capture_finish(CAPTURE_WAIT);
}

/* Sends the stack of a task that is going to sleep, as the waker of threads that it made ready. */
static __always_inline void send_handover(struct task_struct *task,
                                          const struct thread_notes *notes, uint64_t now,
                                          uint32_t woken_count)
{
    struct capture_scratch *scratch =
        capture_begin(CAPTURE_WAIT, task, notes->pid, SOURCE_WAKER, 0);
    if (!scratch)
        return;

    scratch->record.wait.waker = handover_key(notes->pid, now);
    scratch->record.wait.woken_count = woken_count;
    capture_finish(CAPTURE_WAIT);
}

static __always_inline uint32_t reason_for(uint32_t state)
{
    if (state == WAIT_RUNNABLE)
        return SWITCH_PREEMPTED;
    return state == WAIT_IO ? SWITCH_IO : SWITCH_VOLUNTARY;
}

static __always_inline void switch_out(struct wait_slot *slot, struct task_struct *task,
                                       uint64_t now, bool is_preempted, uint32_t task_state)
{
    struct thread_notes *notes =
        settings.excludes_cpus && is_cpu_excluded(bpf_get_smp_processor_id()) ? NULL
                                                                              : find_notes(task);
    struct turn_end end = {.time = now, .reason = SWITCH_VOLUNTARY, .length = UINT64_MAX};

    if (settings.takes_waits)
        rivals_end_turn(&slot->rivals, rival_of(task, notes), now);
    if (notes) {
        uint64_t run_time = task->se.sum_exec_runtime;
        uint64_t run_delay = task->sched_info.run_delay;

        /* With new notes these cover the thread's whole life, and so are still upper bounds. */
        end.faults = take_faults(notes, task);
        if (slot->running != task->pid)
            end.length = run_time - notes->run_time;
        if (settings.takes_waits && notes->since > SINCE_RUNNING)
            end_unseen_wait(task, notes, now - (run_time - notes->run_time));

        notes->state = wait_state_of(task, is_preempted || task_state == TASK_RUNNING);
        if (settings.takes_waits && run_time > INTRODUCTION_RUN_TIME &&
            notes->state == WAIT_SLEEP && notes->introduced_as != (uint32_t)task->self_exec_id + 1)
            introduce(task, notes);

        uint32_t woken_count = settings.takes_waits ? signs_begin(task, notes, now) : 0;
        if (settings.takes_wakers && woken_count)
            send_handover(task, notes, now, woken_count);

        if (settings.takes_timeline)
            timeline_switch_out(task, notes, now, task_state);

        end.pid = notes->pid;
        end.reason = reason_for(notes->state);
        end.latency = run_delay - notes->run_delay;

        if (settings.takes_cpu)
            turn_starts_measure(&notes->starts, now);

        notes->began = now;
        notes->run_time = run_time;
        notes->run_delay = run_delay;
        notes->wakeup_value = 0;
        notes->listed = 0;
        __asm__ volatile("" ::: "memory");
        notes->since = task_state & TASK_DEAD ? SINCE_RUNNING : now;
    }

    if (settings.takes_counts)
        count_turn(&slot->turn, task, &end);
    else if (settings.takes_timeline && settings.event_count > 0)
        timeline_count(&slot->turn, notes, &end);
}

/* The doorbell may wake other kernel threads too, so any counts. */
static __noinline void note_bell_preemption(const struct wait_slot *slot, struct task_struct *task,
                                            struct task_struct *next)
{
    struct thread_notes *notes = stored_notes(task);

    if (notes)
        notes->bell_preemptions =
            slot->has_rung && notes->state == WAIT_RUNNABLE && (next->flags & PF_KTHREAD)
                ? notes->bell_preemptions + 1
                : 0;
}

DEFINE_TWIN(follow_switch);

SEC("tp_btf/sched_switch")
int BPF_PROG(follow_switch, bool is_preempted, struct task_struct *previous,
             struct task_struct *next, unsigned int previous_state)
{
    HAND_TO_TWIN(follow_switch, ctx);

    uint32_t zero = 0;
    struct wait_slot *slot = bpf_map_lookup_elem(&wait_slots, &zero);
    if (!slot || !controls.known_until)
        return 0;

    /* A timeline sets one CPU's times against another's, so they must be exact. */
    uint64_t now =
        settings.takes_timeline ? bpf_ktime_get_ns() : switch_clock_read(&slot->clock, previous);
    if (slot->is_begun)
        finish_wait(slot, false);

    /* The kernel has passed over the hook. Where waits are taken, that shows in their stacks. */
    if (!settings.takes_waits && slot->running != previous->pid && slot->running >= 0 &&
        (slot->runs_target || known_notes(previous)) &&
        !is_cpu_excluded(bpf_get_smp_processor_id()))
        __sync_fetch_and_add(&counters.switches_missed, 1);

    switch_out(slot, previous, now, is_preempted, previous_state);
    if (settings.is_realtime && settings.takes_waits)
        note_bell_preemption(slot, previous, next);
    if (previous_state & TASK_DEAD)
        drop_notes(previous);
    slot->running = next->pid;

    if (settings.takes_waits)
        switch_in(slot, next, now);
    else
        slot->runs_target = (has_never_run(next) ? find_notes(next) : known_notes(next)) != NULL;

    slot->has_rung = slot->is_begun;
    if (slot->is_begun)
        bpf_perf_event_output(ctx, &doorbells, BPF_F_CURRENT_CPU, &zero, sizeof(zero));
    return 0;
}

DEFINE_TWIN(follow_resumption);

SEC(ARCH_IRQ_WORK_TRACEPOINT)
int follow_resumption(void *context)
{
    HAND_TO_TWIN(follow_resumption, context);

    uint32_t zero = 0;
    struct wait_slot *slot = bpf_map_lookup_elem(&wait_slots, &zero);
    uint64_t pc;
    uint64_t sp;
    if (!slot || !slot->is_begun)
        return 0;
    if (settings.takes_timeline)
        check_interrupt_context(bpf_get_current_task_btf());

    /* Were the interrupt late, the task might have gone on in its own code. */
    read_position(bpf_get_current_task_btf(), &pc, &sp);
    bool has_same_stack = pc == slot->pc && sp == slot->sp;

    if (settings.has_kernel_returns && has_same_stack)
        capture_retake_kernel_stack(CAPTURE_WAIT, context);
    finish_wait(slot, has_same_stack);
    return 0;
}

DEFINE_TWIN(follow_waking);

SEC("tp_btf/sched_waking")
int BPF_PROG(follow_waking, struct task_struct *task)
{
    HAND_TO_TWIN(follow_waking, ctx);

    struct thread_notes *notes = stored_notes(task);
    if (!notes)
        return 0;

    bool is_watched = may_be_watched(notes);
    bool needs_waker = notes->since > SINCE_RUNNING && notes->state != WAIT_RUNNABLE &&
                       !notes->wakeup_value && !(notes->signs & SIGN_HOLDER_SAMPLED) &&
                       !(is_watched && has_earlier_waker(task, notes));
    if (!needs_waker && !is_watched)
        return 0;

    struct task_struct *waker = bpf_get_current_task_btf();
    uint64_t now = bpf_ktime_get_ns();
    uint32_t woken_count = is_watched ? watch_handover(task, notes, now) : 0;
    uint64_t value = needs_waker && now > notes->began
                         ? thin(&notes->waker_phase, now - notes->began, controls.wait_threshold)
                         : 0;
    uint32_t pid = value || woken_count ? target_pid(waker) : 0;
    struct capture_scratch *scratch =
        value || woken_count ? capture_begin(CAPTURE_WAKER, waker, pid, SOURCE_WAKER, 0) : NULL;
    if (!scratch)
        return 0;

    if (value) {
        notes->wakeup_value = value;
        scratch->record.wait.id = notes->began;
        scratch->record.wait.tid = visible_id(task);
    }
    if (woken_count) {
        scratch->record.wait.waker = handover_key(pid, now);
        scratch->record.wait.woken_count = woken_count;
    }
    __sync_fetch_and_add(&counters.waits_taken, 1);
    capture_kernel_stack(scratch, ctx);
    if (pid)
        capture_finish(CAPTURE_WAKER);
    else
        send_sample(CAPTURE_WAKER);
    return 0;
}

/* Where CPU time is not sampled, a timer runs this. See bpf/sched/ready_threads.h. */
SEC("perf_event")
int watch_tick(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_notes *notes = known_notes(task);
    struct watch *watch = notes ? find_watch_with(task, notes, WATCH_PARKING) : NULL;

    if (watch)
        watch_queued_sample(watch, bpf_ktime_get_ns());
    return 0;
}

/* The collector runs this on each CPU, for a task that is not being switched. */
SEC("raw_tp")
int count_running(void *context)
{
    uint32_t zero = 0;
    struct wait_slot *slot = bpf_map_lookup_elem(&wait_slots, &zero);
    struct task_struct *task = bpf_get_current_task_btf();
    struct turn_end flush = {bpf_ktime_get_ns(), target_pid(task), SWITCH_REASON_COUNT,
                             .length = UINT64_MAX};

    if (!slot)
        return 0;

    /* A task that has run since before the first switch must not pass for the idle one. */
    if (!slot->running)
        slot->running = task->pid ? -1 : 0;
    count_turn(&slot->turn, task, &flush);
    return 0;
}
