#include "shim/gpu/launch.h"

#include "lib/base/clock.h"
#include "lib/base/hash/mix.h"
#include "shim/common/path.h"
#include "shim/gpu/keys.h"

/* PyTorch's name for the threads of a backward pass. They have Python frames while in a hook. */
#define AUTOGRAD_THREAD "pt_autograd"

static void send_path(const struct thread *thread, uint64_t key, uint64_t epoch)
{
    const struct python_walk *waiter = &thread->waiter.walk;
    size_t waiter_size = waiter->count * sizeof(struct runtime_frame);
    size_t size = path_size(&thread->native, &thread->python.walk) + waiter_size +
                  chains_size(&thread->chains);

    struct reservation reservation;
    struct shim_path *path = buffer_reserve(&reservation, GPU_RECORD_PATH, size);
    if (!path)
        return;

    void *next = path_write(path, key, &thread->native, &thread->python.walk);
    path->epoch = epoch;
    path->waiter_count = (uint16_t)waiter->count;
    next = mempcpy(next, waiter->frames, waiter_size);
    chains_write(&thread->chains, next);
    key_commit(key, &reservation);
}

/* Walks the thread's own Python frames, and if it has none, those of a thread that waits for it. */
static uint64_t walk_python(struct thread *thread, uint64_t salt, bool needs_frames)
{
    bool is_autograd = memcmp(thread->name, AUTOGRAD_THREAD, strlen(AUTOGRAD_THREAD)) == 0;
    uint64_t key = python_walk_own(&thread->python, python_own_state(), salt, needs_frames);

    thread->waiter.walk.count = 0;
    if (thread->python.walk.count > 0 && !is_autograd)
        return key;

    uint64_t waiter_key = waiter_walk(&thread->waiter, salt, needs_frames);
    if (thread->python.walk.count > 0 || !thread->waiter.running_state)
        return hash_mix(key, waiter_key);

    /* The search for a waiter has found that this thread runs a state which another made. */
    thread->waiter.walk.count = 0;
    return python_walk_own(&thread->python, thread->waiter.running_state, salt, needs_frames);
}

static uint64_t take_path(struct thread *thread, uint64_t epoch)
{
    uint64_t salt = key_salt(epoch);

    chains_learn(&thread->chains, salt);
    thread->native.hints = thread->chains.hints;
    thread->native.hint_count = thread->chains.runtime_count;

    /* Nearly always the key is enough. If it is new, the walks are made again for their frames. */
    for (bool needs_frames = false;; needs_frames = true) {
        uint64_t key = native_walk(&thread->native, salt, needs_frames);

        key = hash_mix(key, walk_python(thread, salt, needs_frames));
        key = hash_mix(key, chains_walk(&thread->chains, thread->native.entered, needs_frames));
        if (key_was_sent(key))
            return key;
        if (needs_frames) {
            send_path(thread, key, epoch);
            return key;
        }
    }
}

void launch_describe(struct thread *thread, uint32_t flags)
{
    uint64_t epoch = atomic_load_explicit(&shared->epoch, memory_order_acquire);
    uint64_t now = clock_now();

    thread_identify(thread, now);
    thread->launch = (struct gpu_launch){
        .time = now,
        .path = take_path(thread, epoch),
        .range = ranges_key(&thread->ranges, key_salt(epoch)),
        .thread = key_of_name(GPU_RECORD_THREAD, key_salt(epoch), thread->id, thread->name),
        .flags = flags,
    };
}

void launch_send(struct thread *thread, uint32_t correlation)
{
    struct reservation reservation;
    struct gpu_launch *record = buffer_reserve(&reservation, GPU_RECORD_LAUNCH, sizeof(*record));

    thread->launch.correlation = correlation;
    if (!record) {
        buffer_count(GPU_DROPPED_LAUNCHES, 1);
        return;
    }

    *record = thread->launch;
    buffer_commit(&reservation);
}
