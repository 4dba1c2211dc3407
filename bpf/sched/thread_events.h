/*
 * Sends timeline events for each thread of a target: context switches, wake-ups, forks, execs,
 * exits, names and counter readings.
 */
#pragma once

#include "bpf/interrupt_context.h"
#include "bpf/sched/counts.h"
#include "bpf/timeline/timeline.h"
#include "lib/base/hash/mix.h"

/* A waker can be this far ahead of the switch that puts its thread to sleep. */
#define EARLY_WAKING_LIMIT 1000000
#define PATH_SIZE 1024

struct name_record {
    struct event_record record;
    char names[2 * COMM_SIZE];
};

/* For events that are too large for the stack. Neither kind can interrupt the other's use. */
struct timeline_scratch {
    struct {
        struct event_record record;
        struct event_count counts[EVENT_LIMIT];
    } counters;
    struct {
        struct event_record record;
        char path[PATH_SIZE];
    } exec;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct timeline_scratch);
} timeline_space SEC(".maps");

static __always_inline struct timeline_scratch *timeline_scratch(void)
{
    return bpf_map_lookup_elem(&timeline_space, &(uint32_t){0});
}

static __always_inline struct trace_event thread_event(const struct thread_notes *notes,
                                                       enum trace_kind kind, uint64_t time)
{
    return (struct trace_event){time, .pid = notes->pid, .tid = notes->timeline.tid, .kind = kind};
}

static __noinline void send_thread_event(const struct thread_notes *notes, uint32_t kind,
                                         uint64_t time, uint32_t detail, uint64_t link)
{
    struct event_record record = {.event = thread_event(notes, kind, time)};

    record.event.detail = detail;
    record.event.link = link;
    timeline_send(&record, sizeof(record));
}

static __noinline void send_name(struct task_struct *task, struct thread_notes *notes,
                                 uint64_t time)
{
    struct name_record named = {.record.event = thread_event(notes, TRACE_NAME, time)};
    uint64_t size =
        at_most(bpf_probe_read_kernel_str(named.names, COMM_SIZE, task->comm), COMM_SIZE);

    size +=
        at_most(bpf_probe_read_kernel_str(named.names + size, COMM_SIZE, task->group_leader->comm),
                COMM_SIZE);
    timeline_send(&named.record, sizeof(named.record) + size);
}

/* Sends the thread's name if that has changed. */
static __always_inline void timeline_name(struct task_struct *task, struct thread_notes *notes,
                                          uint64_t time)
{
    const uint64_t *words = (const uint64_t *)task->comm;
    uint64_t digest = (words[0] * HASH_MULTIPLIER ^ words[1]) + counters.events_lost + 1;

    /* With the losses in the digest, a name that was among them is sent again. */
    if (digest != notes->timeline.name_digest &&
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < settings.ring_size / 2) {
        notes->timeline.name_digest = digest;
        send_name(task, notes, time);
    }
}

/* The kernel's own count shows the switches that were elsewhere, or for which it ran no hook. */
static __noinline void check_switch_count(struct thread_notes *notes, uint64_t count, uint64_t now)
{
    struct {
        struct event_record record;
        char reason[16];
    } lost = {.record.event = thread_event(notes, TRACE_LOST, notes->timeline.switched_at),
              .reason = "switch not seen"};

    if (!notes->timeline.switched_at || count <= notes->timeline.switch_count)
        return;

    if (settings.excludes_cpus)
        __builtin_memcpy(lost.reason, "CPU not traced", sizeof("CPU not traced"));
    lost.record.event.duration = now - notes->timeline.switched_at;
    lost.record.event.value = count - notes->timeline.switch_count;
    timeline_send(&lost.record, sizeof(lost));
}

static __always_inline void note_switch(struct task_struct *task, struct thread_notes *notes,
                                        bool is_switch_out, uint64_t now)
{
    uint64_t count = task->nvcsw + task->nivcsw;

    if (count - is_switch_out != notes->timeline.switch_count)
        check_switch_count(notes, count - is_switch_out, now);
    notes->timeline.switch_count = count;
    notes->timeline.switched_at = now;
    timeline_name(task, notes, now);
}

