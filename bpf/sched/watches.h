/*
 * Follows the waits that a runtime causes (lib/runtime/watch.h). They are all futex waits.
 *
 * What ends a wait for an interpreter's lock is often a timer, or a thread that held the lock only
 * for a moment. So the holder is sampled instead: each sample of a thread that holds the lock is
 * sent a second time, and its value is added to the process's `held_time`. Whatever that gains
 * during a wait is the value of the wait's wake-up.
 */
#pragma once

#include "bpf/capture/capture.h"
#include "bpf/thinning.h"
#include "bpf/threads.h"
#include "bpf/user_word.h"

/* A timed wait for the lock begins again after less CPU time than this. */
#define RENEWED_WAIT_RUN_TIME 200000

/* How far a futex may lie past a shared lock's holder, by the layouts of glibc's variables. */
#define NEAREST_FUTEX 56
#define FARTHEST_FUTEX 64
/* How far a queued lock's holder may lie before the head of its list. */
#define HOLDER_DISTANCE_LIMIT 48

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

static __always_inline uint32_t wait_for_shared_lock(struct watch *watch, uint64_t futex)
{
    const struct shared_lock_watch *lock = &watch->runtime.shared_lock;

    for (uint64_t distance = NEAREST_FUTEX; !watch->holder && distance <= FARTHEST_FUTEX;
         distance += ARCH_WORD) {
        uint64_t place = (futex & -(uint64_t)ARCH_WORD) - distance;
        uint64_t state = read_user_word(place);

        /* The state's thread is a thread's control block, which begins with its own address. */
        uint64_t thread = state ? read_user_word(state + lock->state_thread) : 0;
        if (thread && read_user_word(thread) == thread &&
            (uint32_t)read_user_word(place + ARCH_WORD) == 1)
            watch->holder = place;
    }
    return watch->holder && !watch->group ? SIGN_LOCK | SIGN_HOLDER_SAMPLED : SIGN_LOCK;
}

/* The runtime's own structure for the current thread, or 0. */
static __noinline uint64_t find_queued_thread(const struct queued_lock_watch *lock)
{
    const struct thread_local_place *place = &lock->context;
    uint64_t base = arch_thread_pointer(bpf_get_current_task_btf());
    uint64_t context = read_user_word(THREAD_LOCAL_ADDRESS(place, base, read_user_word));

    return context ? read_user_word(context + lock->context_thread) : 0;
}

/* What follows a thread in the list of waiters, or 0 if it is not waiting. */
static __always_inline uint64_t find_next_waiter(const struct queued_lock_watch *lock,
                                                 uint64_t thread)
{
    uint64_t link = thread + lock->thread_link;
    uint64_t next = read_user_word(link);

    return next != link && read_user_word(thread + lock->thread_native) ? next : 0;
}

static __always_inline uint32_t wait_for_queued_lock(struct watch *watch)
{
    const struct queued_lock_watch *lock = &watch->runtime.queued_lock;
    uint64_t thread = find_queued_thread(lock);
    uint64_t next = thread ? find_next_waiter(lock, thread) : 0;
    if (!next)
        return 0;

    /* A thread joins at the end of the list, so the head follows it, unless another has just come.
     */
    uint64_t group = read_user_word(thread + lock->thread_group);
    bool is_last =
        !watch->holder && read_user_word(next - lock->thread_link + lock->thread_group) != group;

    for (uint64_t distance = HOLDER_DISTANCE_LIMIT; is_last && distance > 0;
         distance -= ARCH_WORD) {
        uint64_t other = read_user_word(next - distance);

        if (other && other != thread && read_user_word(other + lock->thread_group) == group) {
            watch->group = group;
            watch->holder = next - distance;
            break;
        }
    }
    return watch->holder && watch->group == group ? SIGN_LOCK | SIGN_HOLDER_SAMPLED : SIGN_LOCK;
}

/* Returns the signs for the wait of the current task, which is going to sleep on a futex. */
static __noinline uint32_t watch_sleep(struct task_struct *task, struct thread_notes *notes,
                                       uint64_t now)
{
    struct watch *watch = find_watch(task, notes->pid);
    if (!watch)
        return 0;

    uint64_t futex = arch_system_call_argument(call_registers(task), 0);
    uint32_t signs = watch->parts * SIGN_WATCHED;

    look_for_collection(watch, now);
    if (code_range_holds(&watch->runtime.shared_lock.memory, futex))
        signs |= wait_for_shared_lock(watch, futex);
    else if (watch->runtime.queued_lock.thread_link)
        signs |= wait_for_queued_lock(watch);
    if (!settings.takes_wakers || !(signs & SIGN_HOLDER_SAMPLED))
        return signs & ~SIGN_HOLDER_SAMPLED;

    struct lock_notes *lock = &notes->lock;
    if (task->nvcsw != lock->sleep_count + 1 ||
        task->se.sum_exec_runtime - lock->run_time > RENEWED_WAIT_RUN_TIME)
        lock->wanted_since = now;
    lock->sleep_count = task->nvcsw;
    lock->run_time = task->se.sum_exec_runtime;
    lock->held_time = watch->held_time;
    return signs;
}

/* The value of the wake-up of a wait that has SIGN_HOLDER_SAMPLED, and has just ended. */
static __noinline uint64_t take_held_time(struct task_struct *task, struct thread_notes *notes)
{
    const struct watch *watch = find_watch(task, notes->pid);
    int64_t gained = watch ? (int64_t)(watch->held_time - notes->lock.held_time) : 0;

    return gained > 0 ? thin(&notes->waker_phase, gained, controls.wait_threshold) : 0;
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

static __always_inline bool holds_lock(const struct watch *watch, struct task_struct *task)
{
    uint64_t holder = watch->holder ? read_user_word(watch->holder) : 0;

    if (holder && watch->group)
        return holder == find_queued_thread(&watch->runtime.queued_lock);
    return holder && (uint32_t)read_user_word(watch->holder + ARCH_WORD) == 1 &&
           read_user_word(holder + watch->runtime.shared_lock.state_thread) ==
               arch_thread_pointer(task);
}

/* For a futex wait that the current task has just ended, and that began before there was a watch.
 */
static __noinline void check_unwatched_wait(struct wait_span *span, struct task_struct *task,
                                            uint32_t pid)
{
    const struct watch *watch = find_watch(task, pid);
    uint64_t thread = watch && watch->runtime.queued_lock.thread_link
                          ? find_queued_thread(&watch->runtime.queued_lock)
                          : 0;
    if (!thread)
        return;

    if (find_next_waiter(&watch->runtime.queued_lock, thread))
        span->signs |= SIGN_LOCK;
    else if (watch->group && read_user_word(watch->holder) == thread)
        span->signs |= SIGN_HANDED_LOCK;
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

    /* A queued lock is handed to a thread that is still asleep, which did not hold it until then.
     */
    if (!settings.takes_wakers || !record->value || (record->wait.signs & SIGN_LOCK) ||
        (watch->group && (record->wait.signs & SIGN_FUTEX)) || !holds_lock(watch, task))
        return 0;

    uint64_t value = record->value + (record->wait.begin - record->wait.id);
    record->source = SOURCE_WAKER;
    record->value = record->resuming_time = record->wait.wakeup_value = 0;
    record->wait.signs = SIGN_HOLDER;
    record->wait.held_time = value;
    send_sample(context);
    __sync_fetch_and_add(&watch->held_time, value);
    return 0;
}
