/*
 * The sampled anonymous mappings that still exist. Unlike a block, one can be released in parts.
 * Only a thread that is inside the gate (gate.h) changes them.
 */
#pragma once

#include "shim/heap/tables/blocks.h"

struct span {
    uint64_t begin;
    uint64_t end;
};

/*
 * Counts the ranges that have been added. Read it before unmapping, since another thread may then
 * map the same addresses. Any thread may.
 */
extern _Atomic uint64_t ranges_serial;

/* Any thread may call this. */
bool ranges_overlap(struct span span);

/* Returns false if there is no room. */
bool ranges_add(struct span span, struct holding holding, bool is_shared);

/* Removes these addresses from the ranges up to a serial, and shows `visit` what each has lost. */
void ranges_cut(struct span span, uint64_t serial, holding_visitor *visit, void *context);

/* For a forked child. Memory that it shares with its parent goes on counting as the parent's. */
void ranges_forget_shared(void);

void ranges_visit(holding_visitor *visit, void *context);
