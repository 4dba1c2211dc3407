/* Adds what each finished sample stands for to the slices of its time. Main thread only. */
#pragma once

#include "daemon/collector/pipeline/recorder.h"
#include "daemon/collector/pipeline/slices.h"

void totals_add_sample(const struct recorder *recorder, const struct slices *slices,
                       const struct sample *sample);

/* Adds time in one state to a total that has only its stack and labels. The part is as for
 * TRACE_WAIT. */
void totals_add_wait(struct slice *slice, struct profile_total total, enum wait_state state,
                     struct trace_event part);

/* Samples that the ring refused. The process may be NULL. */
void totals_add_lost(struct slice *slice, enum sample_source source,
                     const struct lost_process *process, struct lost_amount amount,
                     enum loss_reason reason);

/* Whether this is the GPU shim's thread, whose sleep is none of the program's. */
bool totals_omits_waits(const struct task_identity *task);