static __always_inline uint32_t switch_reason(uint32_t wait_state, uint32_t task_state)
{
    if (wait_state != WAIT_SLEEP)
        return wait_state == WAIT_IO ? TRACE_REASON_IO : TRACE_REASON_PREEMPTED;
    if (task_state & TASK_DEAD)
        return TRACE_REASON_EXIT;
    if (task_state & (TASK_STOPPED | TASK_TRACED))
        return TRACE_REASON_STOPPED;
    return (task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE
               ? TRACE_REASON_UNINTERRUPTIBLE
               : TRACE_REASON_SLEEP;
}

/*
 * Sends a wake-up for a sleep that has had none. Either it came just before the thread slept, or
 * the kernel skipped the hook, and only the time at which the thread was queued is known.
 */
static __always_inline void send_missing_wakeup(struct task_struct *task,
                                                struct thread_notes *notes, uint64_t now)
{
    struct timeline_notes *own = &notes->timeline;

    if (own->is_asleep && own->woken_at && own->woken_at + EARLY_WAKING_LIMIT > notes->began)
        send_thread_event(notes, TRACE_WAKEUP, notes->began, own->waker_kind, own->waker);
    else if (own->is_asleep)
        send_thread_event(notes, TRACE_WAKEUP,
                          now - at_most(time_on_run_queue(task), now - notes->began),
                          TRACE_WAKER_UNKNOWN, 0);
    own->is_asleep = false;
    own->woken_at = 0;
}

static __noinline void timeline_switch_in(struct task_struct *task, struct thread_notes *notes,
                                          uint64_t now)
{
    send_missing_wakeup(task, notes, now);
    note_switch(task, notes, false, now);
    send_thread_event(notes, TRACE_SWITCH_IN, now, 0, 0);
    notes->timeline.is_out = false;
}

/* Call while the notes are still those of the last wait, but for their state. */
static __noinline void timeline_switch_out(struct task_struct *task, struct thread_notes *notes,
                                           uint64_t now, uint32_t task_state)
{
    uint64_t run_time = task->se.sum_exec_runtime - notes->run_time;
    uint64_t last = notes->timeline.switched_at;
    bool has_unseen_start = notes->timeline.is_out;

    note_switch(task, notes, true, now);
    if (has_unseen_start) {
        uint64_t start = run_time < now - last ? now - run_time : last;

        if (notes->timeline.is_asleep)
            send_thread_event(notes, TRACE_WAKEUP, start, TRACE_WAKER_UNKNOWN, 0);
        send_thread_event(notes, TRACE_SWITCH_IN, start, 1, 0);
    }
    send_thread_event(notes, TRACE_SWITCH_OUT, now, switch_reason(notes->state, task_state), 0);
    notes->timeline.is_out = true;
    notes->timeline.is_asleep = notes->state != WAIT_RUNNABLE;
}

/* At every switch, since the next turn may be a target's. `notes` is NULL if this one was not. */
static __noinline void timeline_count(struct turn *turn, const struct thread_notes *notes,
                                      const struct turn_end *end)
{
    struct timeline_scratch *scratch = timeline_scratch();
    uint64_t elapsed = end->time - turn->counted_until;
    uint64_t count = at_most(settings.event_count, EVENT_LIMIT);

    turn->counted_until = end->time;
    if (!scratch)
        return;

    for (uint32_t i = 0; i < EVENT_LIMIT && i < count; i++) {
        scratch->counters.counts[i] = (struct event_count){0};
        read_event(i, &turn->readings[i], &scratch->counters.counts[i], end, elapsed);
    }
    if (!notes)
        return;

    scratch->counters.record.event = thread_event(notes, TRACE_COUNTERS, end->time);
    scratch->counters.record.event.duration =
        at_most(at_most(scratch->counters.counts[0].enabled, elapsed), end->length);
    timeline_send(&scratch->counters.record,
                  sizeof(struct event_record) + count * sizeof(struct event_count));
}

static __always_inline uint32_t find_waker(uint64_t *link)
{
    struct task_struct *current = bpf_get_current_task_btf();
    enum interrupt_context context = interrupt_context(current);

    if (context != CONTEXT_TASK)
        return context == CONTEXT_INTERRUPT ? TRACE_WAKER_INTERRUPT : TRACE_WAKER_UNKNOWN;

    struct thread_notes *waker = known_notes(current);
    if (!waker)
        return TRACE_WAKER_OUTSIDE;
    *link = (uint64_t)waker->pid << 32 | waker->timeline.tid;
    return TRACE_WAKER_THREAD;
}

/* A thread that is woken while it is still on its CPU may or may not go on to sleep. */
SEC("tp_btf/sched_waking")
int BPF_PROG(trace_waking, struct task_struct *task)
{
    struct thread_notes *notes = known_notes(task);
    if (!notes || !controls.known_until)
        return 0;

    struct timeline_notes *own = &notes->timeline;
    bool is_running = notes->since == SINCE_RUNNING;
    uint64_t link = 0;
    uint32_t kind = find_waker(&link);

    if (is_running) {
        own->waker = link;
        own->waker_kind = kind;
        own->woken_at = bpf_ktime_get_ns();
    } else {
        own->is_asleep = false;
        send_thread_event(notes, TRACE_WAKEUP, bpf_ktime_get_ns(), kind, link);
    }
    return 0;
}

static __always_inline void timeline_fork(struct task_struct *parent, struct task_struct *child)
{
    struct thread_notes *notes = controls.known_until ? find_notes(child) : NULL;
    if (!notes)
        return;

    uint32_t parent_pid = target_pid(parent);
    uint64_t now = bpf_ktime_get_ns();

    notes->timeline.switched_at = now;
    notes->timeline.is_out = true;
    timeline_name(child, notes, now);
    send_thread_event(notes, TRACE_FORK, now, 0,
                      parent_pid ? (uint64_t)parent_pid << 32 | visible_id(parent) : 0);
}

static __always_inline void timeline_exec(struct task_struct *task, const char *path)
{
    struct thread_notes *notes = controls.known_until ? find_notes(task) : NULL;
    struct timeline_scratch *scratch = timeline_scratch();
    if (!notes || !scratch)
        return;

    uint64_t now = bpf_ktime_get_ns();
    uint32_t old_tid = notes->timeline.tid;
    long size = bpf_probe_read_kernel_str(scratch->exec.path, PATH_SIZE, path);

    notes->timeline.tid = notes->pid;
    notes->timeline.name_digest = 0;
    timeline_name(task, notes, now);
    scratch->exec.record.event = thread_event(notes, TRACE_EXEC, now);
    scratch->exec.record.event.link = old_tid;
    timeline_send(&scratch->exec.record,
                  sizeof(struct event_record) + (size > 0 ? at_most(size, PATH_SIZE) : 0));
}

static __always_inline void timeline_exit(struct task_struct *task, struct thread_notes *notes)
{
    struct event_record record = {.event = thread_event(notes, TRACE_EXIT, bpf_ktime_get_ns())};
    record.event.value = (uint32_t)task->exit_code;
    timeline_send(&record, sizeof(record));
}
