/* The state that BPF keeps for each thread of a target between context switches: its notes. */
#pragma once

#include "bpf/brief_turns.h"
#include "bpf/targets.h"

/* Special values of `since`, which are not times. */
#define SINCE_UNKNOWN 0
#define SINCE_RUNNING 1

#define REALTIME_THREAD_LIMIT 131072

struct timeline_notes {
    uint64_t name_digest;
    /* The last switch that was sent, or 0, and the kernel's count of the thread's then. */
    uint64_t switched_at;
    uint64_t switch_count;
    /* A wake-up that came while it was still on its CPU, or 0. */
    uint64_t woken_at;
    uint64_t waker;
    uint32_t tid;
    uint8_t waker_kind;
    bool is_out;
    /* And no wake-up has been sent. */
    bool is_asleep;
};

struct fault_counts {
    uint64_t minor;
    uint64_t major;
};

/* As of the start of its last wait for an interpreter's lock. See bpf/sched/holders.h. */
struct lock_notes {
    uint64_t key;
    uint64_t wanted_since;
    uint64_t held_time;
    uint64_t sleep_count;
    uint64_t run_time;
    /* See bpf/sched/ready_threads.h. The last two are as in struct wait_span. */
    uint64_t owed_time;
    uint64_t held_value;
    uint64_t waker;
};

struct thread_notes {
    /*
     * The start of the part of its wait that has not been counted. Whoever replaces this, which is
     * done atomically, counts that part: the switch-in, or the iterator.
     */
    uint64_t since;
    uint64_t began;
    /* The kernel's sums of its time on run queues and on CPUs, as of the last switch-out. */
    uint64_t run_delay;
    uint64_t run_time;
    /* Its page faults then, if an event counts those. */
    struct fault_counts faults;
    /* What the sample of its waker stands for, or 0. */
    uint64_t wakeup_value;
    /* Not 0 once the iterator has listed this wait. */
    uint64_t listed;
    uint32_t pid;
    uint32_t state;
    uint32_t phase;
    uint32_t waker_phase;
    /* One more than the exec count at which it last sent an introduction. */
    uint32_t introduced_as;
    /* How many turns in a row began with the doorbell and were cut short by a kernel thread. */
    uint32_t bell_preemptions;
    /* Those of enum wait_sign that were seen at the switch-out. */
    uint32_t signs;
    /* The `parts` of its process's watch, or 0, as of when that many watches had been given. */
    uint32_t watch_parts;
    uint32_t watch_count;
    /* With SIGN_PREEMPTED: its CPU then, and what bpf/sched/throttling.h needs. */
    uint32_t cpu;
    uint64_t queue;
    uint64_t throttled_clock;
    struct turn_starts starts;
    struct lock_notes lock;
    struct timeline_notes timeline;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread_notes);
} threads SEC(".maps");

struct thread_key {
    uint64_t address;
    uint64_t start_time;
};

/*
 * Task storage may come from kmalloc, whose locks sleep under PREEMPT_RT. Inside the scheduler that
 * could hang the host. A hash has an allocator that takes no lock.
 */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, REALTIME_THREAD_LIMIT);
    __type(key, struct thread_key);
    __type(value, struct thread_notes);
} realtime_threads SEC(".maps");

static struct thread_notes empty_notes;

#define KEY_OF(task) (&(struct thread_key){(uint64_t)(task), (task)->start_time})

static __always_inline struct thread_notes *stored_notes(struct task_struct *task)
{
    if (settings.is_realtime)
        return bpf_map_lookup_elem(&realtime_threads, KEY_OF(task));
    return bpf_task_storage_get(&threads, task, NULL, 0);
}

static __always_inline struct thread_notes *store_notes(struct task_struct *task)
{
    if (!settings.is_realtime)
        return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    bpf_map_update_elem(&realtime_threads, KEY_OF(task), &empty_notes, BPF_NOEXIST);
    return stored_notes(task);
}

