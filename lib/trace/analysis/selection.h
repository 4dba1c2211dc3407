/* The part of a trace that a user selected: a time range, processes and threads. */
#pragma once

#include "lib/base/input/units.h"
#include "lib/trace/file/reader.h"

struct trace_selection {
    /* Monotonic, and `to` is not part of it. With no bounds, 0 and FOREVER. */
    uint64_t from;
    uint64_t to;
    /* An empty list allows any. */
    struct number_list pids;
    struct number_list tids;
};

/* Of monotonic time. An instant has no length. */
struct trace_interval {
    uint64_t begin;
    uint64_t end;
};

void trace_selection_deinit(struct trace_selection *selection);

/* Once the trace has been read, logs and fails if the range lies outside it. */
int trace_selection_check(const struct trace_selection *selection,
                          const struct trace_reader *reader);

bool trace_selects_thread(const struct trace_selection *selection, uint32_t pid, uint32_t tid);

/* A loss that names no process or thread may be the selected ones', so it always passes. */
bool trace_selects_source(const struct trace_selection *selection, const struct trace_event *event);

/* Cuts an interval to the range. Returns false if none of it is within. */
bool trace_selection_clip(const struct trace_selection *selection, struct trace_interval *interval);

/* The range's part of a value that is spread over an interval. Adjoining ranges' parts add up. */
uint64_t trace_selection_share(const struct trace_selection *selection,
                               struct trace_interval interval, uint64_t value);

/* Whether its events have a length. */
bool trace_kind_lasts(enum trace_kind kind);

struct trace_interval trace_event_interval(const struct trace_event *event);
