/*
 * Finds when a sleeping thread began to wait for a queued lock. From Ruby 3.3, a thread that waits
 * for a queue or a mutex is parked: it sleeps until it has the lock again. Whoever ends the first
 * wait only adds the thread to the lock's list, which makes it ready. The kernel sees none of that.
 *
 * So the process's other threads look at the list, and mark the threads that are new in it:
 *
 * - At a switch, a new thread counts as ready from now.
 * - At a sample of the holder's CPU time, it counts as ready for one period for each such sample
 *   until the next switch. That is an unbiased estimate of the time until that switch.
 * - When the holder hands the lock on, it is the waker of each thread that has none yet.
 */
#pragma once

#include "bpf/sched/holders.h"
#include "bpf/sched/queued_locks.h"

#define READY_THREAD_LIMIT 4096
/* For one look at a list: how many threads it may mark, and pass for lack of a native thread. */
#define NEWLY_READY_LIMIT 256
#define PASSED_THREAD_LIMIT 8
/* In sampling periods. */
#define OWED_TIME_LIMIT 16

/* For a thread whose sleep began in some other way. */
#define NEVER_PARKED UINT64_MAX

struct ready_thread {
    /* When its sleep began, or 0 if that is not known. Set only when wakers are taken. */
    uint64_t parked_at;
    /* When it was first seen in the list, or 0, and the lock's held time then. */
    uint64_t seen_at;
    uint64_t held_time;
    /* The estimate, or 0 until a switch has followed. */
    uint64_t ready_at;
    /* When its waker handed the lock on, or 0, and what the waker's sample stands for. */
    uint64_t handed_at;
    uint64_t wakeup_value;
};

/* By ready_key. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, READY_THREAD_LIMIT);
    __type(key, uint64_t);
    __type(value, struct ready_thread);
} ready_threads SEC(".maps");

static const struct ready_thread unseen_thread;

/* A thread is known by its thread pointer, which both the runtime and the kernel keep. */
static __always_inline uint64_t ready_key(uint64_t process, uint64_t thread_pointer)
{
    return hash_mix(process, thread_pointer);
}

/* The `waker` of a struct wait_span. It is larger than any tid. */
static __always_inline uint64_t handover_key(uint32_t pid, uint64_t time)
{
    return hash_mix(pid, time) | 1ULL << 32;
}

static __noinline struct ready_thread *find_ready_thread(uint64_t key, bool may_add)
{
    struct ready_thread *ready = bpf_map_lookup_elem(&ready_threads, &key);
    if (ready || !may_add)
        return ready;

    bpf_map_update_elem(&ready_threads, &key, &unseen_thread, BPF_NOEXIST);
    return bpf_map_lookup_elem(&ready_threads, &key);
}

/* For a thread that is going to sleep. */
static __always_inline void forget_readiness(uint64_t key, uint64_t parked_at)
{
    struct ready_thread *ready = find_ready_thread(key, settings.takes_wakers);

    if (ready)
        *ready = (struct ready_thread){parked_at};
}

/* For a thread that has been seen. `now` stands in for the next switch. */
static __always_inline uint64_t estimate_ready_time(const struct ready_thread *ready, uint64_t now)
{
    uint64_t period = controls.cpu_period;

    if (ready->ready_at)
        return ready->ready_at;
    return ready->seen_at - period + (now > ready->seen_at ? (now - ready->seen_at) % period : 0);
}

enum look {
    LOOK_AT_SAMPLE,
    LOOK_AT_SWITCH,
    LOOK_AT_HANDOVER,
};

struct list_walk {
    const struct watch *watch;
    uint64_t head;
    uint64_t link;
    uint64_t now;
    uint32_t look;
    uint16_t passed_count;
    uint16_t woken_count;
};

static __always_inline bool has_had_look(const struct ready_thread *ready, uint32_t look)
{
    if (look == LOOK_AT_HANDOVER)
        return ready->handed_at;
    return look == LOOK_AT_SWITCH ? ready->ready_at : ready->seen_at;
}

static __always_inline uint64_t first_lock_key(const struct watch *watch)
{
    return lock_key(watch, watch->first_group + watch->group_holder);
}

static __always_inline void choose_waker(struct ready_thread *ready, struct list_walk *walk)
{
    uint64_t now = walk->now;
    uint32_t phase = bpf_get_prandom_u32();

    ready->handed_at = now;
    if (ready->parked_at < now)
        ready->wakeup_value = thin(&phase, now - ready->parked_at, controls.wait_threshold);
    walk->woken_count += ready->wakeup_value != 0;
}