/* Call after a task's last switch. Task storage goes by itself. */
static __always_inline void drop_notes(struct task_struct *task)
{
    if (settings.is_realtime)
        bpf_map_delete_elem(&realtime_threads, KEY_OF(task));
}

static __noinline struct thread_notes *create_notes(struct task_struct *task, uint32_t pid)
{
    struct thread_notes *notes = store_notes(task);
    if (!notes) {
        __sync_fetch_and_add(&counters.switches_missed, 1);
        return NULL;
    }

    notes->pid = pid;
    if (settings.takes_timeline)
        notes->timeline.tid = visible_id(task);
    notes->phase = bpf_get_prandom_u32();
    notes->waker_phase = bpf_get_prandom_u32();
    if (task->start_time < controls.known_until)
        notes->run_delay = task->sched_info.run_delay;
    return notes;
}

/* As find_notes, but it creates none, for where the scheduler's locks may forbid that. */
static __always_inline struct thread_notes *known_notes(struct task_struct *task)
{
    struct thread_notes *notes = task->pid ? stored_notes(task) : NULL;

    return notes && (settings.target_kind != TARGET_CGROUP || is_in_target_cgroup(task)) ? notes
                                                                                         : NULL;
}

/* NULL if the task is not a target. A task stops being one only by leaving a target cgroup. */
static __always_inline struct thread_notes *find_notes(struct task_struct *task)
{
    struct thread_notes *notes = task->pid ? stored_notes(task) : NULL;
    if (notes && settings.target_kind != TARGET_CGROUP)
        return notes;
    if (notes && is_in_target_cgroup(task))
        return notes;

    if (notes) {
        notes->since = SINCE_UNKNOWN;
        notes->timeline = (struct timeline_notes){.tid = notes->timeline.tid};
    }
    uint32_t pid = notes || task->exit_state ? 0 : target_pid(task);
    return pid ? create_notes(task, pid) : NULL;
}

static __always_inline uint32_t wait_state_of(struct task_struct *task, bool is_runnable)
{
    if (is_runnable)
        return WAIT_RUNNABLE;
    return BPF_CORE_READ_BITFIELD(task, in_iowait) ? WAIT_IO : WAIT_SLEEP;
}

static __always_inline bool has_never_run(struct task_struct *task)
{
    return task->nvcsw + task->nivcsw == 0;
}

/* For a task that is being switched in. It leaves out any time on another CPU's queue. */
static __always_inline uint64_t time_on_run_queue(struct task_struct *task)
{
    uint64_t queued_at = task->sched_info.last_queued;

    return queued_at && bpf_core_field_exists(task->se.cfs_rq)
               ? task->se.cfs_rq->rq->clock - queued_at
               : 0;
}

/* Returns its page faults since the last call. */
static __always_inline struct fault_counts take_faults(struct thread_notes *notes,
                                                       struct task_struct *task)
{
    if (!settings.minor_fault_events && !settings.major_fault_events)
        return (struct fault_counts){0};

    struct fault_counts before = notes->faults;
    notes->faults = (struct fault_counts){task->min_flt, task->maj_flt};
    return (struct fault_counts){notes->faults.minor - before.minor,
                                 notes->faults.major - before.major};
}

/* Starts the wait of a thread whose switch-out we did not see. */
static __noinline void adopt(struct thread_notes *notes, struct task_struct *task, bool is_runnable)
{
    uint64_t began =
        task->start_time > controls.known_until ? task->start_time : controls.known_until;
    uint64_t since = is_cpu_excluded(task->thread_info.cpu) ? SINCE_RUNNING : began;

    if (__sync_val_compare_and_swap(&notes->since, SINCE_UNKNOWN, since) != SINCE_UNKNOWN)
        return;
    notes->began = began;
    notes->signs = 0;

    notes->state = wait_state_of(task, is_runnable);
    notes->run_time = task->se.sum_exec_runtime;
    take_faults(notes, task);
    notes->run_delay = task->sched_info.run_delay;
}
