/* A trace as JSON lines. lines_schema.json describes them, and must be kept in step. */
#include <sys/wait.h>

#include "lib/base/embed.h"
#include "lib/profile/causes.h"
#include "lib/trace/analysis/info.h"
#include "lib/trace/analysis/walk.h"
#include "lib/trace/export/export.h"
#include "lib/trace/export/sorter.h"
#include "lib/trace/json_line.h"
#include "lib/trace/wording.h"

/* A stack's outer frames are left out past this many bytes. */
#define STACK_SIZE_LIMIT (1U << 20)

EMBED_TEXT(lines_schema, EMBED_FILE("lib/trace/export/lines_schema.json"));

struct lines {
    struct trace_walk walk;
    struct trace_export *job;
    const struct trace_header *header;
    struct trace_sorter sorter;
    uint64_t count;
    struct buffer line;
    VECTOR(const char *) frames;

    /* Of the span that the event in hand has ended, if it has. */
    bool has_span;
    struct trace_interval span;
    struct buffer name;
};

const char *trace_lines_schema(void)
{
    return lines_schema;
}

static void put_stack(struct lines *lines, uint32_t total)
{
    const struct profile *profile = lines->walk.stretch->profile;
    size_t size = 0;

    lines->frames.count = 0;
    for (uint32_t link = profile->totals.items[total].stack; link && size < STACK_SIZE_LIMIT;
         link = profile->stacks.items[link].parent) {
        uint32_t symbol = profile->frames.items[profile->stacks.items[link].frame].symbol;

        for (; symbol; symbol = profile->symbols.items[symbol].caller) {
            const char *name = profile_string(profile, profile->symbols.items[symbol].name);

            vector_push(&lines->frames, name);
            size += strlen(name) + 1;
        }
    }

    json_line_raw(&lines->line, "stack", "[");
    if (size >= STACK_SIZE_LIMIT)
        json_line_text(&lines->line, NULL, loss_marker(LOSS_TOO_DEEP).text);
    while (lines->frames.count > 0)
        json_line_text(&lines->line, NULL, lines->frames.items[--lines->frames.count]);
    vector_push(&lines->line, ']');
}

static void put_total(struct lines *lines, const struct trace_event *event)
{
    const struct profile *profile = lines->walk.stretch->profile;
    uint32_t stream = profile->totals.items[event->total].stream;

    json_line_text(&lines->line, "type",
                   profile_string(profile, profile->streams.items[stream].type));
    json_line_unsigned(
        &lines->line, "value",
        trace_selection_share(lines->job->selection, trace_event_interval(event), event->value));
    put_stack(lines, event->total);
}

static void put_link(struct buffer *line, const char *pid_key, const char *tid_key, uint64_t link)
{
    if (link == 0)
        return;

    json_line_unsigned(line, pid_key, link >> 32);
    json_line_unsigned(line, tid_key, (uint32_t)link);
}

static void put_probe(struct lines *lines, const struct trace_event *event, struct cursor data)
{
    struct buffer *line = &lines->line;

    if (!lines->has_span)
        trace_fill_name(lines->header->probes.items[event->detail].name, data, &lines->name);
    json_line_unsigned(line, "probe", event->detail);
    json_line_text(line, "name", buffer_text(&lines->name));
    if (event->kind != TRACE_PROBE && event->link)
        json_line_unsigned(line, "owner", event->link);
    if (lines->has_span)
        json_line_unsigned(line, "latency_ns", lines->span.end - lines->span.begin);
    json_line_arguments(line, data);
}

static void put_gpu_work(struct lines *lines, const struct trace_event *event, struct cursor data)
{
    struct trace_gpu_place place = cursor_value(&data, struct trace_gpu_place);
    struct buffer *line = &lines->line;

    json_line_text(line, "name",
                   trace_leaf_name(lines->walk.stretch->profile, event->total, false));
    json_line_unsigned(line, "correlation", event->link);
    json_line_unsigned(line, "device", place.device);
    json_line_unsigned(line, "stream", place.stream);
    if (place.launched_at)
        json_line_signed(line, "launched_ns", (int64_t)(place.launched_at - lines->header->origin));
}

static void put_counters(struct lines *lines, struct cursor data)
{
    json_line_raw(&lines->line, "counters", "{");
    for (size_t i = 0; i < lines->header->counters.count && data.left >= sizeof(double); i++)
        json_line_real(&lines->line, lines->header->counters.items[i], cursor_value(&data, double));
    vector_push(&lines->line, '}');
}

static void add_reasons(struct buffer *line, const struct profile *profile, uint32_t total)
{
    const char *cause = trace_label_text(profile, total, PROFILE_CAUSE_KEY);
    const char *by = trace_label_text(profile, total, PROFILE_BY_KEY);

    json_line_text(line, "state", trace_label_text(profile, total, "state"));
    if (*cause)
        json_line_text(line, PROFILE_CAUSE_KEY, cause);
    if (*by)
        json_line_text(line, PROFILE_BY_KEY, by);
}

