/*
 * Chooses the allocations to sample, and says what each one stands for.
 *
 * Lay all the bytes that a thread allocates end to end, and mark points on that line at random
 * distances, from half an interval to one and a half. Every byte then has the same chance of being
 * marked, and a block stands for one interval of bytes for each mark in it. A block that is sure to
 * have a mark is left out of the line and counted exactly.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/heap/layout.h"

/* A preloaded library has room for these from a thread's start, so using one never allocates. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* To the next mark. It is 0 until the thread's first allocation. */
extern THREAD_LOCAL size_t countdown_left;

/* Returns true if the block has no mark. Otherwise call countdown_weigh. */
static inline bool countdown_passes(size_t size)
{
    size_t left = countdown_left;

    if (__builtin_expect(size >= left, false))
        return false;
    countdown_left = left - size;
    return true;
}

/* What the block stands for, which may be nothing. */
struct heap_amount countdown_weigh(size_t size);

/* For a forked child, which would otherwise make the same choices as its parent. */
void countdown_restart(void);

/* Reads HEAP_INTERVAL_VARIABLE. Returns false, and keeps the usual interval, if that is invalid. */
bool countdown_configure(void);
