/* Follows the waits that a runtime causes (lib/runtime/watch.h). They are all futex waits. */
#pragma once

#include "bpf/sched/ready_threads.h"
#include "bpf/sched/shared_locks.h"

/* A parked thread's futex is at most this far into the runtime's record of its native thread. */
#define NATIVE_THREAD_SIZE 160

/* By watch_key. The collector adds one when it gets a futex wait that lacks SIGN_WATCHED. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, RUNTIME_PROCESS_LIMIT);
    __type(key, uint64_t);
    __type(value, struct watch);
} watches SEC(".maps");

static __noinline struct watch *find_watch(struct task_struct *task, uint32_t pid)
{
    uint64_t key = watch_key(pid, task->group_leader->start_time, task->self_exec_id);

    return bpf_map_lookup_elem(&watches, &key);
}

/* A thread that has found no watch does not look again until the collector has added one. */
static __always_inline bool may_be_watched(const struct thread_notes *notes)
{
    return notes->watch_parts || notes->watch_count != (uint32_t)controls.watch_count;
}

/* Returns the task's watch, if that has any of the parts. */
static __always_inline struct watch *find_watch_with(struct task_struct *task,
                                                     struct thread_notes *notes, uint32_t parts)
{
    uint32_t count = controls.watch_count;
    if (notes->watch_count == count && !(notes->watch_parts & parts))
        return NULL;

    struct watch *watch = find_watch(task, notes->pid);
    notes->watch_count = count;
    notes->watch_parts = watch ? watch->parts : 0;
    return notes->watch_parts & parts ? watch : NULL;
}

static __always_inline const arch_registers *call_registers(struct task_struct *task)
{
    return (const arch_registers *)bpf_task_pt_regs(task);
}

static __always_inline void look_for_collection(struct watch *watch, uint64_t now)
{
    const struct collector_watch *collector = &watch->runtime.collector;
    if (!collector->count)
        return;

    uint32_t count = (uint32_t)read_user_word(collector->count);
    if (count == watch->collection_count && !(uint8_t)read_user_word(collector->pause_flag))
        return;

    watch->collected_at = now;
    watch->collection_count = count;
}

/* Adds its signs. Returns where the lock that it waits for keeps its holder, or 0. */
static __noinline uint64_t watch_queued_sleep(struct watch *watch, struct task_struct *task,
                                              struct thread_notes *notes, uint64_t now)
{
    const struct queued_lock_watch *lock = &watch->runtime.queued_lock;
    uint64_t thread = find_queued_thread(lock);
    if (!thread)
        return 0;

    uint64_t next = find_next_waiter(lock, thread);
    if (next)
        notes->signs |= SIGN_LOCK;
    if (next && !watch->group_holder)
        locate_from_waiter(watch, thread, next);

    if (watch->parts & WATCH_PARKING) {
        const arch_registers *registers = call_registers(task);
        uint64_t native = next ? 0 : read_user_word(thread + lock->thread_native);

        /* A sleep with a timeout uses the same futex, but ends without the lock. */
        if (arch_system_call_argument(registers, 0) - native < NATIVE_THREAD_SIZE &&
            !arch_system_call_argument(registers, 3))
            notes->signs |= SIGN_PARKED;
        note_group(watch, thread);
        forget_readiness(ready_key(watch->key, arch_thread_pointer(task)),
                         notes->signs & SIGN_PARKED ? now : NEVER_PARKED);
    }
    return next && settings.takes_wakers && watch->group_holder
               ? group_of(lock, thread) + watch->group_holder
               : 0;
}

/*
 * Whether a thread that is going to sleep has held the lock in this turn. It usually wakes the next
 * holder, but not if that one had yet to fall asleep.
 */
static __always_inline bool has_handed_over(const struct watch *watch, struct task_struct *task,
                                            const struct thread_notes *notes)
{
    if (notes->signs & SIGN_LOCK)
        return task->se.sum_exec_runtime - notes->run_time > RENEWED_WAIT_RUN_TIME;
    return notes->state != WAIT_RUNNABLE && find_queued_thread(&watch->runtime.queued_lock);
}

/*
 * For the current task, as it leaves its CPU. It adds the signs of its wait. Returns how many other
 * waits want a sample of it as their waker.
 */
