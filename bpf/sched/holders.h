/*
 * What ends a wait for an interpreter's lock is often a timer, or a thread that held the lock only
 * for a moment. So the holder is sampled instead: each sample of a thread that holds the lock is
 * sent a second time, and its value is added to the lock's held time. Whatever that gains during a
 * wait is the value of the wait's wake-up.
 */
#pragma once

#include "bpf/capture/capture.h"
#include "bpf/thinning.h"
#include "bpf/threads.h"

/* A timed wait for the lock begins again after less CPU time than this. */
#define RENEWED_WAIT_RUN_TIME 200000

/* By lock_key. A lock is added when a thread first waits for it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, RUNTIME_PROCESS_LIMIT);
    __type(key, uint64_t);
    __type(value, uint64_t);
} held_times SEC(".maps");

/* `holder` is the address at which the lock keeps its holder. */
static __always_inline uint64_t lock_key(const struct watch *watch, uint64_t holder)
{
    return hash_mix(watch->key, holder);
}

/* Returns a lock's held time so far, and has its holders sampled from now on. */
static __noinline uint64_t follow_holders(uint64_t lock)
{
    const uint64_t *held_time = bpf_map_lookup_elem(&held_times, &lock);
    uint64_t zero = 0;

    if (held_time)
        return *held_time;
    bpf_map_update_elem(&held_times, &lock, &zero, BPF_NOEXIST);
    return 0;
}

/* For the current task, which is going to sleep until it gets a lock. */
static __always_inline void begin_lock_wait(struct task_struct *task, struct lock_notes *notes,
                                            uint64_t lock, uint64_t now)
{
    if (task->nvcsw != notes->sleep_count + 1 ||
        task->se.sum_exec_runtime - notes->run_time > RENEWED_WAIT_RUN_TIME)
        notes->wanted_since = now;
    notes->sleep_count = task->nvcsw;
    notes->run_time = task->se.sum_exec_runtime;
    notes->key = lock;
    notes->held_time = follow_holders(lock);
}

/* The value of the wake-up of a wait for a lock that has just ended. */
static __noinline uint64_t take_held_time(struct thread_notes *notes)
{
    const uint64_t *held_time = bpf_map_lookup_elem(&held_times, &notes->lock.key);
    int64_t gained = held_time ? (int64_t)(*held_time - notes->lock.held_time) : 0;

    return gained > 0 ? thin(&notes->waker_phase, gained, controls.wait_threshold) : 0;
}

/* Sends a sample again, as one of a lock's holder, if any thread has waited for that lock. */
static __always_inline void send_holder(uint32_t context, struct sample_record *record,
                                        uint64_t lock)
{
    uint64_t *held_time = bpf_map_lookup_elem(&held_times, &lock);
    if (!held_time)
        return;

    uint64_t value = record->value + (record->wait.begin - record->wait.id);
    record->source = SOURCE_WAKER;
    record->value = record->resuming_time = 0;
    record->wait.wakeup_value = record->wait.held_value = 0;
    record->wait.signs = SIGN_HOLDER;
    record->wait.lock = (uint32_t)lock;
    record->wait.held_time = value;
    send_sample(context);
    __sync_fetch_and_add(held_time, value);
}
