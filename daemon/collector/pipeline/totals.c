#include "daemon/collector/pipeline/totals.h"

#include "daemon/collector/pipeline/slice_events.h"
#include "lib/profile/builder.h"

struct profile_total totals_describe(const struct recorder *recorder, const struct stacks *stacks,
                                     struct slice *slice)
{
    struct profile_total total = recorder_describe(recorder, stacks, slice);

    total.stream = slice->streams[stacks->record.source];
    total.count = 1;
    total.value = stacks->record.value;
    return total;
}

void totals_add_lost(struct slice *slice, enum sample_source source,
                     const struct lost_process *process, struct lost_amount amount,
                     enum loss_reason reason)
{
    /* The tenant of the last sample must not pay for this. */
    ledger_settle(&slice->ledger, slice->profile);

    struct profile_total total = {
        .stream = slice->streams[source],
        .labels = process ? recorder_add_process_labels(slice->profile, process->pid, process->user,
                                                        process->comm)
                          : 0,
        .count = amount.count,
        .value = amount.value,
    };

    slice->is_urgent = true;
    profile_add_lost(slice->profile, total, reason);
    timeline_add_lost(slice,
                      (struct trace_event){amount.time ? amount.time : slice->begin,
                                           .value = amount.count, .pid = process ? process->pid : 0,
                                           .cpu = TRACE_NO_CPU},
                      reason);
}
