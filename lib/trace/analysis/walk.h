/*
 * One pass over a trace that works out what its events mean: which thread each belongs to, though
 * ids are reused, what that thread was doing, and which ends make a span. Its memory follows the
 * threads that live and the spans that are open, not the events. One thread at a time.
 */
#pragma once

#include "lib/trace/analysis/visitor.h"

/* Reads to the end, and logs whatever it could not read. */
int trace_walk_run(struct trace_walk *walk);

/* The thread that a trace_link names at this point, or NULL. */
struct trace_thread *trace_walk_find(const struct trace_walk *walk, uint64_t link);
