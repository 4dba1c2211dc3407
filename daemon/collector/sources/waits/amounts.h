/*
 * Turns the sample of a wait into totals: its time in each state and each slice, and the stack that
 * woke the thread. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"

/* A sample's related stacks are its waker's. */
void wait_amounts_add_sample(const struct recorder *recorder, const struct slices *slices,
                             const struct sample *sample);

/* Adds time in one state to a total that has only its stack and labels. The part is as for
 * TRACE_WAIT. */
void wait_amounts_add(struct slice *slice, struct profile_total total, enum wait_state state,
                      struct trace_event part);

/* Whether this is the GPU shim's thread, whose sleep is none of the program's. */
bool wait_amounts_omits(const struct task_identity *task);
