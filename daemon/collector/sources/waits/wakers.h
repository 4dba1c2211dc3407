/* Holds each waker's sample until that of the wait which it ended arrives. Main thread only. */
#pragma once

#include "daemon/collector/stacks/stacks.h"
#include "lib/base/map.h"

enum landmark_kind {
    LANDMARK_NONE,
    /* The way from a tracepoint into a BPF program. */
    LANDMARK_TRACING,
    LANDMARK_INTERRUPT,
};

/* It holds up to the next. */
struct landmark {
    uint64_t address;
    enum landmark_kind kind;
};

/* A zeroed one is ready, but cannot tell what woke anything. */
struct wakers {
    /* By the waiter's tid. */
    struct map held;
    VECTOR(struct landmark) landmarks;
};

/* Reads the kernel's symbols, to tell our own frames and interrupts from the rest. */
void wakers_find_landmarks(struct wakers *wakers);

/* Takes the sample, and keeps of its stacks what really belongs to the waker. */
void wakers_hold(struct wakers *wakers, struct sample *waker);

/* Hands over the waker of a wait, or NULL. */
struct sample *wakers_take(struct wakers *wakers, const struct wait_span *wait);

/* Drops those whose waiter's sample was lost. */
void wakers_sweep(struct wakers *wakers, uint64_t now);

/* Takes from any sample's kernel stack the frames that led from a tracepoint to BPF. */
void wakers_drop_own_frames(const struct wakers *wakers, struct sample *waker);

/* Those of the innermost interrupt, or all if it has none. */
size_t wakers_count_interrupt_frames(const struct wakers *wakers, const struct sample *sample);
