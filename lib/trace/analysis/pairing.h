/*
 * The part of a walk (walk.h) that pairs begin and end events into spans, by the rules in event.h.
 */
#pragma once

#include "lib/trace/analysis/visitor.h"

/* Past this, spans that are open are given up as unfinished. */
#define TRACE_OPEN_SPAN_BYTE_LIMIT (64U << 20)

/* Takes a TRACE_SPAN_BEGIN or a TRACE_SPAN_END. */
void trace_pairing_apply(struct trace_walk *walk, struct trace_thread *thread,
                         const struct trace_event *event);

/* Closes the thread's open spans as unfinished, and its goroutines' if its process has ended. */
void trace_pairing_leave(struct trace_walk *walk, struct trace_thread *thread, uint64_t time);