/* The list is walked from its end, so the first thread that is not new ends the walk. */
static long mark_thread(uint32_t index, struct list_walk *walk)
{
    const struct watch *watch = walk->watch;
    const struct queued_lock_watch *lock = &watch->runtime.queued_lock;

    walk->link = read_user_word(walk->link + ARCH_WORD);
    if (!walk->link || walk->link == walk->head)
        return 1;

    uint64_t native = read_user_word(walk->link - lock->thread_link + lock->thread_native);
    if (!native)
        return ++walk->passed_count >= PASSED_THREAD_LIMIT;

    uint64_t key = ready_key(watch->key, read_user_word(native + lock->native_self));
    struct ready_thread *ready = find_ready_thread(key, true);
    if (!ready || has_had_look(ready, walk->look))
        return 1;

    if (walk->look != LOOK_AT_SAMPLE)
        ready->ready_at = ready->seen_at ? estimate_ready_time(ready, walk->now) : walk->now;
    if (!ready->seen_at) {
        ready->held_time = settings.takes_wakers ? follow_holders(first_lock_key(watch)) : 0;
        ready->seen_at = walk->now;
    }
    if (walk->look == LOOK_AT_HANDOVER)
        choose_waker(ready, walk);
    return 0;
}

/*
 * Looks at the first group's list, since in the others a parked thread has no native thread. After
 * a handover, it returns how many waits want a sample of the current task as their waker.
 */
static __noinline uint32_t look_at_list(const struct watch *watch, uint32_t look, uint64_t now)
{
    uint64_t head = watch->first_group + watch->group_list;
    struct list_walk walk = {watch, head, head, now, look};

    if (watch->first_group && watch->group_list)
        bpf_loop(NEWLY_READY_LIMIT, mark_thread, &walk, 0);
    return walk.woken_count;
}

static __always_inline void note_group(struct watch *watch, uint64_t thread)
{
    const struct queued_lock_watch *lock = &watch->runtime.queued_lock;
    uint64_t group = watch->first_group ? 0 : group_of(lock, thread);

    if (group && (uint32_t)read_user_word(group + lock->group_number) == 1)
        watch->first_group = group;
}

/*
 * An estimate can be longer than the whole wait. What does not fit is owed to the thread's next
 * waits, which keeps the total unbiased. Returns how much of this one was for the lock.
 */
static __always_inline uint64_t settle_owed_time(struct lock_notes *notes, uint64_t estimate,
                                                 uint64_t length)
{
    uint64_t due = notes->owed_time + estimate;
    uint64_t part = due < length ? due : length;
    uint64_t limit = OWED_TIME_LIMIT * controls.cpu_period;

    notes->owed_time = due - part < limit ? due - part : limit;
    return part;
}

/* `value` stands for a wait of some length. Returns what stands for a part of that. */
static __always_inline uint64_t scale_wakeup(uint64_t value, uint64_t length, uint64_t part)
{
    /* One that was taken for certain has its length as its value, and could overflow. */
    if (value > UINT32_MAX || length >= value)
        return value ? part : 0;
    return value * part / (length | 1);
}

/* Splits the wait of a parked thread, which was handed the lock at `woken_at`. */
static __always_inline void split_wait(const struct watch *watch, struct thread_notes *notes,
                                       const struct ready_thread *ready, uint64_t woken_at)
{
    struct lock_notes *lock = &notes->lock;
    uint64_t length = woken_at > notes->began ? woken_at - notes->began : 0;
    uint64_t ready_at = ready->seen_at ? estimate_ready_time(ready, woken_at) : woken_at;
    uint64_t part = settle_owed_time(lock, woken_at > ready_at ? woken_at - ready_at : 0, length);
    if (!part && !ready->seen_at)
        return;

    notes->signs |= SIGN_MADE_READY;
    lock->wanted_since = woken_at - part;
    lock->held_value = lock->waker = 0;
    if (!settings.takes_wakers)
        return;

    if (ready->handed_at) {
        lock->waker = ready->wakeup_value ? handover_key(notes->pid, ready->handed_at) : 0;
        notes->wakeup_value =
            scale_wakeup(ready->wakeup_value, ready->handed_at - ready->parked_at, length - part);
    } else {
        notes->wakeup_value = scale_wakeup(notes->wakeup_value, length, length - part);
    }

    lock->key = first_lock_key(watch);
    lock->held_time = ready->held_time;
    if (ready->seen_at)
        lock->held_value = take_held_time(notes);
}