static __noinline uint32_t watch_switch_out(struct task_struct *task, struct thread_notes *notes,
                                            uint64_t now)
{
    bool is_in_futex = notes->state != WAIT_RUNNABLE && arch_is_in_futex(call_registers(task));
    struct watch *watch = find_watch_with(task, notes, is_in_futex ? UINT32_MAX : WATCH_PARKING);
    if (!watch)
        return 0;

    if (is_in_futex) {
        uint64_t holder = 0;

        notes->signs = watch->parts * SIGN_WATCHED;
        look_for_collection(watch, now);
        if (watch->parts & WATCH_SHARED_LOCK)
            holder = find_awaited_shared_lock(&watch->runtime.shared_lock, call_registers(task));
        if (holder)
            notes->signs |= SIGN_LOCK;
        else if (watch->parts & WATCH_QUEUED_LOCK)
            holder = watch_queued_sleep(watch, task, notes, now);

        if (holder && settings.takes_wakers) {
            notes->signs |= SIGN_HOLDER_SAMPLED;
            begin_lock_wait(task, &notes->lock, lock_key(watch, holder), now);
        }
    }
    if (!(watch->parts & WATCH_PARKING))
        return 0;

    bool is_handover = settings.takes_wakers && has_handed_over(watch, task, notes);
    return look_at_list(watch, is_handover ? LOOK_AT_HANDOVER : LOOK_AT_SWITCH, now);
}

/* For a task that is off its CPU. A futex wait with no signs began before there was a watch. */
static __always_inline bool may_be_parked(struct task_struct *task,
                                          const struct thread_notes *notes)
{
    return notes->signs ? notes->signs & SIGN_PARKED : arch_is_in_futex(call_registers(task));
}

static __always_inline struct watch *find_parked_watch(struct task_struct *task,
                                                       struct thread_notes *notes)
{
    return may_be_parked(task, notes) ? find_watch_with(task, notes, WATCH_PARKING) : NULL;
}

static __always_inline const struct ready_thread *readiness_of(const struct watch *watch,
                                                               struct task_struct *task)
{
    return find_ready_thread(ready_key(watch->key, arch_thread_pointer(task)), false);
}

/* For a wait that has just ended. It settles the value of its wake-up, and may split it. */
static __noinline void watch_wait_end(struct task_struct *task, struct thread_notes *notes,
                                      uint64_t end)
{
    if (notes->signs & SIGN_HOLDER_SAMPLED) {
        notes->wakeup_value = take_held_time(notes);
        return;
    }

    const struct watch *watch = find_parked_watch(task, notes);
    if (!watch)
        return;

    const struct ready_thread *ready = readiness_of(watch, task);
    split_wait(watch, notes, ready ?: &unseen_thread, end - time_on_run_queue(task));
}

/* For a wait that is still going on. */
static __noinline void check_for_readiness(struct wait_span *span, struct task_struct *task,
                                           struct thread_notes *notes)
{
    const struct watch *watch = may_be_watched(notes) ? find_parked_watch(task, notes) : NULL;
    const struct ready_thread *ready = watch ? readiness_of(watch, task) : NULL;

    if (ready && ready->seen_at) {
        span->signs |= SIGN_MADE_READY;
        span->wanted_since = estimate_ready_time(ready, bpf_ktime_get_ns());
    }
}

/*
 * For the current task, which is waking another. If it is handing that one a lock, it has ended the
 * first waits of the threads that are new in the list. Returns how many of them want its sample.
 */
static __noinline uint32_t watch_handover(struct task_struct *task, struct thread_notes *notes,
                                          uint64_t now)
{
    struct task_struct *waker = bpf_get_current_task_btf();
    struct watch *watch =
        waker->tgid == task->tgid ? find_watch_with(task, notes, WATCH_PARKING) : NULL;
    if (!watch || !watch->first_group || !watch->group_holder)
        return 0;

    const struct queued_lock_watch *lock = &watch->runtime.queued_lock;
    uint64_t holder = read_user_word(watch->first_group + watch->group_holder);
    uint64_t native = holder ? read_user_word(holder + lock->thread_native) : 0;
    if (!native || read_user_word(native + lock->native_self) != arch_thread_pointer(task))
        return 0;

    return look_at_list(watch, LOOK_AT_HANDOVER, now);
}

