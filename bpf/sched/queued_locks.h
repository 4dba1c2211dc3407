/*
 * Reads a queued lock (lib/runtime/watch.h) in the current process. A thread here is the address of
 * the runtime's own structure for it.
 */
#pragma once

#include "bpf/user_word.h"

/* How far a lock's holder may lie before the head of its list. */
#define HOLDER_DISTANCE_LIMIT 48
/* A group also points to its first thread, and some other list has its head this far past that. */
#define OTHER_LIST_DISTANCE 40
/* How many words of a group may come before the holder. */
#define HOLDER_SEARCH_LIMIT 128

/* 0 if the current task has none. */
static __noinline uint64_t find_queued_thread(const struct queued_lock_watch *lock)
{
    const struct thread_local_place *place = &lock->context;
    uint64_t base = arch_thread_pointer(bpf_get_current_task_btf());
    uint64_t context = read_user_word(THREAD_LOCAL_ADDRESS(place, base, read_user_word));

    return context ? read_user_word(context + lock->context_thread) : 0;
}

static __always_inline uint64_t group_of(const struct queued_lock_watch *lock, uint64_t thread)
{
    return read_user_word(thread + lock->thread_group);
}

/* What follows a thread in the list of waiters, or 0 if it is not waiting. */
static __always_inline uint64_t find_next_waiter(const struct queued_lock_watch *lock,
                                                 uint64_t thread)
{
    uint64_t link = thread + lock->thread_link;
    uint64_t next = read_user_word(link);

    return next != link && read_user_word(thread + lock->thread_native) ? next : 0;
}

/* Where the lock that a thread holds keeps its holder, or 0. */
static __always_inline uint64_t find_held_queued_lock(const struct watch *watch, uint64_t thread)
{
    uint64_t holder = group_of(&watch->runtime.queued_lock, thread) + watch->group_holder;

    return watch->group_holder && read_user_word(holder) == thread ? holder : 0;
}

/* A thread joins at the end of the list, so the head follows it, unless another has just come. */
static __noinline void locate_from_waiter(struct watch *watch, uint64_t thread, uint64_t next)
{
    const struct queued_lock_watch *lock = &watch->runtime.queued_lock;
    uint64_t group = group_of(lock, thread);
    if (next - group >= HOLDER_SEARCH_LIMIT * ARCH_WORD)
        return;

    for (uint64_t distance = HOLDER_DISTANCE_LIMIT; distance > 0; distance -= ARCH_WORD) {
        uint64_t other = read_user_word(next - distance);

        if (other && other != thread && group_of(lock, other) == group) {
            watch->group_list = next - group;
            watch->group_holder = next - distance - group;
            return;
        }
    }
}

struct holder_search {
    struct watch *watch;
    uint64_t thread;
    uint64_t group;
};

static long try_holder(uint32_t index, struct holder_search *search)
{
    uint32_t offset = index * ARCH_WORD;
    if (read_user_word(search->group + offset) != search->thread)
        return 0;

    for (uint32_t distance = ARCH_WORD; distance < OTHER_LIST_DISTANCE; distance += ARCH_WORD) {
        uint64_t head = search->group + offset + distance;

        if (read_user_word(read_user_word(head) + ARCH_WORD) == head) {
            search->watch->group_list = offset + distance;
            search->watch->group_holder = offset;
            return 1;
        }
    }
    return 0;
}

/* For a thread that may hold the lock. In some programs no thread ever puts itself in the list. */
static __noinline void locate_from_holder(struct watch *watch, uint64_t thread)
{
    struct holder_search search = {watch, thread, group_of(&watch->runtime.queued_lock, thread)};

    bpf_loop(HOLDER_SEARCH_LIMIT, try_holder, &search, 0);
}
