/*
 * A walk is one pass over a trace that interprets its events. It works out which thread each event
 * belongs to, even when ids are reused, what that thread was doing, and which events pair up as a
 * span. Its memory grows with the live threads and the open spans, and not with the number of
 * events. One thread at a time.
 */
#pragma once

#include "lib/trace/analysis/visitor.h"

/* Reads to the end, and logs whatever it could not read. */
int trace_walk_run(struct trace_walk *walk);

/* The thread that a trace_link names at this point, or NULL. */
struct trace_thread *trace_walk_find(const struct trace_walk *walk, uint64_t link);
