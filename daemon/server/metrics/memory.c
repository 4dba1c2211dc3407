#include "daemon/server/metrics/memory.h"

#include <inttypes.h>

#include "daemon/server/metrics/metrics.h"

void memory_metrics_add(struct memory_summaries *summaries, const struct profile *slice)
{
    uint32_t alloc = profile_find_stream(slice, PROFILE_TYPE_ALLOC);
    uint32_t heap = profile_find_stream(slice, PROFILE_TYPE_HEAP);

    if (alloc)
        profile_summarize(slice, alloc, &summaries->alloc);
    if (slice->streams.items[heap].level_time) {
        summaries->heap = (struct profile_summary){0};
        profile_summarize(slice, heap, &summaries->heap);
    }
}

/* Incidents are counted with those of the other types. */
static uint64_t bytes_without_stack(const struct profile_summary *summary, enum loss_reason reason)
{
    return loss_class(reason) == LOSS_CLASS_INCIDENT ? 0 : summary->by_reason[reason];
}

static json_t *describe_summary(const struct profile_summary *summary)
{
    json_t *losses = json_object();

    for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
        if (bytes_without_stack(summary, reason) > 0)
            json_object_set_new(losses, loss_text(reason),
                                json_integer((json_int_t)summary->by_reason[reason]));
    }
    return json_pack("{sI so}", "bytes", (json_int_t)summary->value, "incomplete_bytes", losses);
}

json_t *memory_metrics_describe(const struct memory_summaries *summaries)
{
    return json_pack("{so so}", PROFILE_TYPE_ALLOC, describe_summary(&summaries->alloc),
                     PROFILE_TYPE_HEAP, describe_summary(&summaries->heap));
}

static void write_losses(const struct profile_summary *summary, const char *metric,
                         const char *type, const char *help, struct buffer *output)
{
    metrics_write_heading(output, metric, type, help);
    for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
        if (bytes_without_stack(summary, reason) > 0)
            buffer_format(output, "smolder_%s{reason=\"%s\"} %" PRIu64 "\n", metric,
                          loss_text(reason), summary->by_reason[reason]);
    }
}

void memory_metrics_write(const struct memory_summaries *summaries, struct buffer *output)
{
    metrics_write_number(output, "alloc_bytes_total", "counter",
                         "Memory that processes with the heap shim have allocated.",
                         summaries->alloc.value);
    write_losses(&summaries->alloc, "alloc_incomplete_bytes_total", "counter",
                 "Allocated memory whose stack was lost or truncated.", output);
    metrics_write_number(output, "heap_bytes", "gauge",
                         "Memory that processes with the heap shim hold.", summaries->heap.value);
    write_losses(&summaries->heap, "heap_incomplete_bytes", "gauge",
                 "Held memory whose stack was lost or truncated.", output);
}