/* Whether a thread's first wait was ended by an earlier holder than the one that is waking it. */
static __noinline bool has_earlier_waker(struct task_struct *task, struct thread_notes *notes)
{
    const struct watch *watch = find_parked_watch(task, notes);
    const struct ready_thread *ready = watch ? readiness_of(watch, task) : NULL;

    return ready && ready->handed_at;
}

/* Adds SIGN_COLLECTION to a wait, if it is due. */
static __noinline void check_for_collection(struct wait_span *span, struct task_struct *task,
                                            uint32_t pid, bool is_current)
{
    struct watch *watch = find_watch(task, pid);
    if (!watch)
        return;

    if (is_current)
        look_for_collection(watch, bpf_ktime_get_ns());
    if (watch->collected_at > span->id)
        span->signs |= SIGN_COLLECTION;
}

/* For a futex wait that the current task has just ended, and that began before there was a watch.
 */
static __noinline void check_unwatched_wait(struct wait_span *span, struct task_struct *task,
                                            uint32_t pid)
{
    const struct watch *watch = find_watch(task, pid);
    if (!watch)
        return;

    if ((watch->parts & WATCH_SHARED_LOCK) &&
        find_awaited_shared_lock(&watch->runtime.shared_lock, call_registers(task)))
        span->signs |= SIGN_LOCK;

    uint64_t thread =
        watch->parts & WATCH_QUEUED_LOCK ? find_queued_thread(&watch->runtime.queued_lock) : 0;
    if (!thread)
        return;

    if (find_next_waiter(&watch->runtime.queued_lock, thread))
        span->signs |= SIGN_LOCK;
    else if (find_held_queued_lock(watch, thread))
        span->signs |= SIGN_HANDED_LOCK;
}

/*
 * Returns where the queued lock that the current task holds keeps its holder, or 0. `tick` is the
 * time if a sampling timer has interrupted the task, and otherwise 0.
 */
static __noinline uint64_t watch_queued_sample(struct watch *watch, uint64_t tick)
{
    uint64_t thread = find_queued_thread(&watch->runtime.queued_lock);
    if (!thread)
        return 0;

    if (watch->parts & WATCH_PARKING) {
        note_group(watch, thread);
        if (!watch->group_holder)
            locate_from_holder(watch, thread);
    }

    uint64_t holder = find_held_queued_lock(watch, thread);
    if (tick && holder && holder == watch->first_group + watch->group_holder)
        look_at_list(watch, LOOK_AT_SAMPLE, tick);
    return holder;
}

/*
 * Call after sending a sample of the current task's CPU time, or of a wait that it has just ended.
 * It is global, so that the verifier checks it once.
 */
__noinline int watch_sample(uint32_t context)
{
    struct capture_scratch *scratch = bpf_map_lookup_elem(&scratch_space, &context);
    struct task_struct *task = bpf_get_current_task_btf();
    struct watch *watch = scratch ? find_watch(task, scratch->record.task.pid) : NULL;
    if (!watch)
        return 0;

    /* A collector with one thread is not switched out during a pause. */
    struct sample_record *record = &scratch->record;
    look_for_collection(watch, record->time);
    if (!record->value || (record->wait.signs & SIGN_LOCK))
        return 0;

    bool is_tick = record->source == SOURCE_CPU || record->wait.state == WAIT_STOLEN;
    uint64_t holder = watch->parts & (settings.takes_wakers ? WATCH_QUEUED_LOCK : WATCH_PARKING)
                          ? watch_queued_sample(watch, is_tick ? record->time : 0)
                          : 0;

    /* A queued lock is handed to a thread that is still asleep, which did not hold it until then.
     */
    if (!settings.takes_wakers || (holder && (record->wait.signs & SIGN_FUTEX)))
        return 0;

    if (!holder && (watch->parts & WATCH_SHARED_LOCK))
        holder = find_held_shared_lock(&watch->runtime.shared_lock, task);
    if (holder)
        send_holder(context, record, lock_key(watch, holder));
    return 0;
}