static void put_details(struct lines *lines, const struct trace_event *event)
{
    struct cursor data = trace_chunk_data(&lines->walk.stretch->chunk, event);
    struct buffer *line = &lines->line;
    int status = (int)event->value;

    if (event->kind == TRACE_SWITCH_OUT) {
        json_line_text(line, "reason", trace_reason_name(event->detail));
    } else if (event->kind == TRACE_SWITCH_IN && event->detail) {
        json_line_raw(line, "inferred", "true");
    } else if (event->kind == TRACE_WAKEUP) {
        json_line_text(line, "waker", trace_waker_name(event->detail));
        put_link(line, "waker_pid", "waker_tid", event->link);
    } else if (event->kind == TRACE_FORK) {
        put_link(line, "parent_pid", "parent_tid", event->link);
    } else if (event->kind == TRACE_EXEC) {
        json_line_text(line, "path", cursor_string(&data));
        json_line_unsigned(line, "old_tid", event->link);
    } else if (event->kind == TRACE_EXIT) {
        json_line_signed(line, WIFSIGNALED(status) ? "signal" : "code",
                         WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    } else if (event->kind == TRACE_WAIT) {
        add_reasons(line, lines->walk.stretch->profile, event->total);
    } else if (event->kind >= TRACE_HARD_INTERRUPT && event->kind <= TRACE_QUEUED_WORK) {
        json_line_text(line, "name", cursor_string(&data));
    } else if (event->kind == TRACE_COUNTERS) {
        put_counters(lines, data);
    } else if (event->kind == TRACE_GPU_LAUNCH) {
        json_line_unsigned(line, "correlation", event->link);
    } else if (event->kind == TRACE_GPU_WORK) {
        put_gpu_work(lines, event, data);
    } else if (event->kind >= TRACE_PROBE && event->kind <= TRACE_SPAN_END) {
        put_probe(lines, event, data);
    } else if (event->kind == TRACE_LOST) {
        json_line_unsigned(line, "count", event->value);
        json_line_text(line, "reason", cursor_string(&data));
    }
}

static void put_event(struct lines *lines, const struct trace_event *event,
                      const struct trace_thread *thread, struct trace_interval shown)
{
    struct buffer *line = &lines->line;

    line->count = 0;
    vector_push(line, '{');
    json_line_text(line, "kind", trace_kind_name(event->kind));
    json_line_signed(line, "time_ns", (int64_t)(shown.begin - lines->header->origin));
    if (trace_kind_lasts(event->kind))
        json_line_unsigned(line, "duration_ns", shown.end - shown.begin);
    if (trace_kind_lasts(event->kind) && shown.end - shown.begin < event->duration)
        json_line_raw(line, "clipped", "true");
    if (event->cpu != TRACE_NO_CPU)
        json_line_unsigned(line, "cpu", event->cpu);
    if (thread) {
        json_line_unsigned(line, "pid", event->pid);
        json_line_text(line, "comm", thread->process->name);
    }
    if (thread && event->tid) {
        json_line_unsigned(line, "tid", event->tid);
        json_line_text(line, "thread", thread->name);
    }

    put_details(lines, event);
    if (event->total)
        put_total(lines, event);
    buffer_append(line, "}\n", 2);

    struct sorter_key key = {shown.begin, lines->count++};
    memcpy(trace_sorter_add(&lines->sorter, key, line->count), line->items, line->count);
}

static void visit_event(void *context, const struct trace_event *event, struct trace_thread *thread)
{
    struct lines *lines = context;
    const struct trace_selection *selection = lines->job->selection;
    struct trace_interval shown = trace_event_interval(event);

    /* The range of a span holds both of its ends. */
    bool is_last_end = event->kind == TRACE_SPAN_END && event->time == selection->to;

    lines->has_span &= event->kind == TRACE_SPAN_END;
    if (trace_selects_source(selection, event) &&
        (is_last_end || trace_selection_clip(selection, &shown)))
        put_event(lines, event, thread, shown);
    lines->has_span = false;
    lines->walk.error = lines->sorter.error;
}

static void visit_span(void *context, struct trace_span *span, struct trace_thread *thread)
{
    struct lines *lines = context;

    (void)thread;
    if (!span->is_finished)
        return;

    lines->has_span = true;
    lines->span = span->interval;
    trace_fill_name(lines->header->probes.items[span->probe].name,
                    cursor_over(span->arguments.items, span->arguments.count), &lines->name);
}

int trace_export_lines(struct trace_export *job, struct trace_sink *sink)
{
    struct lines lines = {.job = job, .header = trace_reader_header(job->reader)};

    lines.walk =
        (struct trace_walk){job->reader, {&lines, .event = visit_event, .span_closed = visit_span}};
    int error = trace_walk_run(&lines.walk);
    if (!error)
        error = trace_selection_check(job->selection, job->reader);
    if (!error) {
        lines.line.count = 0;
        buffer_append_text(&lines.line, "{\"kind\":\"header\"");
        trace_info_append_header(job->reader, &lines.line);
        buffer_append_text(&lines.line, "}\n");
        trace_sink_write(sink, lines.line.items, lines.line.count);
        error = trace_sorter_drain(&lines.sorter, sink);
    }

    job->has_matched = lines.count > 0;
    trace_sorter_deinit(&lines.sorter);
    vector_deinit(&lines.line);
    vector_deinit(&lines.frames);
    vector_deinit(&lines.name);
    return error;
}
