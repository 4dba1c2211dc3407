#include "lib/trace/analysis/selection.h"

#include "lib/base/log.h"
#include "lib/trace/wording.h"

void trace_selection_deinit(struct trace_selection *selection)
{
    vector_deinit(&selection->pids);
    vector_deinit(&selection->tids);
}

int trace_selection_check(const struct trace_selection *selection,
                          const struct trace_reader *reader)
{
    const struct trace_header *header = trace_reader_header(reader);
    uint64_t end = trace_reader_progress(reader)->end;

    if ((selection->from < end || selection->from <= header->origin) &&
        selection->to > header->origin)
        return 0;
    return log_error(-ERANGE, "the range lies outside the trace, which began at %s and lasts %s",
                     trace_format_utc(header->unix_origin).text,
                     trace_format_offset(end, header->origin).text);
}

static bool allows(const struct number_list *list, uint32_t number)
{
    return list->count == 0 || number_list_has(list, number);
}

bool trace_selects_thread(const struct trace_selection *selection, uint32_t pid, uint32_t tid)
{
    return allows(&selection->pids, pid) && allows(&selection->tids, tid);
}

bool trace_selects_source(const struct trace_selection *selection, const struct trace_event *event)
{
    if (event->kind != TRACE_LOST)
        return trace_selects_thread(selection, event->pid, event->tid);

    return (event->pid == 0 || allows(&selection->pids, event->pid)) &&
           (event->tid == 0 || allows(&selection->tids, event->tid));
}

bool trace_selection_clip(const struct trace_selection *selection, struct trace_interval *interval)
{
    if (interval->begin >= selection->to ||
        (interval->begin < selection->from && interval->end <= selection->from))
        return false;

    interval->begin = MAXIMUM(interval->begin, selection->from);
    interval->end = MINIMUM(interval->end, selection->to);
    return true;
}

static uint64_t value_before(struct trace_interval interval, uint64_t value, uint64_t time)
{
    if (time <= interval.begin)
        return 0;
    if (time >= interval.end)
        return value;
    return (uint64_t)((unsigned __int128)value * (time - interval.begin) /
                      (interval.end - interval.begin));
}

uint64_t trace_selection_share(const struct trace_selection *selection,
                               struct trace_interval interval, uint64_t value)
{
    return value_before(interval, value, selection->to) -
           value_before(interval, value, selection->from);
}

static bool ends_at_its_time(enum trace_kind kind)
{
    return kind == TRACE_WAIT || kind == TRACE_COUNTERS;
}

bool trace_kind_lasts(enum trace_kind kind)
{
    return ends_at_its_time(kind) || kind == TRACE_HARD_INTERRUPT || kind == TRACE_SOFT_INTERRUPT ||
           kind == TRACE_QUEUED_WORK || kind == TRACE_GPU_WORK || kind == TRACE_LOST;
}

struct trace_interval trace_event_interval(const struct trace_event *event)
{
    uint64_t length = trace_kind_lasts(event->kind) ? event->duration : 0;

    if (ends_at_its_time(event->kind))
        return (struct trace_interval){event->time - MINIMUM(length, event->time), event->time};
    return (struct trace_interval){event->time, event->time + length};
}
