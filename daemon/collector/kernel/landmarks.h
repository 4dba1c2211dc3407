/*
 * Recognises two kinds of frame in a kernel stack: those that lead from a tracepoint into our own
 * BPF program, and those through which an interrupt enters. Main thread only.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/vector.h"

enum landmark_kind {
    LANDMARK_NONE,
    /* The way from a tracepoint into a BPF program. */
    LANDMARK_TRACING,
    LANDMARK_INTERRUPT,
};

/* The kind of the code from this address up to the next landmark. */
struct landmark {
    uint64_t address;
    enum landmark_kind kind;
};

/* A zeroed one is ready, but finds nothing. */
struct landmarks {
    VECTOR_FIELDS(struct landmark);
};

/* Leaf first. */
struct kernel_frames {
    VECTOR_FIELDS(uint64_t);
};

/* Reads the kernel's symbols, unless it has already. That is slow, so call it only at the start. */
void landmarks_load(struct landmarks *landmarks);

bool landmarks_is_interrupt(const struct landmarks *landmarks, uint64_t return_address);

/* Removes the frames that led from a tracepoint to BPF. */
void landmarks_drop_own_frames(const struct landmarks *landmarks, struct kernel_frames *frames);
