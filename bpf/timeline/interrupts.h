/*
 * Sends timeline events for interrupts and workqueue items. Each event is sent when it has ended.
 */
#pragma once

#include "bpf/interrupt_context.h"
#include "bpf/timeline/timeline.h"

#define WORK_NAME_SIZE 64
#define WORK_LIMIT 16384

struct named_record {
    struct event_record record;
    char name[WORK_NAME_SIZE];
};

enum {
    LEVEL_HARD,
    LEVEL_SOFT,
    LEVEL_COUNT,
};

/* When the interrupt that a CPU is serving began, or 0. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, LEVEL_COUNT);
    __type(key, uint32_t);
    __type(value, uint64_t);
} interrupt_starts SEC(".maps");

/* By address, the trace_link of the target that queued it. Work that is cancelled ages out. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, WORK_LIMIT);
    __type(key, uint64_t);
    __type(value, uint64_t);
} queued_work SEC(".maps");

struct running_work {
    uint64_t start;
    uint64_t owner;
};

/* By the worker's id. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, WORK_LIMIT);
    __type(key, uint32_t);
    __type(value, struct running_work);
} running_work SEC(".maps");

static __always_inline void enter_interrupt(uint32_t level)
{
    uint64_t *start = bpf_map_lookup_elem(&interrupt_starts, &level);

    if (start && controls.known_until && !is_cpu_excluded(bpf_get_smp_processor_id()))
        *start = bpf_ktime_get_ns();
}

/* Those that land on a target are sent, and for the whole host, those on an idle CPU too. */
static __noinline void leave_interrupt(uint32_t level, const char *name)
{
    uint64_t *start = bpf_map_lookup_elem(&interrupt_starts, &level);
    if (!start || !*start)
        return;

    struct task_struct *task = bpf_get_current_task_btf();
    struct named_record named = {.record.event = {*start, bpf_ktime_get_ns() - *start}};
    struct trace_event *event = &named.record.event;

    *start = 0;
    event->pid = target_pid(task);
    if (!event->pid && (task->pid || settings.target_kind != TARGET_ALL))
        return;

    event->tid = event->pid ? visible_id(task) : 0;
    event->kind = level == LEVEL_HARD ? TRACE_HARD_INTERRUPT : TRACE_SOFT_INTERRUPT;
    long size = bpf_probe_read_kernel_str(named.name, sizeof(named.name), name);
    timeline_send(&named.record,
                  sizeof(named.record) + (size > 0 ? at_most(size, sizeof(named.name)) : 0));
}

SEC("tp_btf/irq_handler_entry")
int enter_handler(void *context)
{
    enter_interrupt(LEVEL_HARD);
    return 0;
}

SEC("tp_btf/irq_handler_exit")
int BPF_PROG(leave_handler, int number, struct irqaction *action)
{
    leave_interrupt(LEVEL_HARD, BPF_CORE_READ(action, name));
    return 0;
}

SEC(ARCH_TIMER_ENTRY_TRACEPOINT)
int enter_timer(void *context)
{
    enter_interrupt(LEVEL_HARD);
    return 0;
}

SEC(ARCH_TIMER_EXIT_TRACEPOINT)
int leave_timer(void *context)
{
    static const char name[] = "local timer";

    leave_interrupt(LEVEL_HARD, name);
    return 0;
}

SEC("tp_btf/softirq_entry")
int enter_softirq(void *context)
{
    enter_interrupt(LEVEL_SOFT);
    return 0;
}

/* The names are those of /proc/softirqs. */
SEC("tp_btf/softirq_exit")
int BPF_PROG(leave_softirq, unsigned int number)
{
    static const char names[][16] = {"HI",      "TIMER", "NET_TX",  "NET_RX", "BLOCK", "IRQ_POLL",
                                     "TASKLET", "SCHED", "HRTIMER", "RCU",    "?"};

    leave_interrupt(LEVEL_SOFT, names[at_most(number, sizeof(names) / sizeof(*names) - 1)]);
    return 0;
}

SEC("tp_btf/workqueue_queue_work")
int BPF_PROG(queue_work, int cpu, void *pool, void *work)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = interrupt_context(task) == CONTEXT_INTERRUPT ? 0 : target_pid(task);
    uint64_t key = (uint64_t)work;
    uint64_t owner = pid ? (uint64_t)pid << 32 | visible_id(task) : 0;

    if (owner)
        bpf_map_update_elem(&queued_work, &key, &owner, BPF_ANY);
    else
        bpf_map_delete_elem(&queued_work, &key);
    return 0;
}

/* Work is sent if a target queued it, or if its worker is one. */
SEC("tp_btf/workqueue_execute_start")
int BPF_PROG(start_work, void *work)
{
    struct task_struct *worker = bpf_get_current_task_btf();
    uint64_t key = (uint64_t)work;
    uint32_t worker_id = worker->pid;
    const uint64_t *owner = bpf_map_lookup_elem(&queued_work, &key);
    struct running_work running = {bpf_ktime_get_ns(), owner ? *owner : 0};

    if (owner)
        bpf_map_delete_elem(&queued_work, &key);
    if (controls.known_until && (running.owner || target_pid(worker)))
        bpf_map_update_elem(&running_work, &worker_id, &running, BPF_ANY);
    return 0;
}

SEC("tp_btf/workqueue_execute_end")
int finish_work(uint64_t *arguments)
{
    static const char format[] = "%ps";
    uint32_t worker_id = (uint32_t)bpf_get_current_pid_tgid();
    const struct running_work *running = bpf_map_lookup_elem(&running_work, &worker_id);
    if (!running)
        return 0;

    struct named_record named = {
        .record.event = {running->start, bpf_ktime_get_ns() - running->start,
                         .pid = running->owner >> 32, .tid = (uint32_t)running->owner,
                         .kind = TRACE_QUEUED_WORK}};
    __u64 function = 0;

    bpf_map_delete_elem(&running_work, &worker_id);
    if (is_cpu_excluded(bpf_get_smp_processor_id()))
        return 0;

    /* The verifier lets no program load a pointer to a function from its context. */
    bpf_probe_read_kernel(&function, sizeof(function), &arguments[1]);
    long size = bpf_snprintf(named.name, sizeof(named.name), format, &function, sizeof(function));
    timeline_send(&named.record,
                  sizeof(named.record) + (size > 0 ? at_most(size, sizeof(named.name)) : 0));
    return 0;
}
