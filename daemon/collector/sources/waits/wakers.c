#include "daemon/collector/sources/waits/wakers.h"

#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

/* One broadcast wakes all of its waiters before the first has run. */
#define HELD_LIMIT 32768
#define HELD_COPY_LIMIT 256
/* A waiter may stay on its run queue for a while. */
#define KEEP_HELD (10 * SECOND)
#define OWN_FRAME_LIMIT 8

static enum landmark_kind kind_of(const char *name)
{
    static const struct {
        const char *prefix;
        enum landmark_kind kind;
    } kinds[] = {
        {"bpf_trace_run", LANDMARK_TRACING},
        {"__bpf_trace_", LANDMARK_TRACING},
        {"__traceiter_", LANDMARK_TRACING},
        {"perf_trace_", LANDMARK_TRACING},
        {"sysvec_", LANDMARK_INTERRUPT},
        {"asm_sysvec_", LANDMARK_INTERRUPT},
        {"fred_sysvec_", LANDMARK_INTERRUPT},
        {"common_interrupt", LANDMARK_INTERRUPT},
        {"asm_common_interrupt", LANDMARK_INTERRUPT},
    };

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (text_starts_with(name, kinds[i].prefix))
            return kinds[i].kind;
    }
    return LANDMARK_NONE;
}

/* The core kernel's symbols come first, in order of address, as "ADDRESS TYPE NAME". */
void wakers_find_landmarks(struct wakers *wakers)
{
    AUTO_FCLOSE FILE *symbols = fopen("/proc/kallsyms", "re");
    struct landmark last = {0};
    char line[1024];

    while (symbols && fgets(line, sizeof(line), symbols) && !strchr(line, '[')) {
        char *rest;
        struct landmark next = {strtoull(line, &rest, 16)};

        next.kind = strlen(rest) > 3 ? kind_of(rest + 3) : LANDMARK_NONE;
        if (next.kind != last.kind &&
            (next.address > last.address || (next.address && next.kind))) {
            vector_push(&wakers->landmarks, next);
            last = next;
        }
    }
}

static enum landmark_kind kind_at(const struct wakers *wakers, uint64_t return_address)
{
    size_t after =
        vector_partition_point(&wakers->landmarks, landmark, landmark->address < return_address);

    return after > 0 ? wakers->landmarks.items[after - 1].kind : LANDMARK_NONE;
}

void wakers_drop_own_frames(const struct wakers *wakers, struct sample *waker)
{
    size_t own = 0;

    for (size_t i = 0; i < waker->kernel_frames.count && i < OWN_FRAME_LIMIT; i++) {
        if (kind_at(wakers, waker->kernel_frames.items[i]) == LANDMARK_TRACING)
            own = i + 1;
    }
    vector_remove(&waker->kernel_frames, 0, own);
}

size_t wakers_count_interrupt_frames(const struct wakers *wakers, const struct sample *sample)
{
    const uint64_t *frames = sample->kernel_frames.items;
    size_t count = 0;

    while (count < sample->kernel_frames.count &&
           kind_at(wakers, frames[count]) != LANDMARK_INTERRUPT)
        count++;
    while (count < sample->kernel_frames.count &&
           kind_at(wakers, frames[count]) == LANDMARK_INTERRUPT)
        count++;
    return count;
}

static void forget_task(struct sample *waker)
{
    waker->record.task = (struct task_identity){0};
    waker->record.flags = SAMPLE_IN_KERNEL;
    waker->record.status = UNWIND_WHOLE;
    waker->user_frames.count = 0;
    waker->python_frames.count = 0;
    vector_deinit(&waker->stack);
}

static void trim(const struct wakers *wakers, struct sample *waker)
{
    size_t kept = 0;

    wakers_drop_own_frames(wakers, waker);
    while (!waker->is_interrupt && kept < waker->kernel_frames.count)
        waker->is_interrupt =
            kind_at(wakers, waker->kernel_frames.items[kept++]) == LANDMARK_INTERRUPT;

    if (waker->is_interrupt || !waker->record.task.pid) {
        waker->kernel_frames.count = waker->is_interrupt ? kept : 0;
        forget_task(waker);
    }
}

void wakers_hold(struct wakers *wakers, struct sample *waker)
{
    uint32_t tid = waker->record.wait.tid;

    sample_destroy(map_get(&wakers->held, tid));
    map_remove(&wakers->held, tid);

    /* Without landmarks, the task might be one that an interrupt merely happened to land on. */
    if (wakers->landmarks.count == 0 || wakers->held.count == HELD_LIMIT) {
        sample_destroy(waker);
        return;
    }
    if (wakers->held.count >= HELD_COPY_LIMIT)
        vector_deinit(&waker->stack);
    trim(wakers, waker);
    map_set(&wakers->held, tid, waker);
}

struct sample *wakers_take(struct wakers *wakers, const struct wait_span *wait)
{
    struct sample *waker = map_get(&wakers->held, wait->tid);
    if (!waker || waker->record.wait.id != wait->id)
        return NULL;

    map_remove(&wakers->held, wait->tid);
    return waker;
}

void wakers_sweep(struct wakers *wakers, uint64_t now)
{
    struct sample *waker;

    map_for_each(&wakers->held, waker) {
        if (waker->record.time + KEEP_HELD < now)
            sample_destroy(wakers_take(wakers, &waker->record.wait));
    }
}
