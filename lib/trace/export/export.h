/*
 * Exports part of a trace as Perfetto, JSON lines or a profile. Each export reads the trace to its
 * end, and logs any failure.
 */
#pragma once

#include "lib/trace/analysis/selection.h"
#include "lib/trace/export/sink.h"
#include "lib/trace/file/reader.h"

struct trace_export {
    struct trace_reader *reader;
    const struct trace_selection *selection;
    /* The result: whether the selection held anything. */
    bool has_matched;
};

/* These two leave the sink's failures to trace_sink_commit. */
int trace_export_perfetto(struct trace_export *job, struct trace_sink *sink);
int trace_export_lines(struct trace_export *job, struct trace_sink *sink);

/* The JSON Schema that each line is valid against. */
const char *trace_lines_schema(void);

/* Makes a sealed profile of one type. With none, that is wall if the trace has waits, else cpu. */
int trace_export_profile(struct trace_export *job, const char *type, struct profile **profile);
