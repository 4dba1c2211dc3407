/* Helpers with which several sources add totals to a slice. Main thread only. */
#pragma once

#include "daemon/collector/pipeline/recorder.h"

/* A total for a sample that happened at one moment, in its source's stream. It is not yet added. */
struct profile_total totals_describe(const struct recorder *recorder, const struct stacks *stacks,
                                     struct slice *slice);

/* Samples that the ring refused. The process may be NULL. */
void totals_add_lost(struct slice *slice, enum sample_source source,
                     const struct lost_process *process, struct lost_amount amount,
                     enum loss_reason reason);
