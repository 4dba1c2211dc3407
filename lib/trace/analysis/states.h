/* The part of a walk (walk.h) that tracks whether each thread is running, blocked or runnable. */
#pragma once

#include "lib/trace/analysis/visitor.h"

void trace_states_apply(struct trace_walk *walk, struct trace_thread *thread,
                        const struct trace_event *event);

/* Ends the state that it is in, after which it has none. */
void trace_states_close(struct trace_walk *walk, struct trace_thread *thread, uint64_t time);

/* Brings `spent` up to a time at which the thread is known to run. */
void trace_states_count(const struct trace_walk *walk, struct trace_thread *thread, uint64_t time);
